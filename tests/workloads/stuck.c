/*
 * stuck: has a thread blocked for good for each reason to wait. It is named after that reason and
 * waits in stuck_on_REASON. Of the two named terminal, one waits for a kernel mutex that the other
 * holds.
 */
#include "burn.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int terminal;

KEPT int stuck_on_lock(void)
{
	return !pthread_mutex_lock(&held);
}

KEPT int stuck_on_sleep(void)
{
	return !sleep(1000000);
}

KEPT int stuck_on_network(void)
{
	int ends[2];
	char byte;

	return !socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && read(ends[0], &byte, 1) > 0;
}

KEPT int stuck_on_poll(void)
{
	return !poll(NULL, 0, -1);
}

KEPT int stuck_on_pipe(void)
{
	int ends[2];
	char byte;

	return !pipe(ends) && read(ends[0], &byte, 1) > 0;
}

KEPT int stuck_on_child(void)
{
	if (fork() == 0) {
		pthread_setname_np(pthread_self(), "offspring");
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	return wait(NULL) < 0;
}

KEPT int stuck_on_terminal(void)
{
	char byte;

	return read(terminal, &byte, 1) > 0;
}

static const struct job {
	const char *name;
	int (*block)(void);
} jobs[] = {
	{ "lock", stuck_on_lock },	   { "sleep", stuck_on_sleep },
	{ "network", stuck_on_network },   { "poll", stuck_on_poll },
	{ "pipe", stuck_on_pipe },	   { "child", stuck_on_child },
	{ "terminal", stuck_on_terminal }, { "terminal", stuck_on_terminal },
};

static void *run_job(void *argument)
{
	const struct job *job = argument;

	pthread_setname_np(pthread_self(), job->name);
	exit(job->block());
}

int main(void)
{
	pthread_t thread;

	terminal = posix_openpt(O_RDWR | O_NOCTTY);
	pthread_mutex_lock(&held);
	for (size_t i = 0; i < sizeof(jobs) / sizeof(*jobs); i++)
		pthread_create(&thread, NULL, run_job, (void *)&jobs[i]);
	return pthread_join(thread, NULL);
}
