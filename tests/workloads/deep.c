/*
 * deep ROUNDS burn|nap|pause KIND...: reaches a leaf through each kind of large stack, 7 times from
 * one caller and 3 times from another. The callers have equal frames, and lie beyond the large
 * part.
 */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	KILOBYTE = 1024,
	THREAD_STACK_BYTES = 4096 * KILOBYTE,
};

/* Each function counts after its call, so that none ends in a jump. */
static volatile int calls;
static const char *action;
static int rounds;

KEPT void leaf(void)
{
	if (strcmp(action, "burn") == 0)
		burn(1000000);
	else if (strcmp(action, "nap") == 0)
		usleep(1000);
	else
		pause();
	calls++;
}

#define WITH_BUFFER(name, size, touched)                                                           \
	KEPT void name(void)                                                                       \
	{                                                                                          \
		char buffer[size];                                                                 \
                                                                                                   \
		if (touched)                                                                       \
			memset(buffer, calls, sizeof(buffer));                                     \
		leaf();                                                                            \
		__asm__ volatile("" : : "r"(buffer) : "memory");                                   \
	}

WITH_BUFFER(untouched, 64 * KILOBYTE, 0)
WITH_BUFFER(large, 900 * KILOBYTE, 1)
WITH_BUFFER(too_large, 1100 * KILOBYTE, 1)

/* That splits the stack's mapping in three. */
KEPT void locked(void)
{
	char secret[8 * KILOBYTE];

	mlock(secret, sizeof(secret));
	leaf();
	munlock(secret, sizeof(secret));
}

KEPT void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
	calls++;
}

KEPT void deep(void)
{
	recurse(4000);
	calls++;
}

KEPT void too_deep(void)
{
	recurse(4200);
	calls++;
}

KEPT void handler(int number)
{
	leaf();
	calls += number;
}

KEPT void alternate(void)
{
	static char stack[64 * KILOBYTE];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	calls++;
}

struct kind {
	const char *name;
	void (*run)(void);
};

KEPT void often(const struct kind *kind)
{
	kind->run();
	calls += 7;
}

KEPT void seldom(const struct kind *kind)
{
	kind->run();
	calls += 3;
}

KEPT void *run_kind(void *kind)
{
	for (int i = 0; i < 10 * rounds; i++)
		(i % 10 < 7 ? often : seldom)(kind);
	return NULL;
}

/* A fresh stack, since the C library would hand out one that has been touched. */
static pthread_t start(const struct kind *kind)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *stack = mmap(NULL, THREAD_STACK_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(stack, THREAD_STACK_BYTES, MADV_NOHUGEPAGE);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, THREAD_STACK_BYTES);
	pthread_create(&thread, &attributes, run_kind, (void *)kind);
	return thread;
}

int main(int argc, char **argv)
{
	static const struct kind kinds[] = {
		{ "untouched", untouched }, { "large", large },	      { "too_large", too_large },
		{ "deep", deep },	    { "too_deep", too_deep }, { "alternate", alternate },
		{ "locked", locked },
	};

	if (argc < 3)
		return 2;
	rounds = (int)strtol(argv[1], NULL, 10);
	action = argv[2];
	for (int i = 3; i < argc; i++) {
		for (size_t k = 0; k < sizeof(kinds) / sizeof(*kinds); k++) {
			if (strcmp(argv[i], kinds[k].name) != 0)
				continue;

			const pthread_t thread = start(&kinds[k]);

			if (strcmp(action, "pause") != 0 || i == argc - 1)
				pthread_join(thread, NULL);
		}
	}
	return 0;
}
