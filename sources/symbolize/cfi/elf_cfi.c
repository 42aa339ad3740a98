#include "sources/symbolize/cfi/elf_cfi.h"

#include "core/base/text.h"
#include "sources/symbolize/cfi/cfi_section.h"
#include "sources/symbolize/cfi/go_frames.h"
#include "sources/symbolize/cfi/x86_analyzer.h"
#include "sources/symbolize/elf/compression.h"
#include "sources/symbolize/elf/go.h"

enum {
	ENTRY_CODE_SIZE = 128, /* _start, in a libc or loader that has no CFI for it */
	PLT_RANGE_LIMIT = 16,
};

struct code_range {
	uint64_t start, end;
};

struct elf_cfi {
	struct cfi_table table;
	enum user_abi abi;
	struct cfi_section eh_frame, debug_frame;
	struct go_frames go;
	struct x86_analyzer analyzer;
	ARRAY(struct segment) segments;
	ARRAY(struct code_range) plts;
	struct code_range entry, sigreturn;
};

static bool in_range(struct code_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static void build_arm64_sigreturn_row(struct cfi_row_builder *row)
{
	enum {
		SAVED_REGISTERS = 312, /* offsetof(struct rt_sigframe, uc.uc_mcontext.regs) */
		SAVED_PC = 32,
	};

	row->kind = FRAME_SIGNAL;
	cfi_add_cfa(row, abi_registers(ABI_ARM64)->stack_pointer, SAVED_REGISTERS);
	for (int i = 0; i <= SAVED_PC; i++)
		cfi_add_op(row, CFI_RESTORE, i == SAVED_PC ? RETURN_ADDRESS : i, i * 8);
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

static void build_row(struct elf_cfi *cfi, uint64_t address, struct cfi_row_builder *row)
{
	if (in_range(cfi->sigreturn, address)) {
		build_arm64_sigreturn_row(row);
		return;
	}
	/* This overrides .eh_frame, where linkers describe one PLT layout and emit another. */
	array_each(plt, &cfi->plts) {
		if (in_range(*plt, address)) {
			build_plt_row(abi_registers(cfi->abi), row);
			return;
		}
	}
	if (!go_frames_row(&cfi->go, cfi->abi, address, row) &&
	    !read_fde_row(&cfi->eh_frame, cfi->abi, address, row) &&
	    !read_fde_row(&cfi->debug_frame, cfi->abi, address, row) &&
	    in_range(cfi->entry, address))
		row->kind = FRAME_OUTERMOST;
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

	if (!find_address(cfi, offset, &address))
		return;
	build_row(cfi, address, row);
	if (row->kind != FRAME_NO_CFI)
		return;
	/* Return addresses are looked up a byte early, which some signal trampolines' CFI omits. */
	build_row(cfi, address + 1, row);
	if (row->kind != FRAME_SIGNAL)
		*row = (struct cfi_row_builder){ .kind = FRAME_NO_CFI };
}

static void infer_row(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *row)
{
	struct elf_cfi *cfi = CONTAINER_OF(table, struct elf_cfi, table);
	uint64_t address;

	if (find_address(cfi, offset, &address))
		x86_analyzer_infer_row(&cfi->analyzer, cfi->abi, address, row);
}

static void destroy(struct cfi_table *table)
{
	struct elf_cfi *cfi = CONTAINER_OF(table, struct elf_cfi, table);

	cfi_section_deinit(&cfi->eh_frame);
	cfi_section_deinit(&cfi->debug_frame);
	array_free(&cfi->go.spans);
	x86_analyzer_deinit(&cfi->analyzer);
	array_free(&cfi->segments);
	array_free(&cfi->plts);
	free(cfi);
}

static enum user_abi abi_of(const GElf_Ehdr *header)
{
	if (header->e_ident[EI_DATA] != ELFDATA2LSB)
		return ABI_NONE;
	switch (header->e_machine) {
	case EM_X86_64:
		return ABI_X86_64;
	case EM_386:
		return ABI_X86_32;
	case EM_AARCH64:
		return ABI_ARM64;
	default:
		return ABI_NONE;
	}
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

/* The arm64 vDSO has no CFI for its sigreturn trampoline. */
static void find_arm64_sigreturn(struct elf_cfi *cfi, const struct elf_layout *layout)
{
	static const uint32_t code[] = { 0xd2801168 /* mov x8, #139 */, 0xd4000001 /* svc #0 */ };
	const struct elf_section *section = layout_section_by_name(layout, ".text");
	autowindow struct file_window window = layout_window(layout, section);
	const struct cursor text = window_at(&window, 0, WINDOW_LIMIT);
	const uint8_t *found = text.left ? memmem(text.at, text.left, code, sizeof(code)) : NULL;

	if (found) {
		const uint64_t address = section->header.sh_addr + (found - text.at);

		cfi->sigreturn = (struct code_range){ address, address + sizeof(code) + 1 };
	}
}

static void read_section(struct cfi_section *table, const struct elf_layout *layout,
			 const char *name)
{
	const struct elf_section *section = layout_section_by_name(layout, name);

	if (!section || table->bytes)
		return;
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

/* Only if the entry point has no CFI: otherwise code without CFI after it is another function. */
static void find_entry(struct elf_cfi *cfi, uint64_t entry)
{
	struct cfi_row_builder row = { .kind = FRAME_NO_CFI };

	build_row(cfi, entry, &row);
	if (entry && row.kind == FRAME_NO_CFI)
		cfi->entry = (struct code_range){ entry, entry + ENTRY_CODE_SIZE };
}

struct cfi_table *elf_cfi_open(const struct elf_file *code, const struct elf_file *debug,
			       bool is_vdso)
{
	struct elf_cfi *cfi = NEW(struct elf_cfi);

	cfi->table = (struct cfi_table){ .read = read_row, .infer = infer_row, .destroy = destroy };

	autolayout struct elf_layout layout = layout_read(code);

	cfi->abi = abi_of(&layout.header);
	if (cfi->abi == ABI_NONE) {
		destroy(&cfi->table);
		return NULL;
	}
	if (cfi->abi == ABI_ARM64 && is_vdso)
		find_arm64_sigreturn(cfi, &layout);
	read_ranges(cfi, &layout);
	read_section(&cfi->eh_frame, &layout, ".eh_frame");
	if (!go_find(&layout, go_frames_read, &cfi->go)) {
		read_debug_frame(cfi, debug);
		if (cfi->abi != ABI_ARM64)
			x86_analyzer_load(&cfi->analyzer, &layout, &cfi->eh_frame);
	}
	if (!is_vdso)
		find_entry(cfi, layout.header.e_entry);
	return &cfi->table;
}
