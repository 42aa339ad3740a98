#include "tui/screen/terminal/terminal.h"

#include "core/base/text.h"
#include "tui/screen/terminal/input.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>

/* A sanitizer exits without running our handlers, so its report must not be held back. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HOLDS_MESSAGES false
#else
#define HOLDS_MESSAGES true
#endif

/* Synchronized output: a terminal shows what comes between these at once, or else ignores them. */
#define BEGIN_UPDATE "\033[?2026h"
#define END_UPDATE "\033[?2026l"

/* The standard signals that end a process, less those that the main loop waits for. */
static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGABRT,	  SIGFPE,  SIGILL,
				     SIGTRAP, SIGSYS,  SIGXCPU,	  SIGUSR1, SIGUSR2,
				     SIGALRM, SIGPROF, SIGVTALRM, SIGIO,   SIGPWR };

/* What restores the terminal after a crash. Prepared early, as a handler cannot call curses. */
static struct {
	_Atomic(bool) armed, claimed;
	struct termios modes;
	char reset_sequence[256];
	struct sigaction old_actions[COUNT_OF(fatal_signals)];
	int real_stderr; /* while a memfd replaces it; else -1 */
} crash;

/* Whether another job has the terminal, so that touching it would stop us. Safe in a handler. */
static bool in_background(void)
{
	const pid_t owner = tcgetpgrp(STDOUT_FILENO);

	return owner > 0 && owner != getpgrp();
}

/* Whether it speaks ECMA-48, and so skips the modes that it does not know. */
static bool takes_private_modes(void)
{
	return text_after(tigetstr("cup"), "\033[");
}

/* Standard error would spoil the screen and then vanish with it, so it is kept until the end. */
static void hold_messages(void)
{
	autoclose const int held = HOLDS_MESSAGES && isatty(STDERR_FILENO)
					   ? memfd_create("messages", MFD_CLOEXEC)
					   : -1;

	crash.real_stderr = held < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (crash.real_stderr >= 0)
		dup2(held, STDERR_FILENO);
}

static void release_messages(void)
{
	char text[1024];
	ssize_t got;

	if (crash.real_stderr < 0)
		return;
	for (off_t at = 0; (got = pread(STDERR_FILENO, text, sizeof(text), at)) > 0; at += got)
		if (write(crash.real_stderr, text, got) < 0)
			break;
	dup2(crash.real_stderr, STDERR_FILENO);
	close(take_fd(&crash.real_stderr));
}

static void release_signals(void)
{
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
		sigaction(fatal_signals[i], &crash.old_actions[i], NULL);
}

static void restore_terminal(void)
{
	enum {
		TIMEOUT_MS = 1000
	};

	/* Two threads may fail at once; the second waits until the first has restored it. */
	if (atomic_exchange(&crash.claimed, true)) {
		for (int waited = 0; crash.armed && waited < TIMEOUT_MS; waited++)
			poll(NULL, 0, 1);
		return;
	}
	if (crash.armed && !in_background()) {
		UNUSED const ssize_t written =
			write(STDOUT_FILENO, crash.reset_sequence, strlen(crash.reset_sequence));

		tcsetattr(STDOUT_FILENO, TCSANOW, &crash.modes);
		release_messages();
	}
	crash.armed = false;
}

static void on_fatal_signal(int signal_number)
{
	restore_terminal();
	release_signals();
	raise(signal_number);
}

static void catch_signals(void)
{
	static char spare_stack[1 << 16];
	const struct sigaction action = { .sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK };
	stack_t stack;

	if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)
		sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = sizeof(spare_stack) },
			    NULL);
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
		sigaction(fatal_signals[i], NULL, &crash.old_actions[i]);
		if (crash.old_actions[i].sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

static void add_reset_sequence(const char *sequence)
{
	size_t used = strlen(crash.reset_sequence);

	for (const char *at = sequence; at && *at && used < sizeof(crash.reset_sequence) - 1;
	     at++) {
		/* Padding, as in vt100's "$<2>", is for tputs to read. It can stand anywhere. */
		if (at[0] == '$' && at[1] == '<' && strchr(at, '>'))
			at = strchr(at, '>');
		else
			crash.reset_sequence[used++] = *at;
	}
}

/* Once curses has started, with the modes from before. */
static void install_crash_handlers(const struct termios *modes)
{
	static const char *const resets[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	crash.modes = *modes;
	if (takes_private_modes())
		add_reset_sequence(END_UPDATE);
	if (has_mouse())
		add_reset_sequence("\033[?1006;1000l");
	for (size_t i = 0; i < COUNT_OF(resets); i++)
		add_reset_sequence(tigetstr(resets[i]));
	hold_messages();
	crash.armed = true;
	catch_signals();
	atexit(restore_terminal);
}

static void remove_crash_handlers(void)
{
	if (atomic_exchange(&crash.armed, false))
		release_messages();
	release_signals();
}

static struct {
	SCREEN *screen;
	FILE *keys;
	volatile sig_atomic_t terminated;
} terminal;

/* A write to a stalled link blocks, and would keep the main loop from ever seeing the signal. */
static void on_termination(UNUSED int signal_number)
{
	terminal.terminated = true;
	if (in_background())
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
	if (!in_background())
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
	const char *fallback = strstr(type, "xterm") ? "xterm-256color" : "vt100";
	SCREEN *screen = *type ? newterm(type, stdout, terminal.keys) : NULL;

	if (!screen && (screen = newterm(fallback, stdout, terminal.keys)))
		notices_post(notices, NOTICE_HINT, "terminal",
			     "TERM='%s' is unknown here, so this is drawn for %s: "
			     "try TERM=xterm-256color",
			     type, fallback);
	return screen;
}

static void stop_curses(void)
{
	/* After Ctrl-Z the terminal is the shell's, and touching it would stop us again. */
	if (terminal.screen && !isendwin() && !in_background())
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
	/* Keeps curses from handling SIGTSTP itself; each update would discard a pending one. */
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
	install_crash_handlers(&modes);
	return true;
}

void terminal_close(void)
{
	stop_curses();
	remove_crash_handlers();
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

static void put_mark(const char *mark)
{
	UNUSED const ssize_t written = write(STDOUT_FILENO, mark, strlen(mark));
}

/* The marks keep half a frame off the screen on a slow link. With no change, nothing is sent. */
static void send_frame(void)
{
	wnoutrefresh(stdscr);

	const bool marked = takes_private_modes() && (is_wintouched(newscr) || is_cleared(curscr));

	if (marked)
		put_mark(BEGIN_UPDATE);
	if (!terminal.terminated)
		doupdate();
	if (marked)
		put_mark(END_UPDATE);
}

void terminal_end_frame(void)
{
	set_blocked(SIGTERM, false);
	if (!terminal.terminated)
		send_frame();
	set_blocked(SIGTERM, true);
	if (terminal.terminated)
		raise(SIGTERM);
}
