#include "tui/screen/terminal/terminal.h"

#include "tui/screen/terminal/input.h"

#include <curses.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

static const int crash_signals[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGSYS };

static struct {
	SCREEN *screen;
	FILE *keys;
	/* What a crash needs, made ready beforehand: a handler cannot call curses. */
	struct termios modes;
	char farewell[256];
	struct sigaction earlier[COUNT_OF(crash_signals)];
	volatile sig_atomic_t terminated;
} terminal;

static void release_crash_signals(void)
{
	for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
		sigaction(crash_signals[i], &terminal.earlier[i], NULL);
}

static void on_crash(int signal_number)
{
	UNUSED const ssize_t written =
		write(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell));

	tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
	release_crash_signals();
	raise(signal_number);
}

static void add_farewell(const char *sequence)
{
	const size_t used = strlen(terminal.farewell);

	/* Padding, as in vt100's "$<2>", is for tputs to read. */
	if (sequence)
		snprintf(terminal.farewell + used, sizeof(terminal.farewell) - used, "%.*s",
			 (int)strcspn(sequence, "$"), sequence);
}

static void catch_crash_signals(void)
{
	static const char *const undoing[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	static char spare_stack[1 << 16];
	const struct sigaction action = { .sa_handler = on_crash, .sa_flags = SA_ONSTACK };
	stack_t stack;

	if (has_mouse())
		add_farewell("\033[?1006;1000l");
	for (size_t i = 0; i < COUNT_OF(undoing); i++)
		add_farewell(tigetstr(undoing[i]));
	if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)
		sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = sizeof(spare_stack) },
			    NULL);
	for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
		sigaction(crash_signals[i], &action, &terminal.earlier[i]);
}

/* A write to a stalled link blocks, and would keep the main loop from ever seeing the signal. */
static void on_termination(UNUSED int signal_number)
{
	terminal.terminated = true;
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
	if (terminal.screen && !isendwin())
		endwin();
	if (terminal.screen)
		delscreen(TAKE(terminal.screen));
	if (terminal.keys != stdin)
		fclose(terminal.keys);
}

bool terminal_open(struct notices *notices, struct error *error)
{
	const char *type = getenv("TERM") ?: "";

	terminal.keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal.keys)
		return error_set(error, "cannot read keys from /dev/tty: %m; -b prints text");
	tcgetattr(STDOUT_FILENO, &terminal.modes);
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
	styles_init();
	input_init();
	curs_set(0);
	leaveok(stdscr, true);
	/* Terminals differ in the colour that deleting characters leaves behind. */
	idcok(stdscr, false);
	catch_crash_signals();
	signal(SIGTERM, on_termination);
	return true;
}

void terminal_close(void)
{
	release_crash_signals();
	stop_curses();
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
	refresh();
	set_blocked(SIGTERM, true);
	if (terminal.terminated)
		raise(SIGTERM);
}
