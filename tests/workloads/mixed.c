/*
 * mixed [NAME]: the main thread works in own_work and own_rest. A thread called NAME, or "helper",
 * works in libc and in the kernel. never_called has no samples.
 */
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static char buffer[1 << 20];

KEPT void never_called(void)
{
	burn(1);
}

KEPT void own_work(void)
{
	burn(6000000);
}

KEPT void own_rest(void)
{
	burn(2000000);
}

static void *help(void *name)
{
	const int zeros = open("/dev/zero", O_RDONLY);

	prctl(PR_SET_NAME, name);
	while (read(zeros, buffer, sizeof(buffer)) > 0) {
		memfrob(buffer, sizeof(buffer) / 4);
		usleep(1000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	pthread_create(&thread, NULL, help, argc > 1 ? argv[1] : "helper");
	for (;;) {
		own_work();
		own_rest();
		usleep(2000);
	}
}
