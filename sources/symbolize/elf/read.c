#include "sources/symbolize/elf/read.h"

#include "sources/symbolize/elf/extents.h"
#include "sources/symbolize/elf/go.h"
#include "sources/symbolize/elf/jumps.h"
#include "sources/symbolize/elf/minidebug.h"
#include "sources/symbolize/elf/plt.h"
#include "sources/symbolize/elf/symbol_table.h"

static size_t read_minidebug(const struct elf_tables *tables, const struct layout *code)
{
	CLEANUP(elf_file_close) struct elf_file inner = {};

	if (!minidebug_open(code, &inner))
		return 0;
	autolayout struct layout layout = layout_read(&inner);

	return symbol_table_read(tables, &layout, SHT_SYMTAB);
}

static uint64_t global_count(const struct layout *layout, uint32_t type)
{
	const struct section *section = layout_typed(layout, type);
	const GElf_Shdr *header = section ? &section->header : NULL;
	const uint64_t count =
		header && header->sh_entsize ? header->sh_size / header->sh_entsize : 0;

	return count ? count - MIN(count, header->sh_info) : 0;
}

/* The best source first, since each adds only what those before it lack. Returns the origin. */
static const char *read_names(const struct elf_tables *tables, const struct elf_request *request,
			      bool *complete)
{
	const bool debug = request->debug && symbol_table_read(tables, request->debug, SHT_SYMTAB);
	const bool own = symbol_table_read(tables, request->code, SHT_SYMTAB);
	/* A .symtab has all that .dynsym has, unless it was thinned out. */
	const bool repeats = own && global_count(request->code, SHT_SYMTAB) >=
					    global_count(request->code, SHT_DYNSYM);
	const bool exported = !repeats && symbol_table_read(tables, request->code, SHT_DYNSYM);

	*complete = true;
	if (debug || own)
		return debug ? ORIGIN_DEBUG_FILE : "symtab";
	if (go_find(request->code, go_read_names, tables->functions))
		return "Go table";
	if (read_minidebug(tables, request->code))
		return "MiniDebugInfo";
	*complete = false;
	return exported ? "dynsym" : "stripped";
}

static void read_extents(struct symtab *table, const struct layout *code)
{
	const struct section *section = layout_named(code, ".eh_frame");
	autowindow struct window frames = layout_window(code, section);

	/* An object file's addresses are not yet filled in. */
	if (section && !code->swapped && code->header.e_type != ET_REL)
		extents_read(table, &frames, section->header.sh_addr, code->wide);
}

static void read_segments(struct symbols *symbols, const struct layout *code)
{
	array_each(load, &code->segments)
		if (load->p_type == PT_LOAD)
			array_push(
				&symbols->info.segments,
				(struct segment){ load->p_offset, load->p_vaddr, load->p_filesz });
}

struct symbols *elf_read_symbols(const struct elf_request *request, bool *complete)
{
	const struct elf_tables tables = {
		.functions = symtab_create(),
		.variables = request->with_variables ? symtab_create() : NULL,
		.ifuncs = symtab_create(),
		.unread = request->leave_names ? symbol_table_main(request->code) : NULL,
	};
	struct symbols *symbols = symbols_create(read_names(&tables, request, complete));

	symtab_finish(tables.ifuncs);
	symtab_checkpoint(tables.functions);
	plt_read(tables.functions, request->code, tables.ifuncs);
	symtab_release(tables.ifuncs);
	read_extents(tables.functions, request->code);
	symtab_finish(tables.functions);
	if (request->follow_jumps)
		jumps_follow(tables.functions, request->code);
	if (tables.variables)
		symtab_finish(tables.variables);
	symbols->functions = tables.functions;
	symbols->variables = tables.variables;
	symbols->info.build_id = request->code->build_id;
	read_segments(symbols, request->code);
	return symbols;
}
