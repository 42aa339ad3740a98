#include "tui/screen/terminal/rescue.h"

#include "core/base/common.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

/* A sanitizer writes its report and ends the process behind our back. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HOLDS_MESSAGES false
#else
#define HOLDS_MESSAGES true
#endif

/* The standard signals that end a process, less those that the main loop waits for. */
static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGABRT,	  SIGFPE,  SIGILL,
				     SIGTRAP, SIGSYS,  SIGXCPU,	  SIGUSR1, SIGUSR2,
				     SIGALRM, SIGPROF, SIGVTALRM, SIGIO,   SIGPWR };

/* Made ready beforehand: a handler cannot call curses. */
static struct {
	_Atomic(bool) armed, claimed;
	struct termios modes;
	char farewell[256];
	struct sigaction earlier[COUNT_OF(fatal_signals)];
	int true_stderr; /* while a file in memory stands in for it; else -1 */
} rescue;

bool terminal_is_anothers(void)
{
	const pid_t owner = tcgetpgrp(STDOUT_FILENO);

	return owner > 0 && owner != getpgrp();
}

static void hold_messages(void)
{
	autoclose const int held = HOLDS_MESSAGES && isatty(STDERR_FILENO)
					   ? memfd_create("messages", MFD_CLOEXEC)
					   : -1;

	rescue.true_stderr = held < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (rescue.true_stderr >= 0)
		dup2(held, STDERR_FILENO);
}

static void release_messages(void)
{
	char text[1024];
	ssize_t got;

	if (rescue.true_stderr < 0)
		return;
	for (off_t at = 0; (got = pread(STDERR_FILENO, text, sizeof(text), at)) > 0; at += got)
		if (write(rescue.true_stderr, text, got) < 0)
			break;
	dup2(rescue.true_stderr, STDERR_FILENO);
	close(take_fd(&rescue.true_stderr));
}

static void release_signals(void)
{
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
		sigaction(fatal_signals[i], &rescue.earlier[i], NULL);
}

static void give_back(void)
{
	enum {
		PATIENCE_MS = 1000
	};

	/* Threads run out of memory together, and the second must not end us under the first. */
	if (atomic_exchange(&rescue.claimed, true)) {
		for (int waited = 0; rescue.armed && waited < PATIENCE_MS; waited++)
			poll(NULL, 0, 1);
		return;
	}
	if (rescue.armed && !terminal_is_anothers()) {
		UNUSED const ssize_t written =
			write(STDOUT_FILENO, rescue.farewell, strlen(rescue.farewell));

		tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
		release_messages();
	}
	rescue.armed = false;
}

static void on_fatal_signal(int signal_number)
{
	give_back();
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
		sigaction(fatal_signals[i], NULL, &rescue.earlier[i]);
		if (rescue.earlier[i].sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

static void add_farewell(const char *sequence)
{
	size_t used = strlen(rescue.farewell);

	for (const char *at = sequence; at && *at && used < sizeof(rescue.farewell) - 1; at++) {
		/* Padding, as in vt100's "$<2>", is for tputs to read. It can stand anywhere. */
		if (at[0] == '$' && at[1] == '<' && strchr(at, '>'))
			at = strchr(at, '>');
		else
			rescue.farewell[used++] = *at;
	}
}

void rescue_arm(const struct termios *modes)
{
	static const char *const undoing[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	rescue.modes = *modes;
	if (has_mouse())
		add_farewell("\033[?1006;1000l");
	for (size_t i = 0; i < COUNT_OF(undoing); i++)
		add_farewell(tigetstr(undoing[i]));
	hold_messages();
	rescue.armed = true;
	catch_signals();
	atexit(give_back);
}

void rescue_disarm(void)
{
	if (atomic_exchange(&rescue.armed, false))
		release_messages();
	release_signals();
}
