/* Running with no screen: a report for each refresh, or one at the end. */
#include "tui/cli/commands.h"

#include "core/base/clock.h"
#include "core/base/signals.h"
#include "core/base/text.h"
#include "core/base/worker.h"
#include "tui/reports/contents.h"
#include "tui/reports/stream.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

struct batch {
	struct report report;
	const struct options *options;
	struct output *output; /* or else the sink */
	struct batch_sink *sink;
	struct encoder *encoder;  /* for FORMAT_PTOP */
	struct stringset printed; /* the notices that have gone to standard error */
	struct span unasked;	  /* recent intervals that may lack lines or variables */
	struct span last_second;
	int signals, done;
};

/* On a thread of its own, so that a second Ctrl-C works while a report is stuck in a full pipe. */
static void *watch_signals(void *context)
{
	enum {
		SIGNALLED = 128
	};
	const struct batch *batch = context;
	struct pollfd fds[] = { { batch->done, POLLIN, 0 }, { batch->signals, POLLIN, 0 } };
	uint64_t first = 0;

	while (poll(fds, COUNT_OF(fds), -1) < 0 || !fds[0].revents) {
		const int signal = signals_take(batch->signals);

		/* timeout(1), for one, sends its signal twice. */
		if (signal && first && clock_now() > first + SECOND)
			_exit(SIGNALLED + signal);
		if (signal && !first) {
			first = clock_now();
			session_finish(batch->report.session);
		}
	}
	return NULL;
}

/* With no -e, an event that was asked for by a flag of its own is the only one reported. */
static void choose_events(struct batch *batch)
{
	struct report *report = &batch->report;

	report->events = session_events(report->session, &report->event_count);
	for (size_t i = 0; !batch->options->events.all.count && i < report->event_count; i++) {
		if (report->events[i]->on_request) {
			report->events += i;
			report->event_count = 1;
			return;
		}
	}
}

/* A report is final, so it waits for the names that a screen would fill in later. */
static void await_names(const struct batch *batch)
{
	const uint64_t deadline =
		batch->sink ? span_end(batch->report.span) + batch->sink->patience : UINT64_MAX;

	session_settle_until(batch->report.session, deadline);
	report_prepare(&batch->report, batch->options->format);
	session_settle_until(batch->report.session, deadline);
}

static bool awaits_symbols(const struct interval *interval)
{
	array_each(dso, &interval->dsos)
		if (!dso_symbol_info(*dso))
			return true;
	return false;
}

/*
 * A running system's files come and go. So lines and variables are requested for each interval,
 * until all of its DSOs have loaded.
 */
static void ask_about_newest(struct batch *batch)
{
	const struct span *all = &session_history(batch->report.session)->all;
	struct span *unasked = &batch->unasked;

	array_push(&unasked->intervals,
		   interval_hold(all->intervals.items[all->intervals.count - 1]));
	batch->report.span = unasked;
	choose_events(batch);
	report_prepare(&batch->report, batch->options->format);
	for (size_t i = unasked->intervals.count; i--;) {
		struct interval *interval = unasked->intervals.items[i];

		if (!awaits_symbols(interval) || interval->end + DSO_IDLE_TIME < span_end(all)) {
			interval_release(interval);
			array_remove(&unasked->intervals, i, 1);
		}
	}
}

/* Formats with no place for notices leave them to standard error. A blocker fails the run. */
static bool print_notices(struct batch *batch, struct error *error)
{
	const enum format format = batch->options->format;
	struct notice_list notices = {};
	bool blocked = false;
	uint32_t number;

	notices_read(session_notices(batch->report.session), &notices);
	array_each(notice, &notices.all) {
		autofree char *text = text_printable(notice->text);

		if (notice->level == NOTICE_BLOCKER && !blocked)
			blocked = !error_set(error, "%s", notice->text);
		else if (batch->sink)
			batch->sink->tell(batch->sink, notice);
		else if (format != FORMAT_TEXT && format != FORMAT_JSON &&
			 !stringset_find(&batch->printed, text, &number))
			fprintf(stderr, "ptop: %s\n", stringset_intern(&batch->printed, text));
	}
	notice_list_deinit(&notices);
	return !blocked;
}

enum batch_result {
	GO_ON,
	READER_GONE,
	FAILED
};

static enum batch_result commit(const struct batch *batch, struct error *error)
{
	if (output_commit(batch->output, error))
		return GO_ON;
	return errno == EPIPE ? READER_GONE : FAILED;
}

/* Empties the message. */
static void write_packets(const struct batch *batch, struct message *packets)
{
	if (packets->bytes.count)
		fwrite(packets->bytes.items, 1, packets->bytes.count, output_stream(batch->output));
	message_deinit(packets);
}

static void join_intervals(struct span *span)
{
	for (size_t count; (count = span->intervals.count) > 1; span->intervals.count--) {
		struct interval **pair = &span->intervals.items[count - 2];

		/* Generated code merges only by its names. */
		interval_symbolize(pair[0]);
		interval_symbolize(pair[1]);

		struct interval *merged = interval_merge(pair[0], pair[1], SIZE_MAX);

		interval_release(pair[0]);
		interval_release(pair[1]);
		pair[0] = merged;
	}
}

/* The span becomes one interval of the stream. */
static void write_interval(const struct batch *batch)
{
	const struct report *report = &batch->report;
	CLEANUP(span_deinit) struct span joined;
	struct message packets = {};

	span_copy(&joined, report->span);
	join_intervals(&joined);
	stream_add(batch->encoder, report->session, report->selection, &joined, &packets);
	write_packets(batch, &packets);
}

static enum batch_result write_report(struct batch *batch, const struct span *span,
				      struct error *error)
{
	enum batch_result result = GO_ON;

	batch->report.span = span;
	if (batch->options->refresh < SECOND) {
		array_each(interval, &span->intervals)
			span_slide(&batch->last_second, *interval, SECOND);
		batch->report.last_second = &batch->last_second;
	}
	choose_events(batch);
	await_names(batch);
	if (batch->sink)
		batch->sink->take(batch->sink, &batch->report);
	else if (batch->encoder)
		write_interval(batch);
	else
		report_write(&batch->report, batch->options->format, output_stream(batch->output));
	batch->report.continued = true;
	if (batch->output)
		result = commit(batch, error);
	/* A recording is read ahead of its reports, so damage must not end them early. */
	if (result == GO_ON && !print_notices(batch, error) && !batch->options->recording)
		return FAILED;
	return result;
}

static bool has_cells(const struct span *span)
{
	array_each(interval, &span->intervals)
		if ((*interval)->cells.count)
			return true;
	return false;
}

/* As one report, or as one for each interval. */
static enum batch_result write_history(struct batch *batch, struct error *error)
{
	const struct options *options = batch->options;
	const struct span *all = &session_history(batch->report.session)->all;
	enum batch_result result = GO_ON;

	/* Where the span misses the recording, an empty report would pass for an answer. */
	if ((options->since || options->until) && !batch->report.continued && !has_cells(all) &&
	    !print_notices(batch, error))
		return FAILED;
	if (session_history(batch->report.session)->is_resampled)
		notices_post(
			session_notices(batch->report.session), NOTICE_WARNING, "resampled",
			"totals are exact, and rows are resampled to save memory: for exact rows, make a report of less time");
	if (options->summary)
		result = write_report(batch, all, error);
	for (size_t i = 0; !options->summary && result == GO_ON && i < all->intervals.count; i++)
		result = write_report(batch, &(struct span){ { &all->intervals.items[i], 1, 0 } },
				      error);
	session_clear_history(batch->report.session);
	return result;
}

static enum batch_result finish(struct batch *batch, struct error *error)
{
	enum batch_result result = GO_ON;
	struct message index = {};

	if (batch->encoder && batch->report.continued) {
		encoder_end_file(batch->encoder, &index);
		write_packets(batch, &index);
		result = commit(batch, error);
	}
	return result == GO_ON && batch->options->recording && !print_notices(batch, error)
		       ? FAILED
		       : result;
}

static enum batch_result run(struct batch *batch, struct error *error)
{
	struct session *session = batch->report.session;
	/* Asking for no events still reports a pipe that closed or a terminal that hung up. */
	struct pollfd fds[] = { { session_fd(session), POLLIN, 0 },
				{ .fd = options_use_stdout(batch->options) ? STDOUT_FILENO : -1 } };
	const bool at_end = batch->options->summary || options_batch_window(batch->options);
	enum batch_result result = GO_ON;

	while (result == GO_ON && !session_has_ended(session)) {
		if (poll(fds, COUNT_OF(fds), -1) > 0 && fds[1].revents)
			return READER_GONE;

		const unsigned changes = session_update(session);

		if (changes & (at_end ? SESSION_ENDED : SESSION_INTERVAL))
			result = write_history(batch, error);
		else if (changes & SESSION_INTERVAL && keys_load_flags(batch->options->early_keys))
			ask_about_newest(batch);
	}
	return result == GO_ON ? finish(batch, error) : result;
}

static bool run_watched(struct batch batch, struct error *error)
{
	autoclose const int signals = signals_open(), done = eventfd(0, EFD_CLOEXEC);

	if (signals < 0 || done < 0)
		return error_set(error, "cannot start: %m; raise `ulimit -n`");
	batch.signals = signals;
	batch.done = done;

	if (batch.output && batch.options->format == FORMAT_PTOP)
		batch.encoder = encoder_create(batch.options->cmdlines);

	const pthread_t watcher = thread_start("ptop-signals", watch_signals, &batch);
	const enum batch_result result = run(&batch, error);

	eventfd_write(done, 1);
	pthread_join(watcher, NULL);
	encoder_destroy(batch.encoder);
	stringset_deinit(&batch.printed);
	span_deinit(&batch.unasked);
	span_deinit(&batch.last_second);
	return result != FAILED;
}

bool batch_run(const struct report *report, const struct options *options, struct output *output,
	       struct error *error)
{
	return run_watched((struct batch){ *report, options, .output = output }, error);
}

bool batch_run_into(const struct report *report, const struct options *options,
		    struct batch_sink *sink, struct error *error)
{
	return run_watched((struct batch){ *report, options, .sink = sink }, error);
}
