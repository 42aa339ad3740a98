#include "core/base/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t awaited;

void signals_block(bool for_screen)
{
	struct sigaction hangup;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGINT);
	sigaddset(&awaited, SIGTERM);
	sigaddset(&awaited, SIGQUIT);
	/* A blocked signal is queued even if ignored, which would defeat nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&awaited, SIGHUP);
	if (for_screen) {
		sigaddset(&awaited, SIGWINCH);
		sigaddset(&awaited, SIGTSTP);
		sigaddset(&awaited, SIGCONT);
	}
	sigprocmask(SIG_BLOCK, &awaited, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int signals_open(void)
{
	return signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_take(int fd)
{
	struct signalfd_siginfo info;

	return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}
