#include "sources/symbolize/dwarf/memory_limit.h"

#include "sources/procfs/files.h"

#include <err.h>
#include <setjmp.h>
#include <sys/resource.h>

enum {
	/* The limit binds every thread, so work that is harmless must leave the others room. */
	LEAST_ROOM = 256 << 20
};

static size_t spent_by_all;
static jmp_buf *way_out;

/* What RLIMIT_DATA is held against; 0 if that is not known. */
static size_t data_bytes(void)
{
	autofree char *status = file_read("/proc/self/status");
	const char *line = status ? strstr(status, "\nVmData:") : NULL;

	return line ? strtoull(line + strlen("\nVmData:"), NULL, 10) << 10 : 0;
}

void allowance_give_up(void)
{
	if (!way_out)
		errx(EXIT_FAILURE, "out of memory");
	longjmp(*way_out, 1);
}

static bool attempt(void (*work)(void *context), void *context)
{
	jmp_buf here;

	way_out = &here;
	if (setjmp(here) != 0) {
		way_out = NULL;
		return false;
	}
	work(context);
	way_out = NULL;
	return true;
}

bool allowance_run(size_t *spent, void (*work)(void *context), void *context)
{
	const size_t before = data_bytes();
	struct rlimit usual;

	if (spent_by_all > ALLOWANCE_BYTES - LEAST_ROOM)
		return false;
	getrlimit(RLIMIT_DATA, &usual);

	const rlim_t cap = before ? before + ALLOWANCE_BYTES - spent_by_all : RLIM_INFINITY;

	setrlimit(RLIMIT_DATA, &(struct rlimit){ MIN(cap, usual.rlim_cur), usual.rlim_max });

	const bool done = attempt(work, context);

	setrlimit(RLIMIT_DATA, &usual);

	const size_t after = data_bytes(), kept = before && after > before ? after - before : 0;

	*spent += kept;
	spent_by_all += kept;
	return done;
}

void allowance_refund(size_t *spent)
{
	spent_by_all -= *spent;
	*spent = 0;
}
