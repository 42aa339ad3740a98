/* The main loop. It sleeps in one poll, and draws after a key or a change in the session. */
#include "tui/screen/screen.h"

#include "core/base/clock.h"
#include "core/base/signals.h"
#include "tui/screen/actions.h"
#include "tui/screen/bars.h"
#include "tui/screen/terminal/terminal.h"
#include "tui/screen/views/leak.h"
#include "tui/screen/views/views.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>

#define NEVER UINT64_MAX
/* The longest that keys or session updates are read before the loop moves on. */
#define TIME_SLICE (20 * MILLISECOND)
/* Names arrive one DSO at a time. They are drawn at once only this soon after a key. */
#define ACTIVE_TIME (3 * SECOND)
#define NAMES_DELAY_ACTIVE (15 * MILLISECOND)
#define NAMES_DELAY SECOND
#define SLOW_FRAME (30 * MILLISECOND)
#define PROGRESS_DELAY (200 * MILLISECOND)
/* A refresh waits this long for its inlined frames, so that boxes and rows do not come and go. */
#define LINES_PATIENCE (150 * MILLISECOND)
#define LOADER_POLL (10 * MILLISECOND)

/* After a frame, session updates cause no other for this many times the frame's CPU time. */
#define BACKOFF_FACTOR 3

struct main_loop {
	struct app app;
	int signals;
	unsigned changes; /* to the session, since the profile was refreshed */
	bool keys_left;
	uint64_t draw_at, backoff_until, last_key;
	uint64_t drawn_generation, query_cost;
	uint64_t ticket, patient_until; /* for the lines that the next frame awaits; 0 if none */
};

static void draw_by(struct main_loop *loop, uint64_t time)
{
	loop->draw_at = MIN(loop->draw_at, time);
}

static void refresh_if_stale(struct main_loop *loop)
{
	if (!loop->changes)
		return;
	period_follow(&loop->app.profile.period);
	(loop->changes & SESSION_NAMES ? profile_refresh : profile_follow)(&loop->app.profile);
	loop->changes = 0;
}

static void draw_frame(struct app *app)
{
	struct rect area = terminal_begin_frame(INT_MAX);
	struct view *view = app_view(app);

	header_draw(&app->profile, &app->control, &app->views, &area);
	worst_finding_draw(app, &area);
	timeline_draw(&app->timeline, &app->profile, &area);
	footer_draw(app, &area);
	if (!view->type->hides_notice && pane_draw_absence(&app->profile, area))
		area = (struct rect){};
	view->type->draw(view, app, area);
	terminal_end_frame();
}

/* On a very large profile the header answers a key at once, and the panes follow. */
static void draw_header_early(struct main_loop *loop)
{
	if (loop->query_cost < SLOW_FRAME || loop->drawn_generation == loop->app.profile.generation)
		return;

	struct rect area = terminal_begin_frame(HEADER_LINES);

	header_draw(&loop->app.profile, &loop->app.control, &loop->app.views, &area);
	terminal_end_frame();
}

static void draw(struct main_loop *loop)
{
	const uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct app *app = &loop->app;

	refresh_if_stale(loop);
	draw_frame(app);

	const uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;

	/* The estimate decays slowly, since going back from a cheap view is expensive again. */
	if (profile_changed_since(&app->profile, &loop->drawn_generation))
		loop->query_cost = MAX(cost, loop->query_cost * 7 / 8);
	loop->backoff_until = clock_now() + BACKOFF_FACTOR * cost;
	loop->draw_at = app->work_pending ? 0 : NEVER;
	app->work_pending = false;
	/* Progress and notices do not wake the poll, so without new intervals a timer must. */
	if (profile_is_reading(&app->profile))
		draw_by(loop, MAX(clock_now() + PROGRESS_DELAY, loop->backoff_until));
	else if (!control_is_live(&app->control))
		draw_by(loop, clock_now() + SECOND);
}

static void read_session(struct main_loop *loop)
{
	struct app *app = &loop->app;
	const uint64_t now = clock_now();
	unsigned changes = 0;

	for (unsigned change;
	     clock_now() < now + TIME_SLICE && (change = session_update(app->profile.session));) {
		changes |= change;
		profile_note_changes(&app->profile, change);
		if (change & (SESSION_INTERVAL | SESSION_CAPTURE) &&
		    profile_prepare_newest(&app->profile)) {
			loop->ticket = session_ticket(app->profile.session);
			loop->patient_until = loop->patient_until ?: now + LINES_PATIENCE;
		}
	}
	if (!changes)
		return;
	loop->changes |= changes;
	if (changes & SESSION_CAPTURE) {
		control_sync(&app->control);
		leak_search_check(app);
	}
	/* What a command did in its last seconds says little about the command. */
	if (changes & SESSION_ENDED && app->profile.options->launched.command)
		app->profile.period.window = WINDOW_ALL;
	if (changes & SESSION_ENDED && app->profile.options->quit_at_end)
		app->quit = true;

	const uint64_t delay = changes != SESSION_NAMES		    ? 0
			       : now < loop->last_key + ACTIVE_TIME ? NAMES_DELAY_ACTIVE
								    : NAMES_DELAY;

	draw_by(loop, MAX(now + delay, loop->backoff_until));
}

/* Whether to put off the frame that is due. */
static bool awaits_lines(struct main_loop *loop)
{
	const uint64_t now = clock_now();

	if (now < loop->patient_until &&
	    !session_has_served(loop->app.profile.session, loop->ticket)) {
		loop->draw_at = now + LOADER_POLL;
		return true;
	}
	if (loop->patient_until)
		read_session(loop);
	loop->patient_until = 0;
	return false;
}

/* Curses may hold keys that poll cannot see, so keys_left says that reading stopped early. */
static void read_keys(struct main_loop *loop)
{
	struct app *app = &loop->app;
	const uint64_t now = clock_now();
	struct input_event input;

	loop->keys_left = false;
	while (!app->quit && !loop->keys_left && input_read(&input)) {
		const size_t depth = app->views.count;

		refresh_if_stale(loop);
		app->quit = input.key == INPUT_GONE;
		actions_handle(app, input);
		draw_header_early(loop);
		loop->last_key = now;
		loop->patient_until = 0;
		/* A view must have been laid out before it takes keys. */
		loop->keys_left = clock_now() > now + TIME_SLICE || app->views.count != depth;
		draw_by(loop, now);
	}
}

static void read_signals(struct main_loop *loop)
{
	bool reset = false;

	for (int number; (number = signals_take(loop->signals));) {
		if (number == SIGTSTP)
			terminal_suspend();
		else if (number != SIGWINCH && number != SIGCONT)
			loop->app.quit = true;
		reset = true;
	}
	if (reset && !loop->app.quit) {
		terminal_reset();
		draw_by(loop, 0);
	}
}

static int milliseconds_until(uint64_t time)
{
	const uint64_t now = clock_now();

	return time == NEVER ? -1 : time <= now ? 0 : (int)howmany(time - now, MILLISECOND);
}

static bool run(struct main_loop *loop, struct error *error)
{
	struct pollfd watched[] = {
		{ .fd = terminal_fd(), .events = POLLIN },
		{ .fd = loop->signals, .events = POLLIN },
		{ .fd = session_fd(loop->app.profile.session), .events = POLLIN },
	};

	while (!loop->app.quit) {
		const int timeout =
			loop->keys_left || saves_are_ready(&loop->app)
				? 0
				: milliseconds_until(
					  loop->app.saves.count
						  ? MIN(loop->draw_at, clock_now() + LOADER_POLL)
						  : loop->draw_at);

		if (poll(watched, COUNT_OF(watched), timeout) < 0 && errno != EINTR)
			return error_set(error, "cannot wait for input: %m");
		/* The link has dropped, whether or not a signal says so. */
		if (watched[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			break;
		if (watched[1].revents)
			read_signals(loop);
		/* Keys are answered first, as they are about what is on the screen. */
		if (watched[0].revents || loop->keys_left)
			read_keys(loop);
		if (saves_are_ready(&loop->app)) {
			read_session(loop);
			if (saves_advance(&loop->app, clock_now() + TIME_SLICE))
				draw_by(loop, 0);
		}
		if (!loop->app.quit && clock_now() >= loop->draw_at && !awaits_lines(loop))
			draw(loop);
		if (watched[2].revents)
			read_session(loop);
	}
	return true;
}

bool screen_run(const struct screen_options *options, struct error *error)
{
	autoclose int signals = signals_open();
	struct main_loop loop = { .signals = signals, .last_key = clock_now() };

	if (signals < 0)
		return error_set(error, "cannot watch for signals: %m");
	if (!terminal_open(session_notices(options->session), error))
		return false;
	app_init(&loop.app, options);
	overview_open(&loop.app, mem_strdup("all"), options->scope);

	const bool succeeded = run(&loop, error);

	terminal_close();
	saves_finish(&loop.app);
	app_deinit(&loop.app);
	return succeeded;
}
