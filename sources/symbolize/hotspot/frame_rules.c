#include "sources/symbolize/hotspot/frame_rules.h"

#include "sources/symbolize/flow/code_ops.h"

enum {
	WORD = 8,
	SCAN_LIMIT = 64 * 1024,
	PROLOGUE_LIMIT = 256,
	X86_RAX = 0,
	X86_RBX = 3,
	X86_R13 = 13,
	X86_PUSH = 0x50,
	X86_POP = 0x58,
	X86_CALL_SIZE_LIMIT = 8,
	ARM64_INSTRUCTION_SIZE = 4,
};

struct interpreter_abi interpreter_abi(enum user_abi abi, unsigned version)
{
	if (abi == ABI_ARM64)
		return (struct interpreter_abi){ 12, 22, version >= 20 ? 19 : 13, ARM64_BCP_SLOT };
	return (struct interpreter_abi){ X86_RBX, X86_R13, X86_R13, X86_BCP_SLOT };
}

static struct frame_rule with_record(enum frame_kind kind, unsigned base, int32_t offset)
{
	return (struct frame_rule){ kind,   base,  NO_REGISTER,		NO_REGISTER,
				    offset, -WORD, .fp_slot = -2 * WORD };
}

struct frame_rule frame_rule_by_pointer(enum user_abi abi, enum frame_kind kind)
{
	return with_record(kind, abi_registers(abi)->frame_pointer, 2 * WORD);
}

struct frame_rule frame_rule_by_size(const struct code_blob *blob, enum user_abi abi)
{
	return with_record(RULE_PLAIN, abi_registers(abi)->stack_pointer, blob->frame_size);
}

struct frame_rule frame_rule_at_entry(enum user_abi abi, enum frame_kind kind)
{
	const struct abi_registers *registers = abi_registers(abi);

	return (struct frame_rule){
		kind,	     registers->stack_pointer,	 registers->link ?: NO_REGISTER,
		NO_REGISTER, registers->link ? 0 : WORD, .return_slot = -WORD
	};
}

/*
 * The interpreter and the adapters move the return address about and the stack pointer by unknown
 * amounts, but in straight lines. So their instructions are read in order, up to the place.
 */
struct code_scan {
	enum user_abi abi;
	struct cursor code;
	struct code_ops ops;	  /* of the last instruction */
	struct cursor last;	  /* its bytes */
	struct frame_rule rule;	  /* while there is no frame */
	int32_t return_from_base; /* where the return address is, while it is on the stack */
	uint32_t steps;
};

static struct code_scan scan_from(const struct code_blob *blob, enum user_abi abi, uint32_t start,
				  uint32_t end)
{
	while (abi != ABI_ARM64 && start < end && !blob->code[start]) /* padding */
		start++;
	return (struct code_scan){ abi, cursor_over(blob->code + start, end - start),
				   .ops.offset = start };
}

static void scan_deinit(struct code_scan *scan)
{
	array_free(&scan->ops.list);
}

static bool scan_next(struct code_scan *scan, uint32_t end)
{
	const uint32_t start = scan->ops.offset;

	if (start >= end || !scan->code.left || ++scan->steps > SCAN_LIMIT)
		return false;
	scan->last = scan->code;
	scan->ops.list.count = 0;
	code_ops_read(&scan->ops, &scan->code, scan->abi);
	scan->last.left = scan->ops.offset - start;
	return true;
}

static bool has_op(const struct code_scan *scan, enum code_op_kind first, enum code_op_kind last)
{
	array_each(op, &scan->ops.list)
		if (op->kind >= first && op->kind <= last)
			return true;
	return false;
}

static bool last_is(const struct code_scan *scan, const char *bytes)
{
	return scan->abi != ABI_ARM64 && scan->last.left == strlen(bytes) &&
	       !memcmp(scan->last.at, bytes, scan->last.left);
}

static uint8_t x86_register(unsigned rex, unsigned bits)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return rex & 1 ? 8 + bits % 8 : dwarf_numbers[bits % 8];
}

/* The register that the last instruction pushed or popped; or NO_REGISTER. */
static uint8_t x86_stack_operand(const struct code_scan *scan, uint8_t opcode)
{
	const uint8_t *bytes = scan->last.at;
	const size_t size = scan->last.left;

	if (scan->abi == ABI_ARM64 || !size || size > 2 || (size == 2 && bytes[0] >> 4 != 4) ||
	    (bytes[size - 1] & ~7) != opcode)
		return NO_REGISTER;
	return x86_register(size == 2 ? bytes[0] : 0, bytes[size - 1]);
}

/* The register from which the last instruction set the stack pointer; or NO_REGISTER. */
static uint8_t source_of_sp(const struct code_scan *scan)
{
	struct cursor bytes = scan->last;

	if (!has_op(scan, OP_LOSE_SP, OP_LOSE_SP))
		return NO_REGISTER;
	if (scan->abi == ABI_ARM64)
		return cursor_u32(&bytes) >> 5 & 31;
	return bytes.left == 3 && bytes.at[1] == 0x8b ? x86_register(bytes.at[0], bytes.at[2])
						      : NO_REGISTER;
}

static void scan_restart(struct code_scan *scan, enum frame_kind kind)
{
	scan->rule = frame_rule_at_entry(scan->abi, kind);
	scan->return_from_base = 0;
}

/* Follows the return address and the caller's stack pointer over the last instruction. */
static void track(struct code_scan *scan)
{
	struct frame_rule *rule = &scan->rule;
	const bool on_top = rule->return_register == NO_REGISTER && !scan->return_from_base;
	const uint8_t popped = x86_stack_operand(scan, X86_POP);
	const uint8_t pushed = x86_stack_operand(scan, X86_PUSH);

	array_each(op, &scan->ops.list) {
		if (op->kind == OP_GROW) {
			rule->offset = (int32_t)((uint32_t)rule->offset + op->value);
			scan->return_from_base =
				(int32_t)((uint32_t)scan->return_from_base + op->value);
		} else if (op->kind == OP_RESTORE_FP) {
			rule->fp_slot = 0;
		}
	}
	if (on_top && popped != NO_REGISTER) {
		rule->return_register = popped;
	} else if (on_top && last_is(scan, "\x48\x8b\x04\x24")) { /* mov (%rsp), %rax */
		rule->return_register = X86_RAX;
	} else if ((pushed != NO_REGISTER && pushed == rule->return_register) ||
		   (rule->return_register == X86_RAX && last_is(scan, "\x48\x89\x04\x24"))) {
		rule->return_register = NO_REGISTER;
		scan->return_from_base = 0;
	}
}

static struct frame_rule scan_result(const struct code_scan *scan)
{
	struct frame_rule rule = scan->rule;

	rule.return_slot = (int32_t)((uint32_t)scan->return_from_base - rule.offset);
	rule.steps = scan->steps;
	return rule;
}

/*
 * A blob of adapters has several, each of which ends in a jump. One from the interpreter aligns the
 * stack, but that caller needs only its frame pointer.
 */
static struct frame_rule find_in_adapters(const struct code_blob *blob, enum user_abi abi,
					  uint32_t offset)
{
	CLEANUP(scan_deinit) struct code_scan scan = scan_from(blob, abi, 0, blob->code_size);
	bool has_frame = false, sp_in_r13 = false, aligned = false;

	scan_restart(&scan, RULE_PLAIN);
	while (scan_next(&scan, offset)) {
		track(&scan);
		has_frame |= has_op(&scan, OP_SET_FP, OP_SET_FP);
		has_frame &= !has_op(&scan, OP_SP_FROM_FP, OP_SP_FROM_FP);
		/* The call that patches the caller is made with the stack pointer kept there. */
		sp_in_r13 |= last_is(&scan, "\x4c\x8b\xec");
		aligned |= has_op(&scan, OP_LOSE_SP, OP_LOSE_SP);
		if (has_op(&scan, OP_JUMP, OP_TRAP) || source_of_sp(&scan) == X86_R13) {
			scan_restart(&scan, RULE_PLAIN);
			has_frame = sp_in_r13 = aligned = false;
		}
	}

	struct frame_rule rule = scan_result(&scan);

	if (has_frame) {
		rule = frame_rule_by_pointer(abi, RULE_PLAIN);
	} else if (sp_in_r13 && aligned) {
		rule = frame_rule_at_entry(abi, RULE_PLAIN);
		rule.base = X86_R13;
	}
	rule.steps = scan.steps;
	return rule;
}

/* After its frame has gone, the interpreter has the caller's stack pointer in a register. */
static struct frame_rule finish_leaving(struct code_scan *scan)
{
	struct frame_rule rule = scan_result(scan);

	while (rule.sp_register == NO_REGISTER && scan_next(scan, UINT32_MAX) &&
	       !has_op(scan, OP_JUMP, OP_TRAP))
		rule.sp_register = source_of_sp(scan);
	return rule;
}

static struct frame_rule find_in_codelet(const struct code_blob *blob, enum user_abi abi,
					 unsigned version, const struct codelet *codelet,
					 uint32_t offset)
{
	CLEANUP(scan_deinit)
	struct code_scan scan = scan_from(blob, abi, codelet->start, codelet->end);
	enum frame_kind kind = codelet->is_method_entry ? RULE_ENTERING : RULE_INTERPRETED;
	unsigned nested = 0; /* frames that it builds around calls */
	uint8_t sp_source = NO_REGISTER;

	scan_restart(&scan, RULE_ENTERING);
	while (scan_next(&scan, offset)) {
		const bool sets_fp = has_op(&scan, OP_SET_FP, OP_SET_FP);
		const bool restores_fp = has_op(&scan, OP_RESTORE_FP, OP_RESTORE_FP);
		const bool ends = has_op(&scan, OP_JUMP, OP_TRAP);

		track(&scan);
		if (source_of_sp(&scan) != NO_REGISTER && sp_source == NO_REGISTER)
			sp_source = source_of_sp(&scan);
		if (kind == RULE_ENTERING && ends) {
			scan_restart(&scan, RULE_ENTERING);
		} else if (kind == RULE_ENTERING) {
			kind = sets_fp ? RULE_BUILDING : kind;
		} else if (kind != RULE_INTERPRETED) {
			if (ends ||
			    (kind == RULE_BUILDING && has_op(&scan, OP_CALL_INDIRECT, OP_BRANCH)))
				kind = RULE_INTERPRETED;
		} else if (sets_fp) {
			nested++;
		} else if (restores_fp && nested) {
			nested--;
		} else if (restores_fp &&
			   (abi == ABI_ARM64 || last_is(&scan, "\xc9"))) { /* leave */
			kind = RULE_PASSING;
			sp_source = NO_REGISTER;
			scan_restart(&scan, kind);
		}
	}
	if (kind == RULE_PASSING || kind == RULE_ENTERING)
		scan.rule.sp_register =
			kind == RULE_PASSING ? sp_source : interpreter_abi(abi, version).sender_sp;
	else
		scan.rule = frame_rule_by_pointer(abi, nested ? RULE_PASSING : kind);
	scan.rule.steps = scan.steps;
	return kind == RULE_PASSING    ? finish_leaving(&scan)
	       : kind == RULE_ENTERING ? scan_result(&scan)
				       : scan.rule;
}

/* A return address that follows no call is a barrier of a virtual thread, or is none at all. */
static bool follows_call(const struct code_blob *blob, enum user_abi abi, uint32_t offset)
{
	const uint32_t step = abi == ABI_ARM64 ? ARM64_INSTRUCTION_SIZE : 1;
	const uint32_t longest = abi == ABI_ARM64 ? step : X86_CALL_SIZE_LIMIT;

	for (uint32_t size = step; size <= MIN(longest, offset); size += step) {
		CLEANUP(scan_deinit)
		struct code_scan scan = scan_from(blob, abi, offset - size, blob->code_size);

		if (scan_next(&scan, offset) && scan.ops.offset == offset &&
		    has_op(&scan, OP_CALL_INDIRECT, OP_CALL))
			return true;
	}
	return false;
}

static struct frame_rule find_in_nmethod(const struct code_blob *blob, enum user_abi abi,
					 uint32_t offset, bool interrupted)
{
	const uint64_t pc = blob->code_start + offset;
	const uint32_t scope = interrupted ? 0 : debug_info_scope_at(&blob->info, offset);
	struct frame_rule rule = frame_rule_by_size(blob, abi);

	if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]) {
		rule.kind = RULE_DEOPTIMIZED;
	} else if (scope) {
		rule.scope = scope;
	} else if (!blob->frame_size) { /* it links a method handle */
		rule = frame_rule_at_entry(abi, RULE_PLAIN);
	} else {
		rule = look_ahead(blob, abi, offset);
		if (offset >= blob->stubs && rule.kind == RULE_PLAIN)
			rule.kind = RULE_PASSING;
		rule.scope = nearest_scope(blob, abi, offset, &rule.steps);
		rule.is_unrecorded_call = !interrupted;
	}
	return rule;
}

bool keeps_frame_pointer(const struct code_blob *blob, enum user_abi abi)
{
	CLEANUP(scan_deinit) struct code_scan scan = scan_from(blob, abi, 0, blob->code_size);

	while (scan_next(&scan, PROLOGUE_LIMIT))
		if (has_op(&scan, OP_SAVE_FP, OP_SAVE_FP))
			return scan_next(&scan, PROLOGUE_LIMIT) &&
			       has_op(&scan, OP_SET_FP, OP_SET_FP);
	return false;
}

struct frame_rule frame_rule_find(const struct code_blob *blob, enum user_abi abi, unsigned version,
				  uint32_t offset, bool interrupted)
{
	switch (blob->kind) {
	case BLOB_NMETHOD:
		return find_in_nmethod(blob, abi, offset, interrupted);
	case BLOB_INTERPRETER:
		array_each(codelet, &blob->codelets)
			if (offset >= codelet->start && offset < codelet->end)
				return find_in_codelet(blob, abi, version, codelet, offset);
		break;
	case BLOB_ADAPTERS:
		return find_in_adapters(blob, abi, offset);
	case BLOB_DISPATCH_STUBS:
		return frame_rule_at_entry(abi, RULE_PLAIN);
	case BLOB_STUB:
		if (!interrupted && !follows_call(blob, abi, offset))
			break;
		return !interrupted && blob->frame_size ? frame_rule_by_size(blob, abi)
							: look_ahead(blob, abi, offset);
	}
	return (struct frame_rule){ .kind = RULE_UNKNOWN };
}
