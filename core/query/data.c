#include "core/query/data.h"

#include "core/symbols/names.h"

#include <inttypes.h>

enum {
	CACHE_LINE = 64
};

static const struct dso *dso_of(const struct interval *interval, const struct detail *detail)
{
	return detail->dso == NO_INDEX ? NULL : interval->dsos.items[detail->dso];
}

/* The variable at the detail's address, and the offset into it. */
static bool find_variable(const struct interval *interval, const struct detail *detail,
			  struct symbol *variable, uint64_t *offset)
{
	const struct symbols *symbols =
		detail->in_image ? dso_of(interval, detail)->main.symbols : NULL;

	if (!symbols)
		return false;
	const uint64_t address = symbols_base(symbols) + detail->image_offset;

	if (!symtab_find(symbols->variables, address, 0, variable) || !variable->name)
		return false;
	*offset = address - variable->start;
	return true;
}

/* Whose memory it is: a file's, wherever that was mapped, or else one process's. */
static uint64_t memory_id(const struct interval *interval, const struct detail *detail)
{
	const struct dso *dso = dso_of(interval, detail);

	if (detail->pid != NO_ID || !dso)
		return hash_mix(detail->level, detail->pid);
	return hash_mix(hash_mix(hash_mix(dso->id.major, dso->id.minor), dso->id.inode),
			dso->id.inode ? dso->id.generation : dso->serial);
}

static char *name_of(const struct symbol *variable, bool demangle)
{
	return demangle ? name_demangle(variable->name) : mem_strdup(variable->name);
}

static char *place_text(const struct interval *interval, const struct detail *detail,
			uint64_t offset)
{
	const struct dso *dso = dso_of(interval, detail);

	if (detail->pid == NO_ID && dso)
		return mem_printf("%s+0x%" PRIx64, dso->name, offset);
	return mem_printf("[%s:%d]+0x%" PRIx64, detail->level == '.' ? "anon" : "unmapped",
			  detail->pid, offset);
}

uint64_t data_variable_id(const struct interval *interval, const struct detail *detail)
{
	struct symbol variable;
	uint64_t offset;

	if (!detail || !detail->level)
		return 0;
	if (find_variable(interval, detail, &variable, &offset))
		return hash_mix(dso_of(interval, detail)->serial, variable.start);
	return hash_mix(memory_id(interval, detail), detail->offset);
}

char *data_variable_text(const struct interval *interval, const struct detail *detail,
			 bool demangle)
{
	struct symbol variable;
	uint64_t offset;

	if (!detail || !detail->level)
		return NULL;
	if (find_variable(interval, detail, &variable, &offset))
		return name_of(&variable, demangle);
	return place_text(interval, detail, detail->offset);
}

uint64_t data_line_id(const struct interval *interval, const struct detail *detail)
{
	if (!detail || !detail->level)
		return 0;
	return hash_mix(memory_id(interval, detail), detail->offset / CACHE_LINE);
}

char *data_line_text(const struct interval *interval, const struct detail *detail, bool demangle)
{
	if (!detail || !detail->level)
		return NULL;

	const uint64_t into_line = detail->offset % CACHE_LINE;
	struct symbol variable;
	uint64_t offset;

	if (!find_variable(interval, detail, &variable, &offset))
		return place_text(interval, detail, detail->offset - into_line);

	autofree char *name = name_of(&variable, demangle);

	/* A variable that starts inside the line is named from its own start. */
	return mem_printf("%s+0x%" PRIx64, name, offset - MIN(offset, into_line));
}
