/*
 * libdw allocates for any register number and any number of remembered states, and caches all that
 * it has read. So it never sees a program's own section. It gets a synthetic ELF file with one CIE
 * and one FDE, whose instructions have been validated.
 */
#include "sources/symbolize/cfi/cfi_section.h"

#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
	INSTRUCTIONS_LIMIT = 64 << 10, /* bytes */
	COLUMN_LIMIT = 256,
	REMEMBERED_LIMIT = 64,
	ONE_BYTE_LEB_LIMIT = 64,
	PRIMARY_MASK = 0xc0, /* three opcodes have an operand in their low six bits */
};

/*
 * The operands of each opcode: r is a register, u and s are LEB128 numbers, b is a block, and a
 * digit is that many bytes. DW_CFA_set_loc is refused: no compiler emits it, and its operand would
 * mean something else in the synthetic file.
 */
static const char *const operands[UINT8_MAX + 1] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_def_cfa] = "ru",
	[DW_CFA_def_cfa_sf] = "rs",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "u",
	[DW_CFA_def_cfa_offset_sf] = "s",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_offset] = "u",
	[DW_CFA_offset_extended] = "ru",
	[DW_CFA_offset_extended_sf] = "rs",
	[DW_CFA_GNU_negative_offset_extended] = "ru",
	[DW_CFA_val_offset] = "ru",
	[DW_CFA_val_offset_sf] = "rs",
	[DW_CFA_register] = "rr",
	[DW_CFA_expression] = "rb",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_restore] = "",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_AARCH64_negate_ra_state] = "",
	[DW_CFA_GNU_args_size] = "u",
};

static bool skip_operand(struct cursor *cursor, char kind)
{
	if (kind == 'r')
		return cursor_leb(cursor, false) < COLUMN_LIMIT;
	if (kind == 'u' || kind == 's')
		cursor_leb(cursor, kind == 's');
	else
		cursor_bytes(cursor,
			     kind == 'b' ? cursor_leb(cursor, false) : kind - (uint64_t)'0');
	return true;
}

static bool are_safe_instructions(struct cursor instructions)
{
	int remembered = 0;

	if (instructions.left > INSTRUCTIONS_LIMIT)
		return false;
	while (instructions.left) {
		const uint8_t opcode = cursor_u8(&instructions);
		const char *kinds = operands[opcode & PRIMARY_MASK ?: opcode];

		remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		if (!kinds || remembered > REMEMBERED_LIMIT)
			return false;
		for (; *kinds; kinds++)
			if (!skip_operand(&instructions, *kinds) || instructions.failed)
				return false;
	}
	return true;
}

static bool is_safe_fde(const struct fde *fde)
{
	const struct cie *cie = fde->cie;

	return cie->code_alignment < ONE_BYTE_LEB_LIMIT &&
	       cie->data_alignment < ONE_BYTE_LEB_LIMIT &&
	       cie->data_alignment >= -ONE_BYTE_LEB_LIMIT && cie->return_column < COLUMN_LIMIT &&
	       are_safe_instructions(cie->instructions) && are_safe_instructions(fde->instructions);
}

#define SECTION_NAMES "\0.eh_frame"

struct synthetic_elf_header {
	Elf64_Ehdr header;
	Elf64_Shdr null, names, eh_frame;
	char name_bytes[sizeof(SECTION_NAMES)];
};

struct __attribute__((packed)) cie_header {
	uint32_t length, id;
	uint8_t version, augmentation, code_alignment, data_alignment, return_column;
};

struct __attribute__((packed)) fde_header {
	uint32_t length, cie_pointer;
	uint64_t start, size;
};

static struct synthetic_elf_header synthetic_elf_header(uint16_t machine, size_t eh_frame_size)
{
	return (struct synthetic_elf_header){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct synthetic_elf_header, null),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.names = { .sh_type = SHT_STRTAB,
			   .sh_offset = offsetof(struct synthetic_elf_header, name_bytes),
			   .sh_size = sizeof(SECTION_NAMES) },
		.eh_frame = { .sh_name = 1,
			      .sh_type = SHT_PROGBITS,
			      .sh_offset = sizeof(struct synthetic_elf_header),
			      .sh_size = eh_frame_size },
		.name_bytes = SECTION_NAMES,
	};
}

static void *make_file(const struct fde *fde, uint16_t machine, size_t *size)
{
	const struct cie *cie = fde->cie;
	const size_t cie_size = sizeof(struct cie_header) + cie->instructions.left,
		     fde_size = sizeof(struct fde_header) + fde->instructions.left;
	const struct synthetic_elf_header head = synthetic_elf_header(machine, cie_size + fde_size);
	const struct cie_header cie_header = {
		.length = cie_size - sizeof(cie_header.length),
		.version = 1,
		.code_alignment = cie->code_alignment,
		.data_alignment = cie->data_alignment & INT8_MAX,
		.return_column = cie->return_column,
	};
	const struct fde_header fde_header = {
		.length = fde_size - sizeof(fde_header.length),
		.cie_pointer = cie_size + offsetof(struct fde_header, cie_pointer),
		.start = fde->start,
		.size = fde->size,
	};

	*size = sizeof(head) + cie_size + fde_size;

	uint8_t *const file = mem_resize(NULL, *size, 1);
	uint8_t *at = mempcpy(file, &head, sizeof(head));

	at = mempcpy(at, &cie_header, sizeof(cie_header));
	at = mempcpy(at, cie->instructions.at, cie->instructions.left);
	at = mempcpy(at, &fde_header, sizeof(fde_header));
	memcpy(at, fde->instructions.at, fde->instructions.left);
	return file;
}

struct cfi_translation {
	Dwarf_Frame *frame;
	const struct abi_registers *abi;
	unsigned ip_number;
	struct cfi_row_builder *row;
};

/* libdw's rule for one register. A count of 0 means same_value or, if ops is set, undefined. */
struct saved_register {
	Dwarf_Op buffer[3], *ops;
	size_t count;
};

static void add_number(struct cfi_row_builder *row, enum cfi_opcode opcode, unsigned reg,
		       int64_t number)
{
	cfi_add_op(row, number == (int32_t)number ? opcode : CFI_UNKNOWN, reg, (int32_t)number);
}

static void add_register(const struct cfi_translation *to, uint64_t number, int64_t offset)
{
	if (number == to->ip_number)
		add_number(to->row, CFI_REGISTER, RETURN_ADDRESS, offset);
	else if (number < to->ip_number)
		add_number(to->row, CFI_REGISTER, number, offset);
	else
		cfi_add_op(to->row, CFI_UNKNOWN, 0, 0);
}

static enum cfi_opcode simple_opcode(uint8_t atom)
{
	static const struct {
		uint8_t atom, opcode;
	} opcodes[] = {
		{ DW_OP_call_frame_cfa, CFI_CFA },
		{ DW_OP_deref, CFI_DEREF },
		{ DW_OP_dup, CFI_PICK },
		{ DW_OP_drop, CFI_DROP },
		{ DW_OP_plus, CFI_ADD },
		{ DW_OP_minus, CFI_SUBTRACT },
		{ DW_OP_mul, CFI_MULTIPLY },
		{ DW_OP_and, CFI_AND },
		{ DW_OP_or, CFI_OR },
		{ DW_OP_shl, CFI_SHIFT_LEFT },
		{ DW_OP_shr, CFI_SHIFT_RIGHT },
		{ DW_OP_ge, CFI_GREATER_EQUAL },
		{ DW_OP_lt, CFI_LESS },
	};

	for (size_t i = 0; i < COUNT_OF(opcodes); i++)
		if (opcodes[i].atom == atom)
			return opcodes[i].opcode;
	return CFI_UNKNOWN;
}

static void add_dwarf_op(const struct cfi_translation *to, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		add_number(to->row, CFI_CONSTANT, 0, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		add_number(to->row, CFI_CONSTANT, 0, op->number);
		break;
	case DW_OP_plus_uconst:
		add_number(to->row, CFI_CONSTANT, 0, op->number);
		cfi_add_op(to->row, CFI_ADD, 0, 0);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		add_register(to, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		add_register(to, op->number, op->number2);
		break;
	case DW_OP_regx:
		add_register(to, op->number, 0);
		break;
	case DW_OP_over:
	case DW_OP_pick:
		add_number(to->row, CFI_PICK, 0, op->atom == DW_OP_over ? 1 : op->number);
		break;
	case DW_OP_stack_value:
		break;
	default:
		cfi_add_op(to->row, simple_opcode(op->atom), 0, 0);
	}
}

static void add_expression(const struct cfi_translation *to, const Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i < count && i < CFI_OP_LIMIT; i++)
		add_dwarf_op(to, &ops[i]);
}

static void read_saved_register(const struct cfi_translation *from, unsigned number,
				struct saved_register *saved)
{
	if (dwarf_frame_register(from->frame, number, saved->buffer, &saved->ops, &saved->count) !=
	    0)
		*saved = (struct saved_register){};
}

/* The usual case: saved at a fixed offset from the CFA. */
static bool is_in_slot(const struct saved_register *saved, int32_t *offset)
{
	const Dwarf_Op *ops = saved->ops;

	if (!saved->count || saved->count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return false;
	*offset = saved->count == 2 ? (int32_t)ops[1].number : 0;
	return saved->count == 1 ||
	       (ops[1].atom == DW_OP_plus_uconst && (int64_t)ops[1].number == *offset);
}

static void add_saved_register(const struct cfi_translation *to, const struct saved_register *saved,
			       unsigned reg)
{
	const uint8_t last = saved->ops[saved->count - 1].atom;
	int32_t offset;

	if (is_in_slot(saved, &offset)) {
		cfi_add_op(to->row, CFI_RESTORE, reg, offset);
		return;
	}
	add_expression(to, saved->ops, saved->count);
	if (last != DW_OP_stack_value && last != DW_OP_regx)
		cfi_add_op(to->row, CFI_DEREF, 0, 0);
	cfi_add_op(to->row, CFI_SET, reg, 0);
}

/* libdw's default rule for the stack pointer, which CFI_SET_CFA already covers. */
static bool is_cfa(const struct saved_register *saved)
{
	return saved->count == 2 && saved->ops[0].atom == DW_OP_call_frame_cfa &&
	       saved->ops[1].atom == DW_OP_stack_value;
}

/* A register with no rule counts as unchanged: libdw reports an untouched rbx as undefined. */
static void add_saved_registers(const struct cfi_translation *to, unsigned return_column)
{
	struct saved_register saved;

	for (unsigned reg = 0; reg < to->ip_number; reg++) {
		read_saved_register(to, reg, &saved);
		if (saved.count && reg != return_column &&
		    !(reg == to->abi->stack_pointer && is_cfa(&saved)))
			add_saved_register(to, &saved, reg);
	}
}

/* Whether the frame pointer is saved just below the return address, and on x86 points there. */
static bool has_frame_record(const struct cfi_translation *from,
			     const struct saved_register *return_address)
{
	const struct abi_registers *abi = from->abi;
	const struct cfi_op cfa = from->row->ops[0];
	struct saved_register pointer;
	int32_t pointer_slot, return_slot;

	read_saved_register(from, abi->frame_pointer, &pointer);
	if (!is_in_slot(&pointer, &pointer_slot) || !is_in_slot(return_address, &return_slot) ||
	    (int64_t)return_slot - pointer_slot != abi->word_size)
		return false;
	return abi->link ||
	       (cfa.reg == abi->frame_pointer && (int64_t)cfa.operand == -(int64_t)pointer_slot);
}

static enum cfi_frame_kind translate(const struct cfi_translation *to, const struct cie *cie)
{
	struct saved_register return_address;
	const unsigned column = cie->return_column;
	Dwarf_Op *cfa;
	size_t cfa_count;

	read_saved_register(to, column, &return_address);
	if (!return_address.count && return_address.ops)
		return FRAME_OUTERMOST;
	if (dwarf_frame_cfa(to->frame, &cfa, &cfa_count) != 0 || !cfa_count)
		return FRAME_NO_CFI;
	add_expression(to, cfa, cfa_count);
	cfi_add_op(to->row, CFI_SET_CFA, 0, 0);
	add_saved_registers(to, column);
	if (return_address.count) {
		add_saved_register(to, &return_address, RETURN_ADDRESS);
	} else if (column != to->ip_number) {
		add_register(to, column, 0);
		cfi_add_op(to->row, CFI_SET, RETURN_ADDRESS, 0);
	}
	if (cie->signal)
		return FRAME_SIGNAL;
	return has_frame_record(to, &return_address) ? FRAME_WITH_RECORD : FRAME_PLAIN;
}

bool fde_read_row(const struct fde *fde, enum user_abi abi, uint64_t address,
		  struct cfi_row_builder *row)
{
	/* The DWARF number of the instruction pointer follows those of the general registers. */
	static const struct {
		uint16_t number, ip_number;
	} machines[] = {
		[ABI_X86_64] = { EM_X86_64, 16 },
		[ABI_X86_32] = { EM_386, 8 },
		[ABI_ARM64] = { EM_AARCH64, 32 },
	};
	struct cfi_translation to = { NULL, abi_registers(abi), machines[abi].ip_number, row };
	size_t size;

	if (!is_safe_fde(fde))
		return false;

	autofree void *file = make_file(fde, machines[abi].number, &size);
	Elf *elf = elf_memory(file, size);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	const bool found = dwarf_cfi_addrframe(cfi, address, &to.frame) == 0;

	if (found) {
		row->kind = translate(&to, fde->cie);
		free(to.frame);
	}
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return found;
}
