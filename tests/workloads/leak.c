/*
 * leak HOW MB_A_SECOND SECONDS: `remember` keeps memory at that rate for that long, while `scratch`
 * goes on filling and freeing a buffer, with many times the page faults. HOW is malloc, realloc,
 * huge or dontneed; or heap or trim, where the buffer is at the top of the same heap, and has all
 * the faults.
 */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	MEGABYTE = 1 << 20,
	STEP = 64 << 10,
	BUFFER = 8 * MEGABYTE,
	RESERVED = 1024 * MEGABYTE,
};

static const char *how;
static char *volatile kept;
static size_t kept_size;

static char *map(size_t size, int advice)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		exit(1);
	madvise(memory, size, advice);
	return memory;
}

static __attribute__((noinline)) void remember(void)
{
	char *piece;

	if (strcmp(how, "realloc") == 0) {
		kept = realloc(kept, kept_size + STEP);
		piece = kept + kept_size;
	} else if (strcmp(how, "huge") == 0) {
		kept = kept ? kept : map(RESERVED, MADV_HUGEPAGE);
		piece = kept + kept_size;
	} else {
		piece = kept = malloc(STEP);
	}
	memset(piece, 1, STEP);
	kept_size += STEP;
}

static __attribute__((noinline)) void scratch(void)
{
	static char *buffer;
	const int reuses = strcmp(how, "dontneed") == 0;

	if (strcmp(how, "heap") == 0 || strcmp(how, "trim") == 0) {
		mallopt(M_MMAP_THRESHOLD, BUFFER);
		mallopt(M_TRIM_THRESHOLD, strcmp(how, "trim") == 0 ? STEP : BUFFER);
		buffer = memset(malloc(2 * (size_t)MEGABYTE), 2, 2 * (size_t)MEGABYTE);
		usleep(5000);
		free(buffer);
		return;
	}
	if (!buffer || !reuses)
		buffer = map(BUFFER, strcmp(how, "huge") == 0 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	memset(buffer, 2, BUFFER);
	usleep(5000);
	if (reuses)
		madvise(buffer, BUFFER, MADV_DONTNEED);
	else
		munmap(buffer, BUFFER);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	how = argv[1];

	const double rate = strtod(argv[2], NULL) * MEGABYTE, seconds = strtod(argv[3], NULL);

	for (const double start = now();; usleep(20000)) {
		const double elapsed = now() - start;

		while ((double)kept_size < rate * (elapsed < seconds ? elapsed : seconds))
			remember();
		scratch();
	}
}
