#include "tui/cli/option_rules.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "tui/cli/usage.h"

#include <sys/stat.h>

static bool is_same_file(const char *input, const char *output)
{
	struct stat in, out;

	return (text_equal(input, "-") ? fstat(STDIN_FILENO, &in) : stat(input, &in)) == 0 &&
	       stat(output, &out) == 0 && S_ISREG(in.st_mode) && in.st_dev == out.st_dev &&
	       in.st_ino == out.st_ino;
}

/* A recording holds what it holds: of the target, only what a scope can pick out applies. */
static void check_recording(struct options *options)
{
	const struct capture *capture = &options->capture;
	const char *live = options->command		     ? "--"
			   : options->user		     ? "-u"
			   : options->cgroup		     ? "-G"
			   : options->events.all.count	     ? "-e"
			   : options->counters.all.count     ? "--counters"
			   : options->metrics.all.count	     ? "-M"
			   : capture->rate.frequency	     ? "-F"
			   : capture->rate.period	     ? "-c"
			   : options->vendor_files.all.count ? "--pmu-events"
			   : capture->off_cpu		     ? "--off-cpu"
							     : NULL;

	if (live)
		usage_fail(
			"'%s' is for live runs; with -i, narrow by -p, -t, -C, --comms, --dsos or --symbols",
			live);
	if (options->output && is_same_file(options->recording, options->output))
		usage_fail("'-o' would overwrite the recording; give it another name");
	if (options->pids.count > 1 || options->tids.count > 1)
		usage_fail("with -i, '-p' and '-t' take one id each; for more, use --sort pid");
	options->scope.one_process = options->pids.count;
	options->scope.pid = options->pids.count ? options->pids.items[0] : 0;
	options->scope.one_thread = options->tids.count;
	options->scope.tid = options->tids.count ? options->tids.items[0] : 0;
}

void options_complete(struct options *options)
{
	const unsigned wait_keys = KEY_BIT(KEY_REASON) | KEY_BIT(KEY_WAKER);

	if (options->capture.rate.frequency && options->capture.rate.period)
		usage_fail("'-F' and '-c' both set the rate; give one of them");
	if (options->scope.hide_kernel && options->scope.hide_user)
		usage_fail("'-K' with '-U' would hide everything; give one of them");
	if (options->format == FORMAT_PPROF && !options->output && isatty(STDOUT_FILENO))
		usage_fail("'--format pprof' is binary; write it to a file with -o profile.pb.gz");
	if (options->recording)
		check_recording(options);
	if (!options->window)
		options->window = options->recording ? UINT64_MAX : 5 * SECOND;
	options->capture.by_thread = options->grouping == GROUP_THREAD;
	options->capture.data_addresses = key_list_bits(&options->keys) & DATA_KEYS;
	options->batch |= !isatty(STDOUT_FILENO);
	/* On the screen, o can still start to measure waits. */
	if (options->batch && !options->capture.off_cpu &&
	    key_list_bits(&options->keys) & wait_keys)
		usage_fail(
			"sorting by 'reason' or 'waker' needs waits; measure them in a live run with --off-cpu");
	options->summary |= options->format == FORMAT_FOLDED || options->format == FORMAT_PPROF ||
			    (options->batch && options->recording);
}
