#include "sources/symbolize/cfi/elf_cfi.h"

#include "core/base/text.h"
#include "core/symbols/symbols.h"
#include "sources/symbolize/cfi/bare_code.h"
#include "sources/symbolize/cfi/cfi.h"
#include "sources/symbolize/cfi/go_frames.h"
#include "sources/symbolize/dwarf/dwarf_file.h"
#include "sources/symbolize/elf/go.h"

enum {
	ENTRY_CODE_SIZE = 128, /* _start, in a libc or loader that does not describe it */
	STUB_RANGE_LIMIT = 16,
};

struct range {
	uint64_t start, end;
};

struct file_rules {
	struct cfi_table table;
	enum user_abi abi;
	struct cfi_section eh_frame, debug_frame;
	struct go_frames go;
	struct bare_code bare;
	ARRAY(struct segment) segments;
	ARRAY(struct range) stubs;
	struct range entry, signal_return;
};

static bool holds(struct range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static void describe_arm64_signal_return(struct cfi_row_builder *rule)
{
	enum {
		SAVED_REGISTERS = 312, /* offsetof(struct rt_sigframe, uc.uc_mcontext.regs) */
		SAVED_PC = 32,
	};

	rule->kind = FRAME_SIGNAL;
	cfi_add_op(rule, CFI_REGISTER, abi_registers(ABI_ARM64)->stack_pointer, SAVED_REGISTERS);
	cfi_add_op(rule, CFI_SET_CFA, 0, 0);
	for (int i = 0; i <= SAVED_PC; i++)
		cfi_add_op(rule, CFI_RESTORE, i == SAVED_PC ? RETURN_ADDRESS : i, i * 8);
}

static void describe_stub(const struct abi_registers *abi, struct cfi_row_builder *rule)
{
	rule->kind = abi->link ? FRAME_PLAIN : FRAME_STUB;
	if (!abi->link)
		return;
	cfi_add_op(rule, CFI_REGISTER, abi->stack_pointer, 0);
	cfi_add_op(rule, CFI_SET_CFA, 0, 0);
	cfi_add_op(rule, CFI_REGISTER, abi->link, 0);
	cfi_add_op(rule, CFI_SET, RETURN_ADDRESS, 0);
}

static void describe(struct file_rules *rules, uint64_t address, struct cfi_row_builder *rule)
{
	if (holds(rules->signal_return, address)) {
		describe_arm64_signal_return(rule);
		return;
	}
	/* Before the tables, where linkers describe one layout of PLT and write another. */
	array_each(stubs, &rules->stubs) {
		if (holds(*stubs, address)) {
			describe_stub(abi_registers(rules->abi), rule);
			return;
		}
	}
	if (!go_frames_rule(&rules->go, rules->abi, address, rule) &&
	    !cfi_read_rule(&rules->eh_frame, rules->abi, address, rule) &&
	    !cfi_read_rule(&rules->debug_frame, rules->abi, address, rule) &&
	    holds(rules->entry, address))
		rule->kind = FRAME_OUTERMOST;
}

/* Callers are looked up a byte early, which not every signal trampoline allows for. */
static void describe_or_borrow(struct file_rules *rules, uint64_t address,
			       struct cfi_row_builder *rule)
{
	describe(rules, address, rule);
	if (rule->kind != FRAME_UNDESCRIBED)
		return;
	describe(rules, address + 1, rule);
	if (rule->kind != FRAME_SIGNAL)
		*rule = (struct cfi_row_builder){ .kind = FRAME_UNDESCRIBED };
}

static bool find_address(const struct file_rules *rules, uint64_t offset, uint64_t *address)
{
	array_each(segment, &rules->segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

static void read_rule(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *rule)
{
	struct file_rules *rules = CONTAINER_OF(table, struct file_rules, table);
	uint64_t address;

	if (find_address(rules, offset, &address))
		describe_or_borrow(rules, address, rule);
}

static void infer_rule(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *rule)
{
	struct file_rules *rules = CONTAINER_OF(table, struct file_rules, table);
	uint64_t address;

	if (find_address(rules, offset, &address))
		bare_code_rule(&rules->bare, rules->abi, address, rule);
}

static void destroy(struct cfi_table *table)
{
	struct file_rules *rules = CONTAINER_OF(table, struct file_rules, table);

	cfi_section_deinit(&rules->eh_frame);
	cfi_section_deinit(&rules->debug_frame);
	array_free(&rules->go.spans);
	bare_code_deinit(&rules->bare);
	array_free(&rules->segments);
	array_free(&rules->stubs);
	free(rules);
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

static void read_ranges(struct file_rules *rules, const struct layout *layout)
{
	array_each(load, &layout->segments)
		if (load->p_type == PT_LOAD && load->p_flags & PF_X)
			array_push(
				&rules->segments,
				(struct segment){ load->p_offset, load->p_vaddr, load->p_filesz });
	array_each(section, &layout->sections) {
		const uint64_t start = section->header.sh_addr;

		if (rules->stubs.count == STUB_RANGE_LIMIT)
			break;
		if (text_after(section->name, ".plt") || text_equal(section->name, ".iplt"))
			array_push(&rules->stubs,
				   (struct range){ start, start + section->header.sh_size });
		/* These have no rules, and their time goes in a page fault on their first byte. */
		if (text_equal(section->name, ".init") || text_equal(section->name, ".fini"))
			array_push(&rules->stubs, (struct range){ start, start + 1 });
	}
}

/* The arm64 vDSO has no rules for it. */
static void find_arm64_signal_return(struct file_rules *rules, const struct layout *layout)
{
	static const uint32_t code[] = { 0xd2801168 /* mov x8, #139 */, 0xd4000001 /* svc #0 */ };
	const struct section *section = layout_named(layout, ".text");
	autowindow struct window window = layout_window(layout, section);
	const struct cursor text = window_at(&window, 0, WINDOW_LIMIT);
	const uint8_t *found = text.left ? memmem(text.at, text.left, code, sizeof(code)) : NULL;

	if (found) {
		const uint64_t address = section->header.sh_addr + (found - text.at);

		rules->signal_return = (struct range){ address, address + sizeof(code) + 1 };
	}
}

static void read_table(struct cfi_section *table, const struct layout *layout, const char *name)
{
	const struct section *section = layout_named(layout, name);

	if (!section || table->bytes)
		return;
	table->bytes = dwarf_copy_section(layout, section, CFI_SECTION_LIMIT, &table->size);
	table->address = section->header.sh_addr;
	table->wide = layout->wide;
	table->is_eh_frame = text_equal(name, ".eh_frame");
	cfi_section_index(table);
}

static void read_debug_frame(struct file_rules *rules, const struct elf_file *debug)
{
	autolayout struct layout layout = layout_read(debug);

	read_table(&rules->debug_frame, &layout, ".debug_frame");
	read_table(&rules->debug_frame, &layout, ".zdebug_frame");
}

/* Where the entry has a rule, the code with none that follows it is no part of it. */
static void find_entry(struct file_rules *rules, uint64_t entry)
{
	struct cfi_row_builder rule = { .kind = FRAME_UNDESCRIBED };

	describe(rules, entry, &rule);
	if (entry && rule.kind == FRAME_UNDESCRIBED)
		rules->entry = (struct range){ entry, entry + ENTRY_CODE_SIZE };
}

struct cfi_table *elf_cfi_open(const struct elf_file *code, const struct elf_file *debug,
			       bool is_vdso)
{
	struct file_rules *rules = NEW(struct file_rules);

	rules->table =
		(struct cfi_table){ .read = read_rule, .infer = infer_rule, .destroy = destroy };

	autolayout struct layout layout = layout_read(code);

	rules->abi = abi_of(&layout.header);
	if (rules->abi == ABI_NONE) {
		destroy(&rules->table);
		return NULL;
	}
	if (rules->abi == ABI_ARM64 && is_vdso)
		find_arm64_signal_return(rules, &layout);
	read_ranges(rules, &layout);
	read_table(&rules->eh_frame, &layout, ".eh_frame");
	if (!go_find(&layout, go_frames_read, &rules->go)) {
		read_debug_frame(rules, debug);
		if (rules->abi != ABI_ARM64)
			bare_code_read(&rules->bare, &layout, &rules->eh_frame);
	}
	if (!is_vdso)
		find_entry(rules, layout.header.e_entry);
	return &rules->table;
}
