/*
 * libc_calls SECONDS KIND...: spends that time in each named way of passing through libc, which is
 * meant to be one with no unwind tables.
 */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	ROUNDS = 100000
};

/* Each function counts after its call, so that none ends in a jump. */
static volatile int calls;

KEPT int compare(const void *a, const void *b)
{
	burn(ROUNDS / 1000);
	return *(const int *)a - *(const int *)b;
}

KEPT void in_sort(void)
{
	int numbers[200];

	for (int i = 0; i < 200; i++)
		numbers[i] = i * 7919 % 211;
	qsort(numbers, 200, sizeof(*numbers), compare);
	calls++;
}

/* Jump tables, frames of variable size, and the allocator. */
KEPT void in_format(void)
{
	for (int i = 0; i < 100; i++) {
		char *text;

		if (asprintf(&text, "%d %s %g %Lf", i, "words", i / 7., i / 3.L) > 0)
			calls += (int)strtod(text, NULL);
		free(text);
	}
}

KEPT void in_sleep(void)
{
	usleep(100);
	calls++;
}

KEPT void handler(int number)
{
	burn(ROUNDS);
	calls += number;
}

KEPT void in_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	calls++;
}

KEPT void in_alternate_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR2);
	calls++;
}

KEPT void *in_thread(void *unused)
{
	for (int i = 0; i < 20; i++)
		in_sort();
	return unused;
}

static void start_thread_and_wait(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
}

#ifdef __GLIBC__
#include <ucontext.h>

KEPT void in_coroutine(void)
{
	in_sort();
	calls++;
}

static void run_coroutine(void)
{
	static char stack[1 << 16];
	ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	there.uc_link = &here;
	makecontext(&there, in_coroutine, 0);
	swapcontext(&here, &there);
}
#endif

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "sort", in_sort },
		{ "format", in_format },
		{ "sleep", in_sleep },
		{ "signal", in_signal },
		{ "alternate_stack", in_alternate_stack },
		{ "thread", start_thread_and_wait },
#ifdef __GLIBC__
		{ "coroutine", run_coroutine },
#endif
	};

	for (int i = 2; i < argc; i++) {
		/* Sleeping takes little CPU time. */
		const double seconds =
			seconds_to_run(argc, argv) / (strcmp(argv[i], "sleep") ? 1 : 20);
		const double end = (double)clock() + seconds * CLOCKS_PER_SEC;

		for (size_t k = 0; k < sizeof(kinds) / sizeof(*kinds); k++)
			while (strcmp(argv[i], kinds[k].name) == 0 && (double)clock() < end)
				kinds[k].run();
	}
	return 0;
}
