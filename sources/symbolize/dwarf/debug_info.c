#include "sources/symbolize/dwarf/debug_info.h"

#include "core/base/idmap.h"
#include "core/base/text.h"
#include "sources/symbolize/dwarf/dwarf_file.h"
#include "sources/symbolize/dwarf/memory_limit.h"

#include <dwarf.h>
#include <errno.h>

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

struct debug_info {
	struct dwarf_file main, supplement;
	struct stat status;
	ARRAY(struct unit_range) ranges; /* by address */
	struct idmap loaded_units;
	size_t spent;
	bool exhausted;
};

static const char *const sections[] = {
	"info",	       "abbrev", "line",   "line_str", "str",
	"str_offsets", "addr",	 "ranges", "rnglists", NULL,
};

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct unit_range *)a)->start,
		       ((const struct unit_range *)b)->start);
}

bool debug_info_is_kept(const struct debug_info *info, uint64_t start)
{
	return start >= info->main.code_start;
}

/* From the units themselves: clang writes no .debug_aranges, and a mixed file only a part. */
static void index_units(void *context)
{
	struct debug_info *info = context;
	/* Units that share one list of ranges could make the index grow with the file's square. */
	const size_t limit = info->main.file.size;
	Dwarf_Addr base, start, end;
	Dwarf_Die unit;
	size_t seen = 0;

	for (Dwarf_CU *at = NULL;
	     dwarf_get_units(info->main.dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
		/* A unit of an unknown version or type comes with its entry cleared. */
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
	dwarf_new_oom_handler(info->main.dwarf, allowance_give_up);
	if (info->supplement.dwarf) {
		dwarf_new_oom_handler(info->supplement.dwarf, allowance_give_up);
		dwarf_setalt(info->main.dwarf, info->supplement.dwarf);
	}
	debug_info_work(info, index_units, info);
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
	allowance_refund(&info->spent);
	free(info);
}

/* What it has spent stays on its account: libdw loses track of memory when it gives up. */
bool debug_info_work(struct debug_info *info, void (*work)(void *context), void *context)
{
	info->exhausted = info->exhausted || !allowance_run(&info->spent, work, context);
	if (info->exhausted)
		unload(info);
	return !info->exhausted;
}

const char *debug_info_trouble(const struct debug_info *info)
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
		allowance_give_up();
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
	       debug_info_work(info, load_lines, unit);
}

bool unit_find_line(Dwarf_Die *unit, uint64_t address, struct source_place *place)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int number;

	/* Line 0 is the compiler's way to say that the code belongs to no line. */
	if (!row || dwarf_lineno(row, &number) != 0 || number <= 0)
		return false;
	*place = (struct source_place){ dwarf_linesrc(row, NULL, NULL), number };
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
