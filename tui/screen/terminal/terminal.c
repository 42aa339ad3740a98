#include "tui/screen/terminal/terminal.h"

#include "tui/screen/terminal/input.h"
#include "tui/screen/terminal/rescue.h"

#include <curses.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

static struct {
	SCREEN *screen;
	FILE *keys;
	volatile sig_atomic_t terminated;
} terminal;

/* A write to a stalled link blocks, and would keep the main loop from ever seeing the signal. */
static void on_termination(UNUSED int signal_number)
{
	terminal.terminated = true;
	if (terminal_is_anothers())
		return;
	tcflush(STDOUT_FILENO, TCOFLUSH);
	tcflow(STDOUT_FILENO, TCOOFF);
	tcflow(STDOUT_FILENO, TCOON);
}

static void set_blocked(int signal_number, bool blocked)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal_number);
	pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

/* A job in the background stops here until `fg`. False if it gets SIGTERM instead. */
static bool await_foreground(void)
{
	if (!terminal_is_anothers())
		return true;
	set_blocked(SIGTERM, false);
	if (!terminal.terminated)
		tcdrain(STDOUT_FILENO);
	set_blocked(SIGTERM, true);
	return !terminal.terminated;
}

/* A server often lacks the description of the terminal at the other end of the link. */
static SCREEN *start_curses(const char *type, struct notices *notices)
{
	const char *stand_in = strstr(type, "xterm") ? "xterm-256color" : "vt100";
	SCREEN *screen = *type ? newterm(type, stdout, terminal.keys) : NULL;

	if (!screen && (screen = newterm(stand_in, stdout, terminal.keys)))
		notices_post(notices, NOTICE_HINT, "terminal",
			     "TERM='%s' is unknown here, so this is drawn for %s: "
			     "try TERM=xterm-256color",
			     type, stand_in);
	return screen;
}

static void stop_curses(void)
{
	/* After Ctrl-Z the terminal is the shell's, and touching it would stop us again. */
	if (terminal.screen && !isendwin() && !terminal_is_anothers())
		endwin();
	if (terminal.screen)
		delscreen(TAKE(terminal.screen));
	if (terminal.keys != stdin)
		fclose(terminal.keys);
}

bool terminal_open(struct notices *notices, struct error *error)
{
	const char *type = getenv("TERM") ?: "";
	struct termios modes;

	/* With no SA_RESTART, so that it ends the wait for the foreground. */
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = on_termination }, NULL);
	if (!await_foreground())
		return error_set(error, "ended in the background, where only -b can run");
	terminal.keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal.keys)
		return error_set(error, "cannot read keys from /dev/tty: %m; -b prints text");
	tcgetattr(STDOUT_FILENO, &modes);
	/* Exported sizes go stale at the first resize. */
	use_env(false);
	use_tioctl(true);
	/* Curses leaves alone a signal that is ignored now. Else each update would discard it. */
	signal(SIGTSTP, SIG_IGN);
	terminal.screen = start_curses(type, notices);
	signal(SIGTSTP, SIG_DFL);
	if (!terminal.screen || !tigetstr("cup")) {
		stop_curses();
		return error_set(error,
				 "cannot draw on a terminal of type '%s': "
				 "set TERM, to xterm for example, or print text with -b",
				 type);
	}
	/*
	 * Until it has once been resumed, ncurses sends each cursor movement in a write of its own.
	 */
	endwin();
	refresh();
	styles_init();
	input_init();
	curs_set(0);
	leaveok(stdscr, true);
	/* Terminals differ in the colour that deleting characters leaves behind. */
	idcok(stdscr, false);
	rescue_arm(&modes);
	return true;
}

void terminal_close(void)
{
	stop_curses();
	rescue_disarm();
}

int terminal_fd(void)
{
	return fileno(terminal.keys);
}

void terminal_suspend(void)
{
	endwin();
	/* Unlike SIGSTOP, this does nothing where no shell could continue us. */
	raise(SIGTSTP);
	set_blocked(SIGTSTP, false);
	set_blocked(SIGTSTP, true);
}

void terminal_reset(void)
{
	struct winsize size;

	if (!await_foreground())
		return;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	reset_prog_mode();
	clearok(curscr, true);
}

struct rect terminal_begin_frame(int lines)
{
	for (int line = 0; line < MIN(lines, LINES); line++) {
		move(line, 0);
		clrtoeol();
	}
	return (struct rect){ 0, 0, LINES, COLS };
}

void terminal_end_frame(void)
{
	set_blocked(SIGTERM, false);
	if (!terminal.terminated)
		refresh();
	set_blocked(SIGTERM, true);
	if (terminal.terminated)
		raise(SIGTERM);
}
