/*
 * family MODE [ARGUMENT]: says "ready", waits for a line, then changes shape. All of the work is in
 * in_parent and in_child, for equal times.
 */
#include "burn.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORK_SECONDS 0.4

static inline __attribute__((always_inline)) void work(void)
{
	for (const double end = cpu_seconds() + WORK_SECONDS; cpu_seconds() < end;)
		burn(1000000);
}

KEPT void in_parent(void)
{
	work();
}

KEPT void *in_child(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	work();
	return unused;
}

static void *exec_from_thread(void *program)
{
	execl(program, program, "0.4", NULL);
	abort();
}

static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

static void *wait_and_exec(void *program)
{
	await_line();
	execl(program, program, "1.5", NULL);
	abort();
}

static void run_plugin(const char *path, const char *name)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void (*run)(void) = plugin ? (void (*)(void))dlsym(plugin, "run") : NULL;

	if (!run)
		abort();
	printf("%p\n", (void *)run);
	prctl(PR_SET_NAME, name);
	run();
	dlclose(plugin);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (strcmp(mode, "waiting-thread-exec") == 0) {
		pthread_create(&thread, NULL, wait_and_exec, argv[2]);
		pause();
	}
	await_line();
	if (strcmp(mode, "thread") == 0) {
		pthread_create(&thread, NULL, in_child, NULL);
		in_parent();
		pthread_join(thread, NULL);
	} else if (strcmp(mode, "orphaned-thread") == 0) {
		in_parent();
		pthread_create(&thread, NULL, in_child, NULL);
		pthread_exit(NULL);
	} else if (strcmp(mode, "fork") == 0) {
		fork() == 0 ? (void)in_child(NULL) : in_parent();
		wait(NULL);
	} else if (strcmp(mode, "exec") == 0) {
		in_parent();
		exec_from_thread(argv[2]);
	} else if (strcmp(mode, "thread-exec") == 0) {
		in_parent();
		pthread_create(&thread, NULL, exec_from_thread, argv[2]);
		pause();
	} else if (strcmp(mode, "plugins") == 0) {
		for (int i = 2; i < argc; i++)
			run_plugin(argv[i], i == 2 ? "first" : "later");
	}
	return 0;
}
