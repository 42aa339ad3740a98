/* The main loop. It sleeps in one poll, and draws when a key or the session gives it cause. */
#include "tui/screen/screen.h"

#include "core/base/clock.h"
#include "core/base/signals.h"
#include "tui/screen/actions.h"
#include "tui/screen/footer.h"
#include "tui/screen/gathering.h"
#include "tui/screen/header.h"
#include "tui/screen/terminal/terminal.h"
#include "tui/screen/views/views.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>

#define NEVER UINT64_MAX
/* The longest that keys or news are taken in before anything else gets its turn. */
#define TURN (20 * MILLISECOND)
/* Names arrive one DSO at a time. They are drawn at once only while someone is at the keys. */
#define ATTENTION (3 * SECOND)
#define NAMES_DELAY_ATTENDED (15 * MILLISECOND)
#define NAMES_DELAY SECOND
#define SLOW_FRAME (30 * MILLISECOND)
#define PROGRESS_DELAY (200 * MILLISECOND)

enum {
	REST_FACTOR =
		3 /* a frame that news caused is followed by this many times its cost in rest */
};

struct loop {
	struct app app;
	int signals;
	bool stale; /* the session has changed since the app was last told */
	bool keys_left;
	uint64_t draw_at, rest_until, last_key;
	uint64_t drawn_version, query_cost;
};

static void draw_by(struct loop *loop, uint64_t time)
{
	loop->draw_at = MIN(loop->draw_at, time);
}

static void catch_up(struct loop *loop)
{
	if (!loop->stale)
		return;
	loop->stale = false;
	period_follow(&loop->app.period);
	app_refresh(&loop->app);
}

static void draw_frame(struct app *app)
{
	struct rect area = terminal_begin_frame(INT_MAX);

	header_draw(app, &area);
	timeline_draw(app, &area);
	footer_draw(app, &area);

	struct view *view = app_view(app);

	view->type->draw(view, app, area);
	terminal_end_frame();
}

/* On a very large profile the header answers a key at once, and the panes follow. */
static void acknowledge(struct loop *loop)
{
	if (loop->query_cost < SLOW_FRAME || loop->drawn_version == loop->app.version)
		return;

	struct rect area = terminal_begin_frame(HEADER_LINES);

	header_draw(&loop->app, &area);
	terminal_end_frame();
}

static void draw(struct loop *loop)
{
	const uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct app *app = &loop->app;

	catch_up(loop);
	draw_frame(app);

	const uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;

	/* The memory fades slowly, since the way back from a cheap view is dear again. */
	if (app_changed_since(app, &loop->drawn_version))
		loop->query_cost = MAX(cost, loop->query_cost * 7 / 8);
	loop->rest_until = clock_now() + REST_FACTOR * cost;
	loop->draw_at = app->unfinished ? 0 : NEVER;
	app->unfinished = false;
	/*
	 * Progress and notices wake nobody, and without a live source no interval brings a frame.
	 */
	if (session_has_ended(app->session))
		draw_by(loop, clock_now() + SECOND);
	else if (!session_source(app->session)->live)
		draw_by(loop, MAX(clock_now() + PROGRESS_DELAY, loop->rest_until));
}

static void take_news(struct loop *loop)
{
	struct app *app = &loop->app;
	const uint64_t now = clock_now();
	unsigned changes = 0;

	for (unsigned change; clock_now() < now + TURN && (change = session_update(app->session));)
		changes |= change;
	if (!changes)
		return;
	loop->stale = true;
	if (changes & SESSION_CAPTURE)
		gathering_changed(app);
	if (changes & SESSION_ENDED && app->options->quit_at_end)
		app->quit = true;

	const uint64_t delay = changes != SESSION_NAMES		  ? 0
			       : now < loop->last_key + ATTENTION ? NAMES_DELAY_ATTENDED
								  : NAMES_DELAY;

	draw_by(loop, MAX(now + delay, loop->rest_until));
}

/* Curses may hold keys that poll cannot see, so a turn that ends early is noted. */
static void take_keys(struct loop *loop)
{
	struct app *app = &loop->app;
	const uint64_t now = clock_now();
	struct input input;

	loop->keys_left = false;
	while (!app->quit && !loop->keys_left && input_read(&input)) {
		const size_t depth = app->trail.count;

		catch_up(loop);
		app->quit = input.key == INPUT_GONE;
		actions_handle(app, input);
		acknowledge(loop);
		loop->last_key = now;
		/* A view must have been laid out before it takes keys. */
		loop->keys_left = clock_now() > now + TURN || app->trail.count != depth;
		draw_by(loop, now);
	}
}

static void take_signals(struct loop *loop)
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

static bool run(struct loop *loop, struct error *error)
{
	struct pollfd watched[] = {
		{ .fd = terminal_fd(), .events = POLLIN },
		{ .fd = loop->signals, .events = POLLIN },
		{ .fd = session_fd(loop->app.session), .events = POLLIN },
	};

	while (!loop->app.quit) {
		const int timeout = loop->keys_left ? 0 : milliseconds_until(loop->draw_at);

		if (poll(watched, COUNT_OF(watched), timeout) < 0 && errno != EINTR)
			return error_set(error, "cannot wait for input: %m");
		/* The link has dropped, whether or not a signal says so. */
		if (watched[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			break;
		if (watched[1].revents)
			take_signals(loop);
		/* Keys are answered first, as they are about what is on the screen. */
		if (watched[0].revents || loop->keys_left)
			take_keys(loop);
		if (!loop->app.quit && clock_now() >= loop->draw_at)
			draw(loop);
		if (watched[2].revents)
			take_news(loop);
	}
	return true;
}

bool screen_run(const struct screen_options *options, struct error *error)
{
	autoclose int signals = signals_open();
	struct loop loop = { .signals = signals, .last_key = clock_now() };

	if (signals < 0)
		return error_set(error, "cannot watch for signals: %m");
	if (!terminal_open(session_notices(options->session), error))
		return false;
	app_init(&loop.app, options);
	overview_open(&loop.app, mem_strdup("all"), options->scope);

	const bool succeeded = run(&loop, error);

	terminal_close();
	app_deinit(&loop.app);
	return succeeded;
}
