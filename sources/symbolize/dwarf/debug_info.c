#include "sources/symbolize/dwarf/debug_info.h"

#include "core/base/idmap.h"
#include "core/base/text.h"
#include "sources/procfs/files.h"
#include "sources/symbolize/dwarf/dwarf_file.h"

#include <dwarf.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/resource.h>

/*
 * libdw takes a hundred bytes for each byte of a line table, which compresses a thousandfold, and
 * has no limit of its own. So RLIMIT_DATA is lowered while it runs. This limit is for all DSOs
 * together, beyond their sections.
 */
#define MEMORY_LIMIT (UINT64_C(2) << 30)

enum {
	/* The limit applies to all threads, so ordinary DWARF must leave the others this much. */
	MIN_HEADROOM = 256 << 20
};

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

struct debug_info {
	struct dwarf_file main, supplement;
	struct stat status;
	ARRAY(struct unit_range) ranges; /* by address */
	struct idmap loaded_units;
	size_t used; /* by libdw, out of MEMORY_LIMIT */
	bool exhausted;
};

static const char *const sections[] = {
	"info",	       "abbrev", "line",   "line_str", "str",
	"str_offsets", "addr",	 "ranges", "rnglists", NULL,
};

static _Atomic(size_t) used_by_all;
static _Thread_local jmp_buf *oom_jump;

/* The usage that RLIMIT_DATA limits; 0 if unknown. */
static size_t data_bytes(void)
{
	autofree char *status = file_read("/proc/self/status");
	const char *line = status ? strstr(status, "\nVmData:") : NULL;

	return line ? strtoull(line + strlen("\nVmData:"), NULL, 10) << 10 : 0;
}

/* Abandons the work in progress. */
static __attribute__((noreturn)) void out_of_memory(void)
{
	if (!oom_jump)
		errx(EXIT_FAILURE, "out of memory");
	longjmp(*oom_jump, 1);
}

static bool run_catching_oom(void (*work)(void *context), void *context)
{
	jmp_buf here;

	oom_jump = &here;
	if (setjmp(here) != 0) {
		oom_jump = NULL;
		return false;
	}
	work(context);
	oom_jump = NULL;
	return true;
}

/* The first thread to come lowers the limit, and the last to leave restores it. */
static void set_limited(bool limited, rlim_t cap)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct rlimit saved;
	static unsigned threads;

	pthread_mutex_lock(&lock);
	if (limited && !threads++) {
		getrlimit(RLIMIT_DATA, &saved);
		setrlimit(RLIMIT_DATA,
			  &(struct rlimit){ MIN(cap, saved.rlim_cur), saved.rlim_max });
	} else if (!limited && !--threads) {
		setrlimit(RLIMIT_DATA, &saved);
	}
	pthread_mutex_unlock(&lock);
}

/* Adds the memory that the work retains to *used. False if it hit the limit, perhaps half done. */
static bool run_limited(size_t *used, void (*work)(void *context), void *context)
{
	const size_t before = data_bytes(), taken = used_by_all;

	if (taken > MEMORY_LIMIT - MIN_HEADROOM)
		return false;
	set_limited(true, before ? before + MEMORY_LIMIT - taken : RLIM_INFINITY);

	const bool done = run_catching_oom(work, context);

	set_limited(false, 0);

	const size_t after = data_bytes(), retained = before && after > before ? after - before : 0;

	*used += retained;
	used_by_all += retained;
	return done;
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct unit_range *)a)->start,
		       ((const struct unit_range *)b)->start);
}

bool debug_info_is_kept(const struct debug_info *info, uint64_t start)
{
	return start >= info->main.code_start;
}

/* Reads the units' own ranges: clang emits no .debug_aranges, so in a mixed file it is partial. */
static void index_units(void *context)
{
	struct debug_info *info = context;
	/* Units that share one range list could make the index quadratic in the file's size. */
	const size_t limit = info->main.file.size;
	Dwarf_Addr base, start, end;
	Dwarf_Die unit;
	size_t seen = 0;

	for (Dwarf_CU *at = NULL;
	     dwarf_get_units(info->main.dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
		/* A unit of an unknown version or type comes with its DIE cleared. */
		for (ptrdiff_t next = 0;
		     unit.addr && seen++ < limit &&
		     (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
			if (debug_info_is_kept(info, start) && start < end)
				array_push(
					&info->ranges,
					(struct unit_range){ start, end, dwarf_dieoffset(&unit) });
	}
	array_sort(&info->ranges, compare_ranges);
	array_trim(&info->ranges);
}

struct debug_info *debug_info_open(struct elf_file file, struct elf_file supplement,
				   struct error *error)
{
	struct debug_info *info = NEW(struct debug_info);

	info->main.file = file;
	info->supplement.file = supplement;
	if (file.elf) {
		fstat(file.fd, &info->status);
		if (supplement.elf)
			dwarf_file_read(&info->supplement, sections);
		dwarf_file_read(&info->main, sections);
	}
	if (!info->main.dwarf) {
		if (info->main.too_large)
			error_set(error, "no source lines: its DWARF is larger than %u MiB",
				  (unsigned)(DWARF_SIZE_LIMIT >> 20));
		else
			error_set(error,
				  "no source lines: build with -g, or install the debug package");
		debug_info_close(info);
		return NULL;
	}
	dwarf_new_oom_handler(info->main.dwarf, out_of_memory);
	if (info->supplement.dwarf) {
		dwarf_new_oom_handler(info->supplement.dwarf, out_of_memory);
		dwarf_setalt(info->main.dwarf, info->supplement.dwarf);
	}
	debug_info_run(info, index_units, info);
	return info;
}

static void unload(struct debug_info *info)
{
	dwarf_file_close(&info->main);
	dwarf_file_close(&info->supplement);
	array_free(&info->ranges);
	idmap_deinit(&info->loaded_units);
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	unload(info);
	used_by_all -= info->used;
	free(info);
}

/* After a failure its memory still counts against the limit: libdw leaks when it is abandoned. */
bool debug_info_run(struct debug_info *info, void (*work)(void *context), void *context)
{
	info->exhausted = info->exhausted || !run_limited(&info->used, work, context);
	if (info->exhausted)
		unload(info);
	return !info->exhausted;
}

const char *debug_info_error(const struct debug_info *info)
{
	return info->exhausted ? "the memory that ptop allows for DWARF is used up" : NULL;
}

const struct stat *debug_info_status(const struct debug_info *info)
{
	return &info->status;
}

static void load_lines(void *unit)
{
	Dwarf_Lines *lines;
	size_t count;

	errno = 0;
	if (dwarf_getsrclines(unit, &lines, &count) != 0 && errno == ENOMEM)
		out_of_memory();
}

bool debug_info_find_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
	const struct unit_range *ranges = info->ranges.items;
	size_t low = 0, high = info->ranges.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address >= ranges[low - 1].end ||
	    !dwarf_offdie(info->main.dwarf, ranges[low - 1].unit, unit))
		return false;
	return idmap_put(&info->loaded_units, ranges[low - 1].unit)->number++ ||
	       debug_info_run(info, load_lines, unit);
}

bool unit_find_line(Dwarf_Die *unit, uint64_t address, struct source_line *place)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int number;

	/* Line 0 means that the code belongs to no line. */
	if (!row || dwarf_lineno(row, &number) != 0 || number <= 0)
		return false;
	*place = (struct source_line){ dwarf_linesrc(row, NULL, NULL), number };
	return place->file;
}

char *unit_file_path(Dwarf_Die *unit, const char *file)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	if (*file == '/' || !directory || *directory != '/')
		return mem_strdup(file);
	return mem_printf("%s/%s", directory, text_after(file, "./") ?: file);
}
