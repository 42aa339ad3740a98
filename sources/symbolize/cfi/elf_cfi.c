#include "sources/symbolize/cfi/elf_cfi.h"

#include "core/base/sort.h"
#include "core/base/text.h"
#include "sources/symbolize/cfi/cfi_section.h"
#include "sources/symbolize/cfi/code_analyzer.h"
#include "sources/symbolize/cfi/go_frames.h"
#include "sources/symbolize/cfi/signal_stubs.h"
#include "sources/symbolize/elf/compression.h"
#include "sources/symbolize/elf/go.h"

enum {
	PLT_RANGE_LIMIT = 16,
	FUNCTION_ALIGNMENT = 16,
	/* Of the code that no table covers. */
	GAP_LIMIT = 16384,
	GAP_BYTES_LIMIT = 8 << 20,
};

struct code_range {
	uint64_t start, end;
};

struct elf_cfi {
	struct cfi_table table;
	enum user_abi abi;
	struct cfi_section eh_frame, debug_frame;
	struct go_frames go;
	struct signal_stubs signal_stubs;
	struct inferred_frames inferred;
	uint64_t first_gap; /* the address of their offset 0 */
	ARRAY(struct segment) segments;
	ARRAY(struct code_range) plts;
};

struct gap_reader {
	struct elf_cfi *cfi;
	const struct elf_layout *layout;
	ARRAY(struct code_range) covered;
	struct code_ops ops;
	size_t count, bytes;
};

static bool in_range(struct code_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static void build_plt_row(const struct abi_registers *abi, struct cfi_row_builder *row)
{
	row->kind = abi->link ? FRAME_PLAIN : FRAME_PLT;
	if (!abi->link)
		return;
	cfi_add_cfa(row, abi->stack_pointer, 0);
	cfi_add_return_register(row, abi->link);
}

static bool read_fde_row(const struct cfi_section *section, enum user_abi abi, uint64_t address,
			 struct cfi_row_builder *row)
{
	struct fde fde;

	return cfi_section_find(section, address, &fde) && fde_read_row(&fde, abi, address, row);
}

static bool read_table_row(const struct elf_cfi *cfi, uint64_t address, struct cfi_row_builder *row)
{
	/* This overrides .eh_frame, where linkers describe one PLT layout and emit another. */
	array_each(plt, &cfi->plts) {
		if (in_range(*plt, address)) {
			build_plt_row(abi_registers(cfi->abi), row);
			return true;
		}
	}
	return go_frames_row(&cfi->go, cfi->abi, address, row) ||
	       read_fde_row(&cfi->eh_frame, cfi->abi, address, row) ||
	       read_fde_row(&cfi->debug_frame, cfi->abi, address, row);
}

/*
 * Return addresses are looked up a byte early. If that byte is the padding before a function, no
 * call pushed the address: the kernel did for a signal handler, or makecontext for a coroutine.
 */
static void read_stub_row(const struct elf_cfi *cfi, uint64_t address, struct cfi_row_builder *row)
{
	struct fde fde;

	if (cfi_section_find(&cfi->eh_frame, address, &fde) ||
	    !cfi_section_find(&cfi->eh_frame, address + 1, &fde))
		return;
	if (fde.cie->signal)
		fde_read_row(&fde, cfi->abi, address + 1, row);
	else
		row->kind = FRAME_ENTRY_STUB;
}

static bool find_address(const struct elf_cfi *cfi, uint64_t offset, uint64_t *address)
{
	array_each(segment, &cfi->segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

static void read_row(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *row)
{
	struct elf_cfi *cfi = CONTAINER_OF(table, struct elf_cfi, table);
	uint64_t address;

	if (find_address(cfi, offset, &address) &&
	    !signal_stubs_row(&cfi->signal_stubs, cfi->abi, address, row) &&
	    !read_table_row(cfi, address, row) &&
	    !inferred_frames_row(&cfi->inferred, cfi->abi, address - cfi->first_gap, row))
		read_stub_row(cfi, address, row);
}

static void destroy(struct cfi_table *table)
{
	struct elf_cfi *cfi = CONTAINER_OF(table, struct elf_cfi, table);

	cfi_section_deinit(&cfi->eh_frame);
	cfi_section_deinit(&cfi->debug_frame);
	array_free(&cfi->go.spans);
	array_free(&cfi->signal_stubs.list);
	array_free(&cfi->inferred.spans);
	array_free(&cfi->segments);
	array_free(&cfi->plts);
	free(cfi);
}

static void read_ranges(struct elf_cfi *cfi, const struct elf_layout *layout)
{
	array_each(load, &layout->segments)
		if (load->p_type == PT_LOAD && load->p_flags & PF_X)
			array_push(&cfi->segments, (struct segment){ load->p_offset, load->p_vaddr,
								     load->p_filesz });
	array_each(section, &layout->sections) {
		const uint64_t start = section->header.sh_addr;

		if (cfi->plts.count == PLT_RANGE_LIMIT)
			break;
		if (text_after(section->name, ".plt") || text_equal(section->name, ".iplt"))
			array_push(&cfi->plts,
				   (struct code_range){ start, start + section->header.sh_size });
		/* These have no CFI, and are sampled mostly in a page fault on their first byte. */
		if (text_equal(section->name, ".init") || text_equal(section->name, ".fini"))
			array_push(&cfi->plts, (struct code_range){ start, start + 1 });
	}
}

static void read_section(struct cfi_section *table, const struct elf_layout *layout,
			 const char *name)
{
	const struct elf_section *section = layout_section_by_name(layout, name);

	if (!section || table->fdes.count)
		return;
	cfi_section_deinit(table);
	table->bytes = dwarf_copy_section(layout, section, CFI_SECTION_LIMIT, &table->size);
	table->address = section->header.sh_addr;
	table->wide = layout->wide;
	table->is_eh_frame = text_equal(name, ".eh_frame");
	cfi_section_index(table);
}

static void read_debug_frame(struct elf_cfi *cfi, const struct elf_file *debug)
{
	autolayout struct elf_layout layout = layout_read(debug);

	read_section(&cfi->debug_frame, &layout, ".debug_frame");
	read_section(&cfi->debug_frame, &layout, ".zdebug_frame");
}

static void list_covered(struct gap_reader *reader)
{
	const struct elf_cfi *cfi = reader->cfi;

	array_each(fde, &cfi->eh_frame.fdes)
		array_push(&reader->covered,
			   (struct code_range){ fde->start, fde->start + fde->size });
	array_each(fde, &cfi->debug_frame.fdes)
		array_push(&reader->covered,
			   (struct code_range){ fde->start, fde->start + fde->size });
	for (size_t next = 0; next < cfi->go.spans.count;) {
		struct code_range *range = array_extend(&reader->covered, 1);

		next = go_frames_next_run(&cfi->go, next, &range->start, &range->end);
	}
	if (reader->covered.count > cfi->eh_frame.fdes.count)
		array_sort_by_key(&reader->covered);
}

static void read_gap(struct gap_reader *reader, const GElf_Shdr *section, uint64_t start,
		     uint64_t end)
{
	struct elf_cfi *cfi = reader->cfi;
	const bool padding = end - start < FUNCTION_ALIGNMENT && end % FUNCTION_ALIGNMENT == 0;
	const size_t size = MIN(end - start, GAP_BYTES_LIMIT - reader->bytes);

	if (!reader->count)
		cfi->first_gap = start;
	if (start >= end || padding || !size || reader->count == GAP_LIMIT ||
	    end - cfi->first_gap > INT32_MAX)
		return;

	autofree uint8_t *bytes = mem_resize(NULL, size, 1);
	const uint64_t position = section->sh_offset + (start - section->sh_addr);
	const struct cursor code =
		cursor_over(bytes, elf_file_read(reader->layout->file, position, bytes, size));

	reader->count++;
	reader->bytes += size;
	signal_stubs_find(&cfi->signal_stubs, cfi->abi, start, code);
	code_analyzer_add(&reader->ops, cfi->abi, start - cfi->first_gap, code);
}

static void analyze_gaps(struct elf_cfi *cfi, const struct elf_layout *layout, uint64_t entry)
{
	struct gap_reader reader = { cfi, .layout = layout };
	uint64_t at = 0;
	size_t next = 0;

	list_covered(&reader);
	/* One pass over sections and ranges together, so an out-of-order section is skipped. */
	array_each(section, &layout->sections) {
		const GElf_Shdr *header = &section->header;
		const uint64_t end = header->sh_addr + header->sh_size;

		if (header->sh_type != SHT_PROGBITS || !(header->sh_flags & SHF_EXECINSTR) ||
		    text_after(section->name, ".plt"))
			continue;
		at = MAX(at, header->sh_addr);
		for (; next < reader.covered.count && reader.covered.items[next].start < end;
		     next++) {
			read_gap(&reader, header, at, reader.covered.items[next].start);
			at = MAX(at, reader.covered.items[next].end);
		}
		read_gap(&reader, header, at, end);
		at = MAX(at, end);
	}
	array_free(&reader.covered);
	code_analyzer_run(&reader.ops, entry - cfi->first_gap, &cfi->inferred);
}

struct cfi_table *elf_cfi_open(const struct elf_file *code, const struct elf_file *debug,
			       bool is_vdso)
{
	struct elf_cfi *cfi = NEW(struct elf_cfi);

	cfi->table = (struct cfi_table){ .read = read_row, .destroy = destroy };

	autolayout struct elf_layout layout = layout_read(code);

	cfi->abi = abi_of_elf(&layout.header);
	if (cfi->abi == ABI_NONE) {
		destroy(&cfi->table);
		return NULL;
	}
	read_ranges(cfi, &layout);
	read_section(&cfi->eh_frame, &layout, ".eh_frame");
	if (!go_find(&layout, go_frames_read, &cfi->go))
		read_debug_frame(cfi, debug);
	analyze_gaps(cfi, &layout, is_vdso ? 0 : layout.header.e_entry);
	return &cfi->table;
}
