/*
 * frames SECONDS KIND...: spends that time under each named kind of frame that is hard to unwind.
 */
#include "burn.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	ROUNDS = 1000000,
	BEYOND_KERNEL_COPY = 80000,
};

/* Each function counts after its call, so that none ends in a jump. */
static volatile int calls;

KEPT void leaf(void)
{
	burn(ROUNDS);
}

KEPT void handler(int number)
{
	leaf();
	calls += number;
}

KEPT void in_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	calls++;
}

KEPT void in_vdso(void)
{
	struct timespec now;

	for (int i = 0; i < ROUNDS / 100; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT void in_kernel(void)
{
	for (int i = 0; i < ROUNDS / 1000; i++)
		calls += getppid();
}

/* It blocks in clone, which libc does not describe past the system call. */
KEPT void in_spawn(void)
{
	pid_t child;

	if (posix_spawn(&child, "/", NULL, NULL, (char *[]){ "none", NULL }, NULL) == 0)
		waitpid(child, NULL, 0);
}

/* gcc finds such a frame through an expression. */
KEPT void in_aligned(void)
{
	volatile char aligned[64] __attribute__((aligned(64))) = {};
	volatile char *sized = alloca(16 + calls % 2);

	sized[0] = aligned[0];
	leaf();
	calls += sized[0];
}

/* Called so often that its prologue and epilogue are sampled, under a caller that needs rbp. */
KEPT int brief(int count)
{
	volatile char *sized = alloca(count);

	return sized[0] = 1;
}

KEPT void in_epilogue(void)
{
	volatile char *sized = alloca(16 + calls % 2);

	for (int i = 0; i < ROUNDS / 10; i++)
		sized[0] = brief(8);
}

KEPT void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
	calls++;
}

KEPT void in_recursion(void)
{
	recurse(49);
	calls++;
}

KEPT void in_large_frame(void)
{
	char large[BEYOND_KERNEL_COPY];

	memset(large, calls, sizeof(large));
	leaf();
	__asm__ volatile("" : : "r"(large) : "memory");
}

KEPT void *in_thread(void *unused)
{
	for (int i = 0; i < 10; i++)
		leaf();
	return unused;
}

static void start_thread_and_wait(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
}

/* Generated code with a frame pointer, which calls its argument. */
KEPT void in_generated(void)
{
#if defined(__aarch64__)
	static const uint32_t code[] = { 0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd,
					 0xd65f03c0 };
#elif defined(__x86_64__)
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	static const uint8_t code[] = { 0x55, 0x89, 0xe5, 0xff, 0x55, 0x08, 0x5d, 0xc3 };
#endif
	static char *page;

	if (!page) {
		page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(page, code, sizeof(code));
		__builtin___clear_cache(page, page + sizeof(code));
	}
	((void (*)(void (*)(void)))page)(leaf);
	calls++;
}

static double process_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "signal", in_signal },
		{ "vdso", in_vdso },

		{ "kernel", in_kernel },
		{ "spawn", in_spawn },
		{ "aligned", in_aligned },
		{ "epilogue", in_epilogue },
		{ "recursion", in_recursion },
		{ "large_frame", in_large_frame },
		{ "thread", start_thread_and_wait },
		{ "generated", in_generated },
	};

	for (int i = 2; i < argc; i++) {
		const double end = process_seconds() + seconds_to_run(argc, argv);

		for (size_t k = 0; k < sizeof(kinds) / sizeof(*kinds); k++)
			while (strcmp(argv[i], kinds[k].name) == 0 && process_seconds() < end)
				kinds[k].run();
	}
	return 0;
}
