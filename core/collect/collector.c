#include "core/collect/collector.h"

#include "core/base/clock.h"
#include "core/collect/aggregator.h"
#include "core/model/interval.h"

#include <poll.h>

#define DRAIN_PAUSE (100 * MILLISECOND)
/* New mappings wake us, so that their files can be opened in time, but at most this often. */
#define SHORTEST_PAUSE (8 * MILLISECOND)
/* With constant sideband records the pause grows to this. A process of 20 ms is still caught. */
#define BUSY_PAUSE (15 * MILLISECOND)
/* The rings are not drained during a call that stalls. */
#define CALL_PATIENCE (250 * MILLISECOND)
/* How often a recorder's folder is looked at, once all of it has been read. */
#define FOLLOW_PAUSE (250 * MILLISECOND)
/* Exited tasks stay for the samples that trail their exit. */
#define LINGER (2 * SECOND)

enum {
	BACKLOG_BYTES = 8 << 20, /* of intervals that the main thread has not taken */
	HELD_BYTES = 64 << 20,	 /* of records that wait for CFI */
};

struct collector_command {
	enum {
		COMMAND_CONFIGURE,
		COMMAND_LOAD,
		COMMAND_FINISH
	} kind;
	struct capture *capture;
	struct excerpt excerpt;
};

struct collector {
	struct collector_options options;
	struct source *source;
	pthread_t thread;
	struct queue commands, messages;
	_Atomic(size_t) backlog_bytes;
	_Atomic(bool) stopping;

	struct order order;
	struct aggregator aggregator;
	struct interval *overflow; /* all that has come since the backlog filled */
	uint64_t last_sweep, last_idle_check;
	bool finishing;
	struct capture *wanted;	 /* pending; it ends the interval, which has only one capture */
	unsigned excerpts_asked; /* the main thread's */
	unsigned excerpts;	 /* that have been taken; the last is below */
	struct excerpt excerpt;
};

static void capture_destroy(struct capture *capture)
{
	if (capture)
		capture_deinit(capture);
	free(capture);
}

static struct capture *capture_clone(const struct capture *capture)
{
	struct capture *clone = NEW(struct capture);

	capture_copy(clone, capture);
	return clone;
}

void collector_message_destroy(struct collector_message *message)
{
	interval_release(message->interval);
	capture_destroy(message->capture);
	array_free(&message->events);
	dso_list_deinit(&message->idle);
	if (message->marks)
		array_free(&message->marks->all);
	free(message->marks);
	free(message);
}

/* While the main thread is stuck behind a slow link, intervals merge, and memory stays bounded. */
static void seal(struct collector *collector, uint64_t end, const struct source_report *report,
		 bool last)
{
	struct interval *interval = aggregator_seal(&collector->aggregator, end, report);

	interval->wall_offset = report->wall_offset ?: collector->source->wall_offset;
	if (collector->overflow) {
		struct interval *older = TAKE(collector->overflow), *newer = interval;

		interval = interval_merge(older, newer, BACKLOG_BYTES);
		interval_release(older);
		interval_release(newer);
	}
	if (collector->source->live && collector->backlog_bytes > BACKLOG_BYTES && !last) {
		collector->overflow = interval;
		return;
	}

	struct collector_message *message = NEW(struct collector_message);

	for (size_t i = 0; i < report->event_count; i++)
		array_push(&message->events, report->events[i]);
	message->interval = interval;
	message->last = last;
	if (collector->source->live && end > collector->last_idle_check + DSO_IDLE_TIME / 4) {
		collector->last_idle_check = end;
		dsos_list_idle(&collector->aggregator.machine.dsos, end, &message->idle);
	}
	message->bytes = interval_bytes(interval) + array_bytes(&message->idle.all);
	collector->backlog_bytes += message->bytes;
	queue_push(&collector->messages, message);
}

static void take_commands(struct collector *collector)
{
	for (struct collector_command *command; (command = queue_pop(&collector->commands));
	     free(command)) {
		if (command->kind == COMMAND_FINISH) {
			collector->finishing = true;
		} else if (command->kind == COMMAND_LOAD) {
			collector->excerpt = command->excerpt;
			collector->excerpts++;
		} else {
			capture_destroy(collector->wanted);
			collector->wanted = command->capture;
		}
	}
}

static void reconfigure(struct collector *collector)
{
	struct source *source = collector->source;
	struct collector_message *message = NEW(struct collector_message);

	if (source->configure)
		source->configure(source, collector->wanted);
	capture_destroy(TAKE(collector->wanted));
	message->capture = capture_clone(source->capture(source));
	queue_push(&collector->messages, message);
}

/* Sleeps until the time, a command, or something to read on the descriptor, which may be -1. */
static void wait_until(const struct collector *collector, uint64_t time, int fd)
{
	struct pollfd fds[] = { { collector->commands.fd, POLLIN, 0 }, { fd, POLLIN, 0 } };
	const uint64_t now = clock_now(), left = time > now ? time - now : 0;

	ppoll(fds, COUNT_OF(fds), &(struct timespec){ left / SECOND, left % SECOND }, NULL);
}

static void wait_for_cfi(struct collector *collector)
{
	struct pollfd fds[] = { { collector->aggregator.loader->cfi_replies.fd, POLLIN, 0 },
				{ collector->source->live ? collector->source->urgent_fd : -1,
				  POLLIN, 0 } };
	uint64_t horizon;

	poll(fds, COUNT_OF(fds), SHORTEST_PAUSE / MILLISECOND);
	aggregator_take_cfi(&collector->aggregator);
	if (collector->source->live)
		collector->source->drain(collector->source, false, &collector->order.sink,
					 &horizon);
}

/* Applies the oldest record, unless it has to wait. */
static void apply(struct collector *collector, const struct record *record)
{
	const struct record *upcoming = order_upcoming(&collector->order);
	const bool may_block = !collector->stopping &&
			       (!collector->source->live || collector->order.bytes < HELD_BYTES);
	/* Sums of waits come only as an interval ends, and need their process until then. */
	const uint64_t linger = LINGER + (collector->source->live ? collector->options.refresh : 0);

	if (upcoming)
		machine_prefetch(&collector->aggregator.machine, upcoming->tid);
	if (record->time > collector->last_sweep + SECOND && !collector->source->late_samples) {
		collector->last_sweep = record->time;
		machine_sweep(&collector->aggregator.machine, MAX(record->time, linger) - linger);
	}
	if (aggregator_apply(&collector->aggregator, record, may_block))
		order_pop(&collector->order);
	else
		wait_for_cfi(collector);
}

/* Applies all that has happened. Returns whether the source has ended. */
static bool catch_up(struct collector *collector, bool closing, uint64_t *horizon)
{
	struct source *source = collector->source;
	const bool ended =
		source->drain(source, closing, &collector->order.sink, horizon) == SOURCE_ENDED;
	struct source_report report;

	/* At once, so that the counts cover the same time as the samples. */
	if (closing || ended)
		source->report(source, &report);
	aggregator_take_cfi(&collector->aggregator);
	for (const struct record *record; (record = order_peek(&collector->order, *horizon));)
		apply(collector, record);
	if (closing || ended)
		seal(collector, *horizon, &report, ended || collector->finishing);
	else
		aggregator_preload(&collector->aggregator, *horizon);
	return ended;
}

static void collect_live(struct collector *collector)
{
	const struct collector_options *options = &collector->options;
	const uint64_t start = collector->source->start_time;
	uint64_t due = start + options->first_refresh, next = start + SHORTEST_PAUSE;
	uint64_t refreshes = 0, horizon, pause = SHORTEST_PAUSE, last_early = 0;
	bool is_busy = false;

	pool_set_patience(CALL_PATIENCE);
	collector->aggregator.builder.interval->start = start;
	while (!collector->finishing) {
		/* Where early drains follow closely, waking in each pause would double the
		 * wake-ups. */
		if (!is_busy)
			wait_until(collector, MIN(next, due), collector->source->fd);
		if (clock_now() < last_early + pause)
			wait_until(collector, MIN(last_early + pause, due),
				   collector->source->urgent_fd);
		if (is_busy)
			wait_until(collector, MIN(next, due), collector->source->fd);
		take_commands(collector);

		const uint64_t now = clock_now();
		const bool is_due = now >= due, early = !is_due && now < next;

		if (is_due && due - start >= options->refresh &&
		    ++refreshes == options->refresh_limit)
			collector->finishing = true;
		if (catch_up(collector, is_due || collector->finishing || collector->wanted,
			     &horizon))
			return;
		/* At first more often, so that symbols are loading before the first paint. */
		next = now + MIN(now - start, DRAIN_PAUSE);
		if (early) {
			pause = now - last_early < DRAIN_PAUSE
					? MIN(pause + MILLISECOND, BUSY_PAUSE)
					: SHORTEST_PAUSE;
			is_busy = now - last_early < 2 * BUSY_PAUSE;
			last_early = now;
		}
		/* Merging into the overflow is costly, and the main thread is not showing it. */
		if (is_due)
			due += collector->overflow && !options->refresh_limit
				       ? MAX(options->refresh, SECOND)
				       : options->refresh;
		/* After a suspension, skip the missed refreshes. */
		if (is_due && due < horizon + options->refresh / 2)
			due = horizon + options->refresh;
		if (collector->wanted) {
			reconfigure(collector);
			due = clock_now() + MIN(2 * options->first_refresh, options->refresh);
		}
	}
}

static void seal_recorded(struct collector *collector, uint64_t end, bool last)
{
	struct source_report report;

	while (collector->backlog_bytes > BACKLOG_BYTES && !collector->stopping)
		poll(NULL, 0, SHORTEST_PAUSE / MILLISECOND);
	collector->source->report(collector->source, &report);
	seal(collector, end, &report, last);
}

static uint64_t end_of_refreshes(const struct collector_options *options, uint64_t start)
{
	const uint64_t count = options->refresh_limit;

	return count && count <= (UINT64_MAX - start) / options->refresh
		       ? start + count * options->refresh
		       : UINT64_MAX;
}

static void collect_recorded(struct collector *collector)
{
	const uint64_t refresh = collector->options.refresh;
	uint64_t latest = 0, limit = UINT64_MAX;

	for (bool ended = false; !ended && !collector->finishing && !collector->stopping;) {
		uint64_t horizon;

		ended = collector->source->drain(collector->source, false, &collector->order.sink,
						 &horizon) == SOURCE_ENDED;
		for (const struct record *record;
		     (record = order_peek(&collector->order, ended ? UINT64_MAX : horizon));) {
			struct interval *filling = collector->aggregator.builder.interval;
			const bool is_timed =
				record->kind == RECORD_SAMPLE || record->kind == RECORD_TIME;

			if (is_timed && !latest) {
				filling->start = record->time;
				limit = end_of_refreshes(&collector->options, record->time);
			}
			if (is_timed)
				latest = CLAMP(record->time, latest, limit);

			const uint64_t length = latest - filling->start;

			/* A stretch with no samples becomes a part of one interval. */
			if (length > refresh)
				seal_recorded(collector, latest - 1 - (length - 1) % refresh,
					      false);
			if (is_timed && record->time > limit) {
				collector->finishing = true;
				break;
			}
			apply(collector, record);
		}
		take_commands(collector);
		if (collector->wanted)
			reconfigure(collector);
	}
	seal_recorded(collector, latest, true);
}

static void send_stored(struct collector *collector, struct stored_report *report, bool last)
{
	struct source *source = collector->source;

	/* First, so that whoever has the interval can wait for them. */
	array_each(dso, &report->changed) {
		loader_update(collector->aggregator.loader, *dso);
		dso_release(*dso);
	}
	array_free(&report->changed);
	if (!report->interval && !report->marks && !report->capture_changed && !last)
		return;

	struct collector_message *message = NEW(struct collector_message);

	*message = (struct collector_message){
		.interval = report->interval,
		.bytes = sizeof(*message) +
			 (report->interval ? interval_bytes(report->interval) : 0),
		.capture = report->capture_changed ? capture_clone(source->capture(source)) : NULL,
		.excerpt = collector->excerpts,
		.last = last,
	};
	if (report->marks) {
		message->marks = NEW(struct marks);
		marks_copy(message->marks, report->marks);
		message->bytes += array_bytes(&message->marks->all);
	}
	collector->backlog_bytes += message->bytes;
	queue_push(&collector->messages, message);
}

/* Commands are taken after each packet, so a new excerpt cuts the last one short at once. */
static void collect_stored(struct collector *collector)
{
	struct source *source = collector->source;
	uint64_t count = 0;
	unsigned loaded = 0;
	bool has_ended = true; /* and has said so */

	while (!collector->stopping) {
		const uint64_t limit = collector->options.refresh_limit ?: UINT64_MAX;
		struct stored_report report = { .state = STORED_ENDED };

		take_commands(collector);
		if (collector->wanted)
			reconfigure(collector);
		if (loaded != collector->excerpts) {
			loaded = collector->excerpts;
			source->load(source, collector->excerpt);
			has_ended = false;
			count = 0;
		}
		if (collector->backlog_bytes > BACKLOG_BYTES) {
			wait_until(collector, clock_now() + SHORTEST_PAUSE, -1);
			continue;
		}
		if (count < limit && (loaded || source->marks))
			source->read(source, collector->finishing, &report);
		count += report.interval != NULL;

		const bool is_idle = report.state == STORED_ENDED || count == limit;

		send_stored(collector, &report, is_idle && !has_ended);
		has_ended |= is_idle;
		if (is_idle || report.state == STORED_WAITING)
			wait_until(collector, clock_now() + FOLLOW_PAUSE,
				   is_idle ? -1 : source->fd);
	}
}

static void *collect(void *context)
{
	struct collector *collector = context;

	if (collector->source->stored)
		collect_stored(collector);
	else if (collector->source->live)
		collect_live(collector);
	else
		collect_recorded(collector);
	return NULL;
}

struct collector *collector_start(const struct collector_options *options, struct loader *loader)
{
	struct collector *collector = NEW(struct collector);

	collector->options = *options;
	collector->source = options->source;
	queue_init(&collector->commands);
	queue_init(&collector->messages);
	order_init(&collector->order);
	aggregator_init(&collector->aggregator, options->source, options->symbolizers, loader,
			&collector->order);
	collector->thread = thread_start("ptop-collector", collect, collector);
	return collector;
}

static void send_command(struct collector *collector, struct collector_command command)
{
	queue_push(&collector->commands, mem_copy(&command, sizeof(command)));
}

void collector_configure(struct collector *collector, const struct capture *wanted)
{
	send_command(collector, (struct collector_command){ COMMAND_CONFIGURE,
							    .capture = capture_clone(wanted) });
}

unsigned collector_load(struct collector *collector, struct excerpt excerpt)
{
	send_command(collector, (struct collector_command){ COMMAND_LOAD, .excerpt = excerpt });
	return ++collector->excerpts_asked;
}

void collector_finish(struct collector *collector)
{
	send_command(collector, (struct collector_command){ .kind = COMMAND_FINISH });
}

int collector_fd(const struct collector *collector)
{
	return collector->messages.fd;
}

struct collector_message *collector_take(struct collector *collector)
{
	struct collector_message *message = queue_pop(&collector->messages);

	if (message)
		collector->backlog_bytes -= message->bytes;
	return message;
}

bool collector_stop(struct collector *collector)
{
	collector->stopping = true;
	collector_finish(collector);
	return thread_join(collector->thread, SECOND / 2);
}

void collector_destroy(struct collector *collector)
{
	for (struct collector_message *message; (message = collector_take(collector));)
		collector_message_destroy(message);
	take_commands(collector);
	queue_deinit(&collector->commands);
	queue_deinit(&collector->messages);
	capture_destroy(collector->wanted);
	interval_release(collector->overflow);
	aggregator_deinit(&collector->aggregator);
	order_deinit(&collector->order);
	free(collector);
}
