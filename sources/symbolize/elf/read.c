#include "sources/symbolize/elf/read.h"

#include "sources/symbolize/elf/extents.h"
#include "sources/symbolize/elf/go.h"
#include "sources/symbolize/elf/symbol_table.h"

#include <lzma.h>

enum {
	MINIDEBUG_LIMIT = 256 << 20
};

/* MiniDebugInfo: an xz-compressed ELF file in .gnu_debugdata, with the stripped symbols. */
static bool minidebug_open(const struct elf_layout *layout, struct elf_file *inner)
{
	autowindow struct file_window packed =
		layout_window(layout, layout_section_by_name(layout, ".gnu_debugdata"));
	lzma_stream stream = LZMA_STREAM_INIT;
	ARRAY(uint8_t) bytes = {};

	if (!packed.size)
		return false;

	lzma_ret state = lzma_stream_decoder(&stream, MINIDEBUG_LIMIT, 0);

	while (state == LZMA_OK && bytes.count < MINIDEBUG_LIMIT) {
		if (!stream.avail_in) {
			const struct cursor input =
				window_at(&packed, stream.total_in, WINDOW_LIMIT);

			stream.next_in = input.at;
			stream.avail_in = input.left;
		}
		stream.next_out = array_extend(&bytes, WINDOW_LIMIT);
		stream.avail_out = WINDOW_LIMIT;
		state = lzma_code(&stream, LZMA_RUN);
		bytes.count = stream.total_out;
	}
	lzma_end(&stream);
	if (state != LZMA_STREAM_END)
		array_free(&bytes);
	return elf_file_from_memory(inner, bytes.items, bytes.count);
}

static size_t read_minidebug(const struct elf_tables *tables, const struct elf_layout *code)
{
	CLEANUP(elf_file_close) struct elf_file inner = {};

	if (!minidebug_open(code, &inner))
		return 0;
	autolayout struct elf_layout layout = layout_read(&inner);

	return symbol_table_read(tables, &layout, SHT_SYMTAB);
}

static uint64_t global_count(const struct elf_layout *layout, uint32_t type)
{
	const struct elf_section *section = layout_section_by_type(layout, type);
	const GElf_Shdr *header = section ? &section->header : NULL;
	const uint64_t count =
		header && header->sh_entsize ? header->sh_size / header->sh_entsize : 0;

	return count ? count - MIN(count, header->sh_info) : 0;
}

/* `ld -x` leaves a .symtab with no static functions, and no names of source files. */
static bool has_static_symbols(const struct elf_layout *layout)
{
	enum {
		SEARCH_LIMIT = 1024 /* local symbols come first */
	};
	autowindow struct file_window table =
		layout_window(layout, layout_section_by_type(layout, SHT_SYMTAB));
	GElf_Sym symbol;

	for (uint64_t i = 1; i < SEARCH_LIMIT && layout_symbol(layout, &table, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE ||
		    (symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC) &&
		     GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT))
			return true;
	return false;
}

static bool read_dwarf(const struct elf_tables *tables, const struct elf_request *request)
{
	const struct elf_layout *layout =
		layout_has_entries(request->code) ? request->code : request->debug;

	return request->read_dwarf && layout && layout_has_entries(layout) &&
	       !has_static_symbols(request->code) &&
	       !(request->debug && has_static_symbols(request->debug)) &&
	       request->read_dwarf(request->context, layout->file, tables->functions);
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
		return read_dwarf(tables, request) ? ORIGIN_DWARF
		       : debug			   ? ORIGIN_DEBUG_FILE
						   : "symtab";
	if (go_find(request->code, go_read_names, tables->functions))
		return "Go table";
	if (read_minidebug(tables, request->code))
		return "MiniDebugInfo";
	if (read_dwarf(tables, request))
		return ORIGIN_DWARF;
	*complete = false;
	return exported ? "dynsym" : "stripped";
}

static void read_extents(struct symtab *table, const struct elf_layout *code)
{
	const struct elf_section *section = layout_section_by_name(code, ".eh_frame");
	autowindow struct file_window frames = layout_window(code, section);

	/* An object file's addresses are not yet filled in. */
	if (section && !code->swapped && code->header.e_type != ET_REL)
		extents_read(table, &frames, section->header.sh_addr, code->wide);
}

static void read_segments(struct symbols *symbols, const struct elf_layout *code)
{
	array_each(load, &code->segments)
		if (load->p_type == PT_LOAD)
			array_push(
				&symbols->info.segments,
				(struct segment){ load->p_offset, load->p_vaddr, load->p_filesz });
	/* An offset in another member of its archive must not be taken for one of its addresses. */
	if (code->file->start)
		array_push(&symbols->info.segments,
			   (struct segment){ 0, INT64_MAX + UINT64_C(1), INT64_MAX });
}

enum {
	EXPORT_LIMIT = 256,
	STUB_SIZE_LIMIT = 48, /* enough to shuffle arguments, but not to do any work */
};

struct tail_call {
	struct symbol from, to;
};

/* Where the function's last instruction jumps to; or 0. */
static uint64_t jump_target(const struct elf_layout *layout, const struct symbol *function)
{
	const int machine = layout->header.e_machine;
	const bool x86 = machine == EM_X86_64 || machine == EM_386;
	const size_t size = x86 ? 5 : 4;

	if (function->end - function->start > STUB_SIZE_LIMIT ||
	    function->end - function->start < size)
		return 0;

	autowindow struct file_window window = layout_window_at(layout, function->end - size);
	struct cursor code = window_at(&window, 0, size);

	if (x86)
		return cursor_u8(&code) == 0xe9 ? function->end + (int32_t)cursor_u32(&code) : 0;

	const uint32_t instruction = cursor_u32(&code);

	return machine == EM_AARCH64 && instruction >> 26 == 5
		       ? function->end - size + (int32_t)(instruction << 6) / 16
		       : 0;
}

/*
 * The vDSO is stripped, and most of its time is in helpers that its exports only jump to. This
 * gives them the exports' names. The table must be finished, and not yet shared.
 */
static void follow_jumps(struct symtab *table, const struct elf_layout *layout)
{
	autowindow struct file_window exports =
		layout_window(layout, layout_section_by_type(layout, SHT_DYNSYM));
	ARRAY(struct tail_call) jumps = {};
	GElf_Sym symbol;

	for (uint64_t i = 1; i < EXPORT_LIMIT && layout_symbol(layout, &exports, i, &symbol); i++) {
		struct tail_call jump;

		if (!symtab_find(table, symbol.st_value, 0, &jump.from) || !jump.from.name)
			continue;

		const uint64_t target = jump_target(layout, &jump.from);

		if (symtab_find(table, target, 0, &jump.to) && !jump.to.name &&
		    jump.to.start == target)
			array_push(&jumps, jump);
	}
	array_each(jump, &jumps) {
		bool skip = false;

		/* Skips a helper that two exports share, and aliases of an earlier export. */
		array_each(other, &jumps)
			skip |= other->to.start == jump->to.start &&
				(other < jump || other->from.start != jump->from.start);
		if (!skip)
			symtab_add(table, &(struct new_symbol){
						  jump->to.start, jump->to.end - jump->to.start,
						  jump->from.name, .binding = BINDING_LOCAL });
	}
	array_free(&jumps);
	symtab_finish(table);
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
		follow_jumps(tables.functions, request->code);
	if (tables.variables)
		symtab_finish(tables.variables);
	symbols->functions = tables.functions;
	symbols->variables = tables.variables;
	symbols->info.build_id = request->code->build_id;
	read_segments(symbols, request->code);
	return symbols;
}
