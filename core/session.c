#include "core/session.h"

#include "core/base/text.h"
#include "core/collect/collector.h"
#include "core/model/builder.h"
#include "core/query/cpu_time.h"
#include "core/requests.h"

#include <err.h>
#include <sys/epoll.h>

enum {
	SUMMARY_MERGE_LIMIT = 96 << 20
};

struct session {
	struct session_options options;
	int fd;
	struct loader loader;
	struct requests requests;
	struct collector *collector;
	struct history history;
	struct capture capture;
	const struct topology *topology;
	ARRAY(const struct sampled_event *) events;
	struct idmap carried_time;
	struct marks marks;
	bool has_marks;
	unsigned excerpt,
		shown_excerpt; /* the numbers of the last one asked for, and of history's */
	bool ended;
	char *stuck_notice; /* or NULL */
};

static void watch(const struct session *session, int fd)
{
	if (epoll_ctl(session->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) <
	    0)
		err(EXIT_FAILURE, "cannot start (see ulimit -n)");
}

struct session *session_start(const struct session_options *options)
{
	struct session *session = NEW(struct session);

	session->options = *options;
	session->fd = epoll_create1(EPOLL_CLOEXEC);
	session->topology = options->source->topology;
	session->history.budget = options->history_budget;
	/* A summary may cover weeks, with ever new threads and stacks. */
	session->history.merge_limit = SUMMARY_MERGE_LIMIT;
	session->history.window = options->history_window;
	session->requests = (struct requests){ &session->loader, options->source->stored,
					       .download_all = options->debuginfod };
	session->has_marks = options->source->marks;
	if (session->has_marks)
		marks_copy(&session->marks, options->source->marks);
	capture_copy(&session->capture, options->source->capture(options->source));
	loader_init(&session->loader);
	session->collector = collector_start(
		&(struct collector_options){ options->source, options->symbolizers,
					     options->refresh, options->first_refresh,
					     options->refresh_limit },
		&session->loader);
	if (options->source->stored && (options->excerpt.step || !session->has_marks))
		session_load(session, options->excerpt);
	watch(session, pools_fd());
	watch(session, session->loader.replies.fd);
	watch(session, collector_fd(session->collector));
	return session;
}

enum session_end session_destroy(struct session *session)
{
	pools_hurry();
	if (!collector_stop(session->collector))
		return SESSION_COLLECTOR_STUCK;
	if (!loader_deinit(&session->loader) || !pools_await_idle(100 * MILLISECOND))
		return SESSION_WORKER_STUCK;
	requests_deinit(&session->requests);
	history_deinit(&session->history);
	collector_destroy(session->collector);
	capture_deinit(&session->capture);
	array_free(&session->events);
	array_free(&session->marks.all);
	idmap_deinit(&session->carried_time);
	close(session->fd);
	free(session->stuck_notice);
	free(session);
	return SESSION_DESTROYED;
}

static unsigned take_interval(struct session *session, struct collector_message *message)
{
	session->events.count = 0;
	array_each(event, &message->events)
		array_push(&session->events, *event);
	session->topology = message->interval->topology;
	session->ended = message->last;
	cpu_time_assign(message->interval, &session->carried_time);
	requests_reload(&session->requests, message->interval);
	history_add(&session->history, TAKE(message->interval));
	requests_unload(&session->requests, &session->history, message->idle.all.items,
			message->idle.all.count);
	return SESSION_INTERVAL | (session->ended ? SESSION_ENDED : 0);
}

/* Runs differ, so the events of a stored span are those of all its intervals: the newest first. */
static void note_stored_events(struct session *session, const struct interval *interval)
{
	for (size_t i = session->events.count; i--;)
		if (!session->history.all.intervals.count || i >= INTERVAL_EVENT_LIMIT ||
		    interval_find_event(interval, session->events.items[i]) >= 0)
			array_remove(&session->events, i, 1);

	const size_t older = session->events.count, count = interval->events.count;

	array_extend(&session->events, count);
	memmove(session->events.items + count, session->events.items,
		older * sizeof(*session->events.items));
	for (size_t i = 0; i < count; i++)
		session->events.items[i] = interval->events.items[i].event;
}

static unsigned take_stored(struct session *session, struct collector_message *message)
{
	unsigned changes = 0;

	if (message->marks) {
		array_free(&session->marks.all);
		session->marks = *message->marks;
		*message->marks = (struct marks){};
		changes |= SESSION_MARKS;
	}
	if (message->excerpt != session->excerpt || !(message->interval || message->last))
		return changes;
	if (session->shown_excerpt != session->excerpt)
		session_clear_history(session);
	session->shown_excerpt = session->excerpt;
	if (message->interval) {
		note_stored_events(session, message->interval);
		session->topology = message->interval->topology;
		history_add(&session->history, TAKE(message->interval));
		changes |= SESSION_INTERVAL;
	}
	session->ended |= message->last;
	return changes | (message->last ? SESSION_ENDED : 0);
}

static char *stuck_notice(const struct stuck_list *stuck)
{
	enum {
		MOST_NAMED = 5
	};
	const size_t count = stuck->all.count;
	autofree char *subjects = mem_strdup(stuck->all.items[0]);

	for (size_t i = 1; i < MIN(count, MOST_NAMED + 1); i++) {
		autofree char *earlier = subjects;

		subjects = mem_printf("%s%s%s", earlier,
				      i + 1 < count && i < MOST_NAMED ? ", " : " and ",
				      i < MOST_NAMED ? stuck->all.items[i] : "others");
	}
	return mem_printf(count > 1 ? "%s do not answer: names are missing until they do"
				    : "%s does not answer: names are missing until it does",
			  subjects);
}

static unsigned watch_workers(struct session *session)
{
	struct stuck_list stuck = {};

	pools_watch(&stuck);

	autofree char *earlier = session->stuck_notice;

	session->stuck_notice = stuck.all.count ? stuck_notice(&stuck) : NULL;
	array_each(subject, &stuck.all)
		free(*subject);
	array_free(&stuck.all);
	if (session->stuck_notice)
		notices_post(session->options.notices, NOTICE_WARNING, "stuck", "%s",
			     session->stuck_notice);
	else if (earlier)
		notices_withdraw(session->options.notices, "stuck");
	return text_equal(earlier ?: "", session->stuck_notice ?: "") ? 0 : SESSION_NAMES;
}

unsigned session_update(struct session *session)
{
	unsigned changes = watch_workers(session) | requests_take_replies(&session->requests);
	struct collector_message *message;

	while (!(changes & (SESSION_INTERVAL | SESSION_ENDED)) &&
	       (message = collector_take(session->collector))) {
		if (message->capture) {
			capture_deinit(&session->capture);
			capture_copy(&session->capture, message->capture);
			changes |= SESSION_CAPTURE;
		}
		if (session->options.source->stored)
			changes |= take_stored(session, message);
		else if (message->interval)
			changes |= take_interval(session, message);
		collector_message_destroy(message);
	}
	return changes;
}

int session_fd(const struct session *session)
{
	return session->fd;
}

void session_settle(struct session *session)
{
	session_settle_until(session, UINT64_MAX);
}

void session_settle_until(struct session *session, uint64_t deadline)
{
	requests_settle(&session->requests, deadline);
	watch_workers(session);
}

void session_finish(struct session *session)
{
	pools_hurry();
	collector_finish(session->collector);
}

const struct history *session_history(const struct session *session)
{
	return &session->history;
}

void session_clear_history(struct session *session)
{
	history_deinit(&session->history);
}

uint64_t session_fence_history(struct session *session)
{
	return session->history.fence = span_end(&session->history.all);
}

static int64_t wall_offset_at(const struct session *session, uint64_t time)
{
	const struct marks *marks = &session->marks;
	const struct span *all = &session->history.all;

	if (marks->all.count) {
		const size_t before = array_bisect(mark, &marks->all, mark->end < time);

		return marks->all.items[MIN(before, marks->all.count - 1)].wall_offset;
	}

	const size_t before = array_bisect(interval, &all->intervals, (*interval)->end < time);

	return all->intervals.count
		       ? all->intervals.items[MIN(before, all->intervals.count - 1)]->wall_offset
		       : session->options.source->wall_offset;
}

uint64_t session_wall_time(const struct session *session, uint64_t time)
{
	const int64_t offset = wall_offset_at(session, time);

	return offset ? time + offset : 0;
}

const struct marks *session_marks(const struct session *session)
{
	return session->has_marks ? &session->marks : NULL;
}

void session_load(struct session *session, struct excerpt excerpt)
{
	session->excerpt = collector_load(session->collector, excerpt);
	session->ended = false;
}

const struct source *session_source(const struct session *session)
{
	return session->options.source;
}

const struct topology *session_topology(const struct session *session)
{
	return session->topology;
}

struct notices *session_notices(const struct session *session)
{
	return session->options.notices;
}

bool session_has_ended(const struct session *session)
{
	return session->ended;
}

enum key session_stack_key(const struct session *session)
{
	return session->options.no_inline ? KEY_SYMBOL : KEY_FUNCTION;
}

const struct sampled_event *const *session_events(const struct session *session, size_t *count)
{
	*count = session->events.count;
	return session->events.items;
}

const struct capture *session_capture(const struct session *session)
{
	return &session->capture;
}

void session_configure(struct session *session, const struct capture *wanted)
{
	collector_configure(session->collector, wanted);
}

void session_preload(struct session *session, unsigned keys, const struct scope *scope)
{
	requests_preload(&session->requests, keys, scope);
}

bool session_prepare(struct session *session, const struct query *query)
{
	return requests_prepare(&session->requests, query);
}

uint64_t session_ticket(struct session *session)
{
	return pool_ticket(&session->loader.reader);
}

bool session_has_served(struct session *session, uint64_t ticket)
{
	return pool_has_settled(&session->loader.reader, ticket);
}

void session_download(struct session *session, struct dso *dso)
{
	requests_download(&session->requests, dso);
}

const struct listing *session_listing(struct session *session, const struct function *function,
				      const struct source_user *user, bool renew)
{
	return requests_listing(&session->requests, function, user, renew);
}

size_t session_find_name(struct session *session, const struct span *span, const char *name,
			 struct name_match *matches, size_t most)
{
	return requests_find_name(&session->requests, span, name, matches, most);
}
