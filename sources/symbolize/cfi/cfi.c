#include "sources/symbolize/cfi/cfi.h"

#include "sources/symbolize/cfi/cfi_run.h"

#include <dwarf.h>

struct translation {
	Dwarf_Frame *frame;
	const struct abi_registers *abi;
	unsigned ip_number;
	struct cfi_row_builder *rule;
};

/* What libdw says of one register. With no operations, it is unchanged or, with ops set, lost. */
struct saved_register {
	Dwarf_Op room[3], *ops;
	size_t count;
};

static void add_number(struct cfi_row_builder *rule, enum cfi_opcode kind, unsigned reg,
		       int64_t number)
{
	cfi_add_op(rule, number == (int32_t)number ? kind : CFI_UNKNOWN, reg, (int32_t)number);
}

static void add_register(const struct translation *to, uint64_t number, int64_t offset)
{
	if (number == to->ip_number)
		add_number(to->rule, CFI_REGISTER, RETURN_ADDRESS, offset);
	else if (number < to->ip_number)
		add_number(to->rule, CFI_REGISTER, number, offset);
	else
		cfi_add_op(to->rule, CFI_UNKNOWN, 0, 0);
}

static enum cfi_opcode plain_step(uint8_t atom)
{
	static const struct {
		uint8_t atom, kind;
	} steps[] = {
		{ DW_OP_call_frame_cfa, CFI_CFA },
		{ DW_OP_deref, CFI_LOAD },
		{ DW_OP_dup, CFI_COPY },
		{ DW_OP_drop, CFI_DROP },
		{ DW_OP_plus, CFI_ADD },
		{ DW_OP_minus, CFI_SUBTRACT },
		{ DW_OP_mul, CFI_MULTIPLY },
		{ DW_OP_and, CFI_AND },
		{ DW_OP_or, CFI_OR },
		{ DW_OP_shl, CFI_SHIFT_LEFT },
		{ DW_OP_shr, CFI_SHIFT_RIGHT },
		{ DW_OP_ge, CFI_AT_LEAST },
		{ DW_OP_lt, CFI_LESS },
	};

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		if (steps[i].atom == atom)
			return steps[i].kind;
	return CFI_UNKNOWN;
}

static void add_operation(const struct translation *to, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		add_number(to->rule, CFI_CONSTANT, 0, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		add_number(to->rule, CFI_CONSTANT, 0, op->number);
		break;
	case DW_OP_plus_uconst:
		add_number(to->rule, CFI_CONSTANT, 0, op->number);
		cfi_add_op(to->rule, CFI_ADD, 0, 0);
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
		add_number(to->rule, CFI_COPY, 0, op->atom == DW_OP_over ? 1 : op->number);
		break;
	case DW_OP_stack_value:
		break;
	default:
		cfi_add_op(to->rule, plain_step(op->atom), 0, 0);
	}
}

static void add_expression(const struct translation *to, const Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i < count && i < RULE_STEP_LIMIT; i++)
		add_operation(to, &ops[i]);
}

static void locate(const struct translation *from, unsigned number, struct saved_register *location)
{
	if (dwarf_frame_register(from->frame, number, location->room, &location->ops,
				 &location->count) != 0)
		*location = (struct saved_register){};
}

/* The usual case: saved at a fixed distance from the frame's base. */
static bool is_in_slot(const struct saved_register *location, int32_t *offset)
{
	const Dwarf_Op *ops = location->ops;

	if (!location->count || location->count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return false;
	*offset = location->count == 2 ? (int32_t)ops[1].number : 0;
	return location->count == 1 ||
	       (ops[1].atom == DW_OP_plus_uconst && (int64_t)ops[1].number == *offset);
}

static void add_location(const struct translation *to, const struct saved_register *location,
			 unsigned reg)
{
	const uint8_t last = location->ops[location->count - 1].atom;
	int32_t offset;

	if (is_in_slot(location, &offset)) {
		cfi_add_op(to->rule, CFI_RESTORE, reg, offset);
		return;
	}
	add_expression(to, location->ops, location->count);
	if (last != DW_OP_stack_value && last != DW_OP_regx)
		cfi_add_op(to->rule, CFI_LOAD, 0, 0);
	cfi_add_op(to->rule, CFI_SET, reg, 0);
}

/* libdw's default for the stack pointer, which setting the base has seen to. */
static bool is_base(const struct saved_register *location)
{
	return location->count == 2 && location->ops[0].atom == DW_OP_call_frame_cfa &&
	       location->ops[1].atom == DW_OP_stack_value;
}

/* A register with no location counts as unchanged: libdw calls an untouched rbx lost. */
static void add_saved_registers(const struct translation *to, unsigned return_column)
{
	struct saved_register location;

	for (unsigned reg = 0; reg < to->ip_number; reg++) {
		locate(to, reg, &location);
		if (location.count && reg != return_column &&
		    !(reg == to->abi->stack_pointer && is_base(&location)))
			add_location(to, &location, reg);
	}
}

/* Whether the frame pointer is saved just below the return address, and on x86 points there. */
static bool is_linked(const struct translation *from, const struct saved_register *return_address)
{
	const struct abi_registers *abi = from->abi;
	const struct cfi_op base = from->rule->steps[0];
	struct saved_register pointer;
	int32_t pointer_slot, return_slot;

	locate(from, abi->frame_pointer, &pointer);
	if (!is_in_slot(&pointer, &pointer_slot) || !is_in_slot(return_address, &return_slot) ||
	    (int64_t)return_slot - pointer_slot != abi->word_size)
		return false;
	return abi->link ||
	       (base.reg == abi->frame_pointer && (int64_t)base.operand == -(int64_t)pointer_slot);
}

static enum frame_kind translate(const struct translation *to, const struct cie *common)
{
	struct saved_register return_address;
	const unsigned column = common->return_column;
	Dwarf_Op *base;
	size_t base_count;

	locate(to, column, &return_address);
	if (!return_address.count && return_address.ops)
		return FRAME_OUTERMOST;
	if (dwarf_frame_cfa(to->frame, &base, &base_count) != 0 || !base_count)
		return FRAME_UNDESCRIBED;
	add_expression(to, base, base_count);
	cfi_add_op(to->rule, CFI_SET_CFA, 0, 0);
	add_saved_registers(to, column);
	if (return_address.count) {
		add_location(to, &return_address, RETURN_ADDRESS);
	} else if (column != to->ip_number) {
		add_register(to, column, 0);
		cfi_add_op(to->rule, CFI_SET, RETURN_ADDRESS, 0);
	}
	if (common->signal)
		return FRAME_SIGNAL;
	return is_linked(to, &return_address) ? FRAME_LINKED : FRAME_PLAIN;
}

bool cfi_read_rule(const struct cfi_section *table, enum user_abi abi, uint64_t address,
		   struct cfi_row_builder *rule)
{
	/* The DWARF number of the instruction pointer follows those of the general registers. */
	static const struct {
		uint16_t number, ip_number;
	} machines[] = {
		[ABI_X86_64] = { EM_X86_64, 16 },
		[ABI_X86_32] = { EM_386, 8 },
		[ABI_ARM64] = { EM_AARCH64, 32 },
	};
	struct fde entry;

	if (!cfi_section_find(table, address, &entry))
		return false;

	autorun struct cfi_run run = cfi_run(&entry, machines[abi].number, address);
	const struct translation to = { run.frame, abi_registers(abi), machines[abi].ip_number,
					rule };

	if (run.frame)
		rule->kind = translate(&to, entry.common);
	return run.frame;
}
