/*
 * A walk reads the copy of the stack for as long as that lasts, by each frame's rule or else its
 * frame pointer. Meanwhile it keeps its place in the chain of frame pointers that the kernel
 * followed through the real stack, and goes on along that where the copy ends.
 */
#include "core/unwind/unwind.h"

#include "core/unwind/frame.h"

enum {
	STUB_PUSH_LIMIT = 2,	 /* a lazy PLT pushes an index and a link map */
	LEAST_ADDRESS_BITS = 39, /* of arm64 */
	X86_SYSCALL_SIZE = 2,
	X86_RESULT_REGISTER = 0,
};

struct walk {
	const struct record_sample *sample;
	struct code_finder *finder;
	enum user_abi abi;
	struct stack_copy stack;
	uint64_t *addresses;
	size_t depth;
	bool pending;

	/* The frame that has been reached. */
	struct frame_state frame;
	const struct cfi_row *rule;
	struct cfi_table *table; /* NULL for generated code */
	uint64_t offset;
	bool interrupted; /* it was not making a call */

	/* What is left of the kernel's chain, from the record at the frame pointer on. */
	const uint64_t *chain;
	size_t chain_left;
};

static const struct cfi_row undescribed = { .kind = FRAME_UNDESCRIBED };

/* Sets the walk's rule, unless there is no code at the address. */
static bool look_up(struct walk *walk, uint64_t address)
{
	struct cfi_table *table = NULL;
	uint64_t offset = 0;
	const enum code_place place = walk->finder->find(walk->finder, address, &table, &offset);

	walk->pending |= place == CODE_PENDING;
	if (place != CODE_MAPPED)
		return false;
	walk->table = table;
	walk->offset = offset;
	walk->rule = table ? cfi_table_find(table, offset) : &undescribed;
	return true;
}

/* On arm64 the bits above the address, however many the kernel leaves, may hold a signature. */
static bool look_up_signed(struct walk *walk, uint64_t *address)
{
	static const uint8_t address_bits[] = { 48, 47, 42, LEAST_ADDRESS_BITS };

	if (look_up(walk, *address))
		return true;
	for (size_t i = 0; walk->abi == ABI_ARM64 && i < COUNT_OF(address_bits); i++) {
		if (walk->pending || !(*address >> address_bits[i]))
			continue;
		*address &= (UINT64_C(1) << address_bits[i]) - 1;
		if (look_up(walk, *address))
			return true;
	}
	return false;
}

/* Whether or not they are signed. */
static bool same_address(uint64_t a, uint64_t b)
{
	return (a ^ b) << (64 - LEAST_ADDRESS_BITS) == 0;
}

/* Adds the frame that goes on at this address, if there is code there and room for it. */
static bool enter(struct walk *walk, uint64_t resume_address, bool interrupted)
{
	uint64_t address = resume_address - !interrupted;

	if (walk->depth == STACK_DEPTH_LIMIT || !look_up_signed(walk, &address))
		return false;
	/* A handler returns to the first byte of its trampoline, which no call precedes. */
	walk->addresses[walk->depth++] =
		address + (!interrupted && walk->rule->kind == FRAME_SIGNAL);
	walk->interrupted = interrupted;
	return true;
}

/*
 * On x86, glibc's rules for clone end just before its system call. For the parent they still hold
 * after it. The child, whose result is 0, is born there, and nothing but its end can be
 * known of its stack: then this returns false.
 */
static bool borrow_rule_before_syscall(struct walk *walk)
{
	static const struct cfi_row outermost = { .kind = FRAME_OUTERMOST };
	const struct frame_state *frame = &walk->frame;

	if (walk->abi == ABI_ARM64 || walk->rule->kind != FRAME_UNDESCRIBED || !walk->table ||
	    !frame_knows(frame, X86_RESULT_REGISTER))
		return true;
	if (!look_up(walk, walk->addresses[0] - X86_SYSCALL_SIZE - 1) ||
	    walk->rule->kind != FRAME_PLAIN)
		return look_up(walk, walk->addresses[0]);
	if (frame->registers[X86_RESULT_REGISTER])
		return true;
	walk->rule = &outermost;
	return walk->sample->mode == MODE_KERNEL;
}

/* Whatever the PLT's layout, nothing that it pushes is an address of code. */
static bool leave_stub(struct walk *walk)
{
	const struct abi_registers *abi = walk->stack.abi;
	uint64_t *top = &walk->frame.registers[abi->stack_pointer], word;

	walk->frame.known &= abi->preserved | UINT64_C(1) << abi->stack_pointer;
	for (unsigned pushed = 0; pushed <= STUB_PUSH_LIMIT && !walk->pending; pushed++) {
		if (!stack_copy_read(&walk->stack, *top, &word))
			break;
		*top += abi->word_size;
		if (enter(walk, word, false)) {
			frame_set(&walk->frame, RETURN_ADDRESS, word);
			return true;
		}
	}
	return false;
}

static bool is_in_chain(const struct walk *walk)
{
	return walk->rule->kind == FRAME_LINKED || walk->rule->kind == FRAME_UNDESCRIBED;
}

/* The chain stays good only while the frame pointer moves just as the kernel supposed. */
static void keep_place_in_chain(struct walk *walk, const struct frame_state *caller)
{
	const unsigned pointer = walk->stack.abi->frame_pointer;

	if (!walk->chain_left)
		return;
	if (!frame_knows(caller, pointer) || !frame_knows(&walk->frame, pointer)) {
		walk->chain_left = 0;
	} else if (caller->registers[pointer] != walk->frame.registers[pointer]) {
		const bool agrees = same_address(*walk->chain, caller->registers[RETURN_ADDRESS]);

		walk->chain_left = agrees && is_in_chain(walk) ? walk->chain_left - 1 : 0;
		walk->chain++;
	}
}

static bool is_further_out(const struct walk *walk, const struct frame_state *caller)
{
	const unsigned pointer = walk->stack.abi->stack_pointer;
	const uint64_t from = walk->frame.registers[pointer], to = caller->registers[pointer];

	/* A handler may have a stack of its own, and a leaf may have no frame. */
	return frame_knows(caller, pointer) &&
	       (to > from || walk->rule->kind == FRAME_SIGNAL || (to == from && walk->interrupted));
}

/*
 * On arm64 a frame's record may lie anywhere in it, so following a frame pointer loses the stack
 * pointer. A caller that has a record too gives it back: its rule says where in it that lies.
 */
static void recover_stack_pointer(struct walk *walk)
{
	const struct abi_registers *abi = walk->stack.abi;
	const struct cfi_row *rule = walk->rule;

	if (rule->kind == FRAME_UNDESCRIBED || rule->kind == FRAME_OUTERMOST)
		return;
	for (uint32_t i = 2; rule->kind == FRAME_LINKED && i < rule->step_count; i++) {
		if (rule->steps[i].kind != CFI_RESTORE || rule->steps[i].reg != abi->frame_pointer)
			continue;
		if (rule->steps[0].reg == abi->stack_pointer)
			walk->frame.registers[abi->stack_pointer] =
				walk->frame.registers[abi->frame_pointer] - rule->steps[i].operand -
				rule->steps[0].operand;
		return;
	}
	walk->frame.known = 0;
}

/*
 * For a leaf with no rule, as in arm64's vDSO. Had it made a call, the link register would point
 * back into it. So one that points into another DSO is its caller's, which its record may lack.
 */
static void prefer_link_register(struct walk *walk, struct frame_state *caller)
{
	const struct abi_registers *abi = walk->stack.abi;

	if (!abi->link || !walk->interrupted || !frame_knows(&walk->frame, abi->link))
		return;

	struct walk probe = *walk;
	uint64_t link = walk->frame.registers[abi->link];
	const bool elsewhere = look_up_signed(&probe, &link) && probe.table != walk->table;

	walk->pending |= probe.pending;
	if (!elsewhere || (frame_knows(caller, RETURN_ADDRESS) &&
			   same_address(caller->registers[RETURN_ADDRESS], link)))
		return;
	*caller = walk->frame;
	caller->known &= UINT64_C(1) << abi->frame_pointer | UINT64_C(1) << abi->stack_pointer;
	frame_set(caller, RETURN_ADDRESS, link);
}

static bool has_code_on_top(struct walk *walk)
{
	uint64_t word;

	return stack_copy_read(&walk->stack, walk->frame.registers[walk->stack.abi->stack_pointer],
			       &word) &&
	       walk->finder->find(walk->finder, word, NULL, NULL) != CODE_UNMAPPED;
}

/*
 * For a file's x86 code with no rule, which may have no frame either. Where its instructions do not
 * tell, an address of code on top of the stack may be its caller's or a stale one, so neither that
 * nor the frame pointer is believed: then this returns false.
 */
static bool prefer_inferred_rule(struct walk *walk, struct frame_state *caller)
{
	const struct abi_registers *abi = walk->stack.abi;

	if (abi->link || !walk->interrupted || !walk->table)
		return true;

	const struct cfi_row *rule = cfi_table_infer(walk->table, walk->offset);

	walk->rule = &undescribed; /* the table's own has not lasted */
	if (rule->kind == FRAME_UNDESCRIBED)
		return !has_code_on_top(walk);
	frame_follow_rule(&walk->frame, rule, &walk->stack, caller);
	caller->known &= UINT64_C(1) << abi->frame_pointer | UINT64_C(1) << abi->stack_pointer |
			 UINT64_C(1) << RETURN_ADDRESS;
	return frame_knows(caller, RETURN_ADDRESS);
}

enum step_result {
	STEPPED,
	OUT_OF_COPY,
	STUCK
};

static enum step_result step_in_copy(struct walk *walk)
{
	const enum frame_kind kind = walk->rule->kind;
	struct frame_state caller;

	if (kind == FRAME_STUB)
		return leave_stub(walk) ? STEPPED : STUCK;
	if (kind == FRAME_UNDESCRIBED) {
		frame_follow_pointer(&walk->frame, &walk->stack, &caller);
		prefer_link_register(walk, &caller);
		if (!prefer_inferred_rule(walk, &caller))
			return STUCK;
	} else {
		frame_follow_rule(&walk->frame, walk->rule, &walk->stack, &caller);
	}
	if (!frame_knows(&caller, RETURN_ADDRESS))
		return OUT_OF_COPY;
	if (!is_further_out(walk, &caller))
		return STUCK;
	keep_place_in_chain(walk, &caller);
	if (!enter(walk, caller.registers[RETURN_ADDRESS], kind == FRAME_SIGNAL))
		return STUCK;
	walk->frame = caller;
	if (kind == FRAME_UNDESCRIBED && walk->abi == ABI_ARM64)
		recover_stack_pointer(walk);
	return STEPPED;
}

static bool step_in_chain(struct walk *walk)
{
	if (!walk->chain_left)
		return false;
	walk->chain_left--;
	return enter(walk, *walk->chain++, false);
}

/*
 * The ABIs end a chain with a null frame pointer. That is believed only of a file's code that was
 * itself reached by frame pointer: anywhere else the register may just hold a zero.
 */
static bool is_end_of_chain(const struct walk *walk)
{
	const unsigned pointer = walk->stack.abi->frame_pointer;

	return walk->rule->kind == FRAME_UNDESCRIBED && walk->table &&
	       frame_knows(&walk->frame, pointer) && !walk->frame.registers[pointer];
}

/* Returns whether it came to the thread's entry point. */
static bool walk_registers(struct walk *walk, const struct user_state *user)
{
	const struct abi_registers *abi = abi_registers(user->abi);
	enum step_result result = STEPPED;

	walk->abi = user->abi;
	walk->frame.known = user->known;
	memcpy(walk->frame.registers, user->registers, sizeof(user->registers));
	frame_set(&walk->frame, RETURN_ADDRESS, user->ip);
	walk->stack = (struct stack_copy){ .abi = abi,
					   .start = user->registers[abi->stack_pointer],
					   .bytes = user->stack,
					   .size = user->stack_size };
	walk->addresses[walk->depth++] = user->ip;
	walk->interrupted = true;
	if (!look_up(walk, user->ip) || !borrow_rule_before_syscall(walk))
		return false;
	while (result == STEPPED && walk->rule->kind != FRAME_OUTERMOST) {
		const bool by_pointer = walk->rule->kind == FRAME_UNDESCRIBED;

		result = step_in_copy(walk);
		if (result == STEPPED && by_pointer && is_end_of_chain(walk))
			return true;
	}
	if (result == STUCK)
		return false;
	while (is_in_chain(walk) && step_in_chain(walk))
		;
	return walk->rule->kind == FRAME_OUTERMOST;
}

/*
 * With no registers, all that can be done is to stop where the chain leaves the code. Rules are
 * dear to load, so they are asked only whether a chain that ended well did so at an entry point.
 */
static bool walk_chain(struct walk *walk, uint64_t leaf)
{
	walk->addresses[walk->depth++] = leaf;
	for (size_t i = 0; i < walk->chain_left; i++) {
		if (walk->depth == STACK_DEPTH_LIMIT ||
		    walk->finder->find(walk->finder, walk->chain[i] - 1, NULL, NULL) ==
			    CODE_UNMAPPED)
			return false;
		walk->addresses[walk->depth++] = walk->chain[i] - 1;
	}
	return walk->depth > 1 && !walk->sample->callchain_cut &&
	       look_up(walk, walk->addresses[walk->depth - 1]) &&
	       walk->rule->kind == FRAME_OUTERMOST;
}

enum unwind_result unwind_user_stack(const struct record_sample *sample, struct code_finder *finder,
				     uint64_t addresses[STACK_DEPTH_LIMIT], size_t *depth)
{
	const struct user_state *user = sample->user;
	struct walk walk = { .sample = sample, .finder = finder };
	uint64_t leaf = sample->mode == MODE_USER ? sample->ip : 0;
	bool whole = true; /* a kernel thread has no user part */

	walk.addresses = addresses;
	if (sample->user_depth) {
		leaf = sample->callchain[sample->kernel_depth];
		walk.chain = &sample->callchain[sample->kernel_depth + 1];
		walk.chain_left = sample->user_depth - 1;
	}
	if (user && user->abi != ABI_NONE && user->ip &&
	    user->known >> abi_registers(user->abi)->stack_pointer & 1)
		whole = walk_registers(&walk, user);
	else if (leaf)
		whole = walk_chain(&walk, leaf);
	*depth = walk.depth;
	return walk.pending ? UNWIND_PENDING : whole ? UNWIND_WHOLE : UNWIND_CUT;
}
