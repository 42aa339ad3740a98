/*
 * The unwinder reads the stack dump as far as it goes, by each frame's CFI row or else its frame
 * pointer. Meanwhile it tracks its position in the callchain that the kernel collected from the
 * real stack by frame pointers, and continues along that where the dump ends.
 */
#include "core/unwind/unwind.h"

#include "core/unwind/caller.h"

enum {
	PLT_PUSH_LIMIT = 2,    /* a lazy PLT pushes an index and a link map */
	MIN_ADDRESS_BITS = 39, /* of arm64 */
	X86_SYSCALL_SIZE = 2,
	X86_RESULT_REGISTER = 0,
};

enum unwind_step {
	STEP_DONE,
	STEP_END_OF_DUMP,
	STEP_END_OF_STACK,
	STEP_FAILED
};

/* Sets the current table, offset and row. False if the address is not in code. */
static bool find_row(struct unwind_state *state, uint64_t address)
{
	static const struct cfi_row runtime_row = { .kind = FRAME_RUNTIME };
	struct cfi_table *table = NULL;
	uint64_t offset = 0;
	const enum cfi_lookup found = state->finder->find(state->finder, address, &table, &offset);

	state->pending |= found == CODE_PENDING;
	if (found != CODE_MAPPED && found != CODE_RUNTIME)
		return false;
	state->table = table;
	state->offset = offset;
	if (found == CODE_RUNTIME)
		state->row = &runtime_row;
	else
		state->row = table ? cfi_table_find(table, offset) : &row_without_cfi;
	return true;
}

/* On arm64 the bits above the address may hold a PAC. Tries each possible address size. */
static bool find_row_strip_pac(struct unwind_state *state, uint64_t *address)
{
	static const uint8_t address_bits[] = { 48, 47, 42, MIN_ADDRESS_BITS };

	if (find_row(state, *address))
		return true;
	for (size_t i = 0; state->abi == ABI_ARM64 && i < COUNT_OF(address_bits); i++) {
		if (state->pending || !(*address >> address_bits[i]))
			continue;
		*address &= (UINT64_C(1) << address_bits[i]) - 1;
		if (find_row(state, *address))
			return true;
	}
	return false;
}

/* Ignores pointer authentication codes. */
static bool same_address(uint64_t a, uint64_t b)
{
	return (a ^ b) << (64 - MIN_ADDRESS_BITS) == 0;
}

static void push_frame(struct unwind_state *state, uint64_t address, bool interrupted)
{
	state->frames[state->depth++] =
		(struct native_frame){ address, .interrupted = interrupted };
	state->interrupted = interrupted;
}

/* Adds the frame that resumes at this address. False if that is not code, or at the depth limit. */
static bool add_frame(struct unwind_state *state, uint64_t resume_address, bool interrupted)
{
	const bool had_cfi =
		state->row->kind == FRAME_PLAIN || state->row->kind == FRAME_WITH_RECORD;
	uint64_t address = resume_address - !interrupted;

	if (state->depth == STACK_DEPTH_LIMIT || !find_row_strip_pac(state, &address))
		return false;

	const enum cfi_frame_kind kind = state->row->kind;

	/* A frame pointer may as well have led to some pointer to a function. */
	if (kind == FRAME_ENTRY_STUB && !had_cfi)
		return false;
	/* These are returned to at their first byte, with no call before it. */
	push_frame(state,
		   address + (!interrupted && (kind == FRAME_SIGNAL || kind == FRAME_ENTRY_STUB)),
		   interrupted);
	return true;
}

/* A thread in sigreturn is past the end of the signal stub, whose last instruction that call is. */
static bool find_sigreturn(struct unwind_state *state)
{
	if (state->sample->mode != MODE_KERNEL || !find_row(state, state->frames[0].address - 1) ||
	    state->row->kind != FRAME_SIGNAL)
		return false;
	state->frames[0].address--;
	return true;
}

static bool is_from_table(const struct cfi_row *row)
{
	return row->kind != FRAME_NO_CFI && !row->inferred;
}

/*
 * On x86, glibc's CFI for clone ends just before the system call. In the parent that row still
 * holds after the call. The child, whose result is 0, starts there on a new stack, so this is its
 * outermost frame. False if unwinding cannot go on.
 */
static bool use_row_before_syscall(struct unwind_state *state)
{
	static const struct cfi_row outermost = { .kind = FRAME_OUTERMOST };
	const struct register_state *regs = &state->regs;
	const uint64_t syscall = state->frames[0].address - X86_SYSCALL_SIZE;

	if (state->abi == ABI_ARM64 || is_from_table(state->row) || !state->table ||
	    !register_known(regs, X86_RESULT_REGISTER))
		return true;
	if (!find_row(state, syscall) || is_from_table(state->row) ||
	    !find_row(state, syscall - 1) || !is_from_table(state->row) ||
	    state->row->kind != FRAME_PLAIN)
		return find_row(state, state->frames[0].address);
	if (regs->values[X86_RESULT_REGISTER])
		return true;
	state->row = &outermost;
	return state->sample->mode == MODE_KERNEL;
}

/* No PLT layout pushes a code address, so the first one on the stack is the return address. */
static bool unwind_plt(struct unwind_state *state)
{
	const struct abi_registers *abi = state->stack.abi;
	uint64_t *top = &state->regs.values[abi->stack_pointer], word;

	if (!register_known(&state->regs, abi->stack_pointer))
		return false;
	for (unsigned pushed = 0; pushed <= PLT_PUSH_LIMIT && !state->pending; pushed++) {
		if (!stack_dump_read(&state->stack, *top, &word))
			break;
		*top += abi->word_size;
		if (add_frame(state, word, false)) {
			register_set(&state->regs, RETURN_ADDRESS, word);
			return true;
		}
	}
	return false;
}

static bool has_frame_record(const struct unwind_state *state)
{
	const enum cfi_frame_kind kind = state->row->kind;

	return kind == FRAME_WITH_RECORD || kind == FRAME_NO_CFI || kind == FRAME_TRAMPOLINE ||
	       kind == FRAME_RUNTIME || switches_stack(kind);
}

/* The kernel's callchain is valid only while it agrees with each change of the frame pointer. */
static void advance_callchain(struct unwind_state *state, const struct register_state *caller)
{
	const unsigned reg = state->stack.abi->frame_pointer;

	if (!state->callchain_left)
		return;
	if (!register_known(caller, reg) || !register_known(&state->regs, reg)) {
		state->callchain_left = 0;
	} else if (caller->values[reg] != state->regs.values[reg]) {
		const bool agrees = same_address(*state->callchain, caller->values[RETURN_ADDRESS]);

		state->callchain_left =
			agrees && has_frame_record(state) ? state->callchain_left - 1 : 0;
		state->callchain++;
	}
}

static bool stack_pointer_advances(const struct unwind_state *state,
				   const struct register_state *caller)
{
	const unsigned reg = state->stack.abi->stack_pointer;
	const uint64_t from = state->regs.values[reg], to = caller->values[reg];

	/* A signal handler may run on an alternate stack, and a leaf may have no frame. */
	return register_known(caller, reg) &&
	       (to > from || state->row->kind == FRAME_SIGNAL || switches_stack(state->row->kind) ||
		(to == from && state->interrupted));
}

/*
 * On arm64 the frame record may lie anywhere in a frame, so following a frame pointer loses the
 * stack pointer. If the caller has a frame record too, its CFI row gives the record's offset in the
 * frame, and so the stack pointer.
 */
static void recover_stack_pointer(struct unwind_state *state)
{
	const struct abi_registers *abi = state->stack.abi;
	const struct cfi_row *row = state->row;

	if (row->kind == FRAME_NO_CFI || row->kind == FRAME_TRAMPOLINE ||
	    row->kind == FRAME_RUNTIME || switches_stack(row->kind))
		return;
	for (uint32_t i = 2; row->kind == FRAME_WITH_RECORD && i < row->op_count; i++) {
		if (row->ops[i].opcode != CFI_RESTORE || row->ops[i].reg != abi->frame_pointer)
			continue;
		if (row->ops[0].reg == abi->stack_pointer)
			state->regs.values[abi->stack_pointer] =
				state->regs.values[abi->frame_pointer] - row->ops[i].operand -
				row->ops[0].operand;
		return;
	}
	state->regs.known = 0;
}

/*
 * For a leaf with no CFI, as in arm64's vDSO. Had it made a call, the link register would point
 * back into it. So a link register that points into another DSO is the return address, which the
 * frame-pointer chain may skip.
 */
static void prefer_link_register(struct unwind_state *state, struct register_state *caller)
{
	const struct abi_registers *abi = state->stack.abi;

	if (!abi->link || !state->interrupted || !register_known(&state->regs, abi->link))
		return;

	struct unwind_state probe = *state;
	uint64_t link = state->regs.values[abi->link];
	const bool elsewhere = find_row_strip_pac(&probe, &link) && probe.table != state->table;

	state->pending |= probe.pending;
	if (state->table) /* the probe may have invalidated the row */
		state->row = cfi_table_find(state->table, state->offset);
	if (!elsewhere || (register_known(caller, RETURN_ADDRESS) &&
			   same_address(caller->values[RETURN_ADDRESS], link)))
		return;
	*caller = state->regs;
	caller->known &= UINT64_C(1) << abi->frame_pointer | UINT64_C(1) << abi->stack_pointer;
	register_set(caller, RETURN_ADDRESS, link);
}

/* arm64's entry points clear both registers, and may jump to a function that saves them. */
static bool has_null_record(const struct unwind_state *state, const struct register_state *caller)
{
	const struct abi_registers *abi = state->stack.abi;

	return abi->link && state->row->kind != FRAME_SIGNAL && !caller->values[RETURN_ADDRESS] &&
	       register_known(caller, abi->frame_pointer) && !caller->values[abi->frame_pointer];
}

static enum unwind_step step_in_dump(struct unwind_state *state)
{
	const enum cfi_frame_kind kind = state->row->kind;
	struct register_state caller;

	caller.known = 0;
	if (kind == FRAME_PLT)
		return unwind_plt(state) ? STEP_DONE : STEP_FAILED;
	if (may_be_frameless(state) ||
	    (kind == FRAME_RUNTIME &&
	     !state->finder->find_caller(state->finder, &state->frames[state->depth - 1],
					 &state->regs, &state->stack, &caller)))
		return STEP_FAILED;

	const bool by_frame_pointer = kind != FRAME_RUNTIME && find_caller(state, &caller);

	if (by_frame_pointer)
		prefer_link_register(state, &caller);
	if (!register_known(&caller, RETURN_ADDRESS))
		return STEP_END_OF_DUMP;
	if (!by_frame_pointer && has_null_record(state, &caller))
		return STEP_END_OF_STACK;
	if (!stack_pointer_advances(state, &caller))
		return STEP_FAILED;
	advance_callchain(state, &caller);
	if (!add_frame(state, caller.values[RETURN_ADDRESS], kind == FRAME_SIGNAL))
		return STEP_FAILED;
	state->regs = caller;
	if (by_frame_pointer && state->abi == ABI_ARM64)
		recover_stack_pointer(state);
	return STEP_DONE;
}

static bool step_in_callchain(struct unwind_state *state)
{
	state->regs.known = 0;
	if (!state->callchain_left || !has_frame_record(state))
		return false;
	state->callchain_left--;
	return add_frame(state, *state->callchain++, false);
}

static uint64_t register_or_zero(const struct register_state *regs, unsigned reg)
{
	return register_known(regs, reg) ? regs->values[reg] : 0;
}

static enum unwind_step step(struct unwind_state *state)
{
	struct native_frame *frame = &state->frames[state->depth - 1];

	frame->sp = register_or_zero(&state->regs, state->stack.abi->stack_pointer);
	frame->fp = register_or_zero(&state->regs, state->stack.abi->frame_pointer);
	if (state->row->kind == FRAME_OUTERMOST ||
	    (state->row->kind == FRAME_ENTRY_STUB && !state->interrupted))
		return STEP_END_OF_STACK;

	const enum unwind_step result = step_in_dump(state);

	if (result != STEP_END_OF_DUMP)
		return result;
	return step_in_callchain(state) ? STEP_DONE : STEP_FAILED;
}

/* On arm64, Go puts it one word below the stack pointer. */
static bool holds_its_record(const struct unwind_state *state, const struct register_state *caller)
{
	const struct abi_registers *abi = state->stack.abi;
	const uint64_t record = state->regs.values[abi->frame_pointer];

	return record + abi->word_size >= state->regs.values[abi->stack_pointer] &&
	       record < caller->values[abi->stack_pointer];
}

/*
 * A callback from C has a frame on each stack. Its frame pointer leads to the C code. Its row leads
 * on along the goroutine, where the runtime has put an address that stands for all of that code.
 */
static enum unwind_step step_over_callback(struct unwind_state *state, bool *skips_c)
{
	const struct abi_registers *abi = state->stack.abi;
	struct register_state caller;

	cfi_row_evaluate(state->row, &state->regs, &state->stack, &caller);
	state->goroutine_sp = 0;
	/* Until it has switched stacks, it is a frame like any other. */
	if (!register_known(&caller, RETURN_ADDRESS) || holds_its_record(state, &caller))
		return step(state);

	if (!*skips_c) {
		struct unwind_state through_c = *state;
		enum unwind_step result = STEP_DONE;

		through_c.goroutine_sp = caller.values[abi->stack_pointer];
		while (result == STEP_DONE && through_c.goroutine_sp)
			result = step(&through_c);
		if (result != STEP_FAILED) {
			*state = through_c;
			return result;
		}
		state->pending |= through_c.pending;
		*skips_c = true;
	}
	state->regs = caller;
	state->row = &row_without_cfi; /* the lookups since have invalidated it */
	state->callchain_left = 0;
	return add_frame(state, caller.values[RETURN_ADDRESS], true) ? STEP_DONE : STEP_FAILED;
}

/* Returns whether it reached the entry point of the thread or coroutine. */
static bool unwind_dump(struct unwind_state *state, const struct user_state *user)
{
	enum unwind_step result = STEP_DONE;
	bool skips_c = false;

	state->abi = user->abi;
	state->regs.known = user->known;
	memcpy(state->regs.values, user->registers, sizeof(user->registers));
	register_set(&state->regs, RETURN_ADDRESS, user->ip);
	state->stack =
		(struct stack_dump){ abi_registers(user->abi), user->ranges, user->range_count };
	push_frame(state, user->ip, true);
	state->goroutine_sp = user->goroutine_sp;
	if (!find_sigreturn(state) &&
	    (!find_row(state, user->ip) || !use_row_before_syscall(state)))
		return false;
	while (result == STEP_DONE)
		result = state->row->kind == FRAME_CALLBACK && !state->interrupted
				 ? step_over_callback(state, &skips_c)
				 : step(state);
	return result == STEP_END_OF_STACK;
}

/*
 * Without registers, the kernel's callchain can only be cut at its first non-code address. CFI is
 * costly to load, so it is used only to check whether an uncut callchain ends at an entry point.
 */
static bool unwind_callchain(struct unwind_state *state, uint64_t leaf)
{
	push_frame(state, leaf, true);
	for (size_t i = 0; i < state->callchain_left; i++) {
		if (state->depth == STACK_DEPTH_LIMIT || !is_code(state, state->callchain[i] - 1))
			return false;
		push_frame(state, state->callchain[i] - 1, false);
	}
	return state->depth > 1 && !state->sample->callchain_cut &&
	       find_row(state, state->frames[state->depth - 1].address) &&
	       state->row->kind == FRAME_OUTERMOST;
}

enum unwind_result unwind_user_stack(const struct record_sample *sample, struct cfi_finder *finder,
				     struct native_frame frames[STACK_DEPTH_LIMIT], size_t *depth)
{
	const struct user_state *user = sample->user;
	struct unwind_state state = { .sample = sample, .finder = finder };
	uint64_t leaf = sample->mode == MODE_USER ? sample->ip : 0;
	bool complete = true; /* a kernel thread has no user part */

	state.frames = frames;
	if (sample->user_depth) {
		leaf = sample->callchain[sample->kernel_depth];
		state.callchain = &sample->callchain[sample->kernel_depth + 1];
		state.callchain_left = sample->user_depth - 1;
	}
	if (user && user->abi != ABI_NONE && user->ip &&
	    user->known >> abi_registers(user->abi)->stack_pointer & 1)
		complete = unwind_dump(&state, user);
	else if (leaf)
		complete = unwind_callchain(&state, leaf);
	*depth = state.depth;
	return state.pending ? UNWIND_PENDING : complete ? UNWIND_WHOLE : UNWIND_CUT;
}
