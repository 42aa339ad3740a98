/* ptop record: batch output that goes to a folder, unattended. */
#include "tui/cli/commands.h"

#include "core/base/numbers.h"
#include "tui/cli/record_options.h"
#include "tui/cli/usage.h"
#include "tui/cli/wiring.h"
#include "tui/recorder/log.h"

#include <fcntl.h>

/* A slow download or a starved loader must not keep intervals from the disk. */
#define NAMES_PATIENCE (10 * SECOND)

struct recording {
	struct batch_sink sink;
	struct recorder *recorder;
	struct stringset told;
};

static void take_report(struct batch_sink *sink, const struct report *report)
{
	recorder_add(CONTAINER_OF(sink, struct recording, sink)->recorder, report->session,
		     report->selection, report->span);
}

/* Once for each topic, since a notice with a count or a name in it may change for weeks. */
static void tell_notice(struct batch_sink *sink, const struct notice *notice)
{
	struct stringset *told = &CONTAINER_OF(sink, struct recording, sink)->told;
	autofree char *key = mem_printf("%d %s", notice->level, notice->topic);
	const size_t known = told->texts.count;

	if (stringset_add(told, key) == known)
		log_line("%s", notice->text);
}

/* Else a segment could get that number, and our messages. */
static void fill_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		;
	close_on_exit(&fd);
}

static bool record(const struct record_options *options, const struct wiring *wiring,
		   struct recording *recording, struct error *error)
{
	const struct report report = { .session = wiring->session,
				       .selection = wiring->selection,
				       .scope = &options->common.scope };

	log_line("recording %s into %s every %s, within %s and %s",
		 wiring->source->target ?: "the whole system", options->recorder.path,
		 number_duration(clock_seconds(options->common.refresh)).text, options->keep,
		 options->max_size);
	return batch_run_into(&report, &options->common, &recording->sink, error);
}

int record_command(int argc, char **argv)
{
	struct recording recording = { .sink = { take_report, tell_notice, NAMES_PATIENCE } };
	struct record_options options;
	struct wiring wiring;
	struct error error;
	bool stuck;

	fill_standard_descriptors();
	record_options_parse(&options, argc, argv);
	recording.recorder = recorder_open(&options.recorder, &error);
	if (!recording.recorder) {
		options_deinit(&options.common);
		return usage_report(&error);
	}

	const bool succeeded = wiring_open(&wiring, &options.common, &error) &&
			       record(&options, &wiring, &recording, &error);
	const enum writer_end end = recorder_close(recording.recorder);
	const bool log_is_stuck = !log_close();
	int status = succeeded ? end != WRITER_DONE : usage_report(&error);

	status = wiring_close(&wiring, &stuck) ?: status;
	if (stuck || log_is_stuck || end == WRITER_STUCK)
		wiring_exit_stuck(status);
	stringset_deinit(&recording.told);
	options_deinit(&options.common);
	return status;
}
