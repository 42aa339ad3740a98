#include "sources/symbolize/v8/frames.h"

#include "sources/symbolize/runtime/packages.h"

enum {
	WORD = sizeof(uint64_t),
	LEAF_FRAME_LIMIT = 10, /* from a leaf to the function that it works for */
	ARM64_ADDRESS_BITS = 48,
	ARM64_ENTRY_SAVES = 18 * WORD, /* registers that lie above an entry's frame record */
	NOTICE_SAMPLES = 10,

	/* The interpreter's registers, by their DWARF numbers. */
	X86_BYTECODE_OFFSET = 9,
	X86_BYTECODE = 12,
	ARM64_BYTECODE_OFFSET = 19,
	ARM64_BYTECODE = 20,
};

/* Where one native frame is. */
struct code_site {
	const struct native_frame *frame;
	const struct v8_frame *seen; /* or NULL */
	struct v8_sighting sighting;
	const struct v8_builtin *builtin; /* or NULL */
	uint32_t offset;		  /* in that */
};

static struct code_site site_of(struct v8_sample *sample, const struct native_frame *frame)
{
	struct code_site site = { frame, .seen = v8_sample_frame(sample, frame) };

	site.sighting = v8_sample_sighting(sample, frame, site.seen);
	site.builtin = v8_sample_builtin(sample, frame, &site.sighting, &site.offset);
	return site;
}

/* NULL for a builtin too, which this may be the first to recognise. */
static struct v8_code *find_code(const struct v8_sample *sample, struct code_site *site)
{
	struct v8_process *process = sample->process;

	if (site->builtin)
		return NULL;

	struct v8_sighting sighting = site->sighting;

	/* With the function at hand, baseline code need not be read twice. */
	if (site->seen && !site->frame->interrupted)
		sighting.function = site->seen->function;

	struct v8_code *code = v8_code_find(&process->codes, &process->heap,
					    &sample->file->builtins.bytecodes, &sighting);

	if (!code && v8_sample_find_copy(sample, sighting.address))
		site->builtin = v8_sample_builtin(sample, site->frame, &sighting, &site->offset);
	return code;
}

static struct v8_frame_state state_of(const struct v8_sample *sample, const struct code_site *site,
				      const struct v8_code *code)
{
	const struct v8_file *file = sample->file;
	const struct v8_builtin *builtin = site->builtin;

	/* A handler that has no frame runs on the interpreter's, which says all that is needed. */
	if (site->frame->interrupted && builtin && builtin->role != BUILTIN_HANDLER)
		return v8_builtin_state(
			cursor_over(file->builtins.code + builtin->offset, builtin->size),
			site->offset, file->layout.abi);
	if (!site->frame->interrupted || !code)
		return (struct v8_frame_state){ .place = RETURN_IN_FRAME };
	return (code->kind == V8_CODE_BASELINE ? v8_baseline_state : v8_compiled_state)(
		v8_code_instructions(code), site->frame->address - code->start, file->layout.abi);
}

/* For a frame that the unwinder has not placed. */
static struct native_frame frame_returned_to(const struct v8_sample *sample, uint64_t address)
{
	if (sample->file->layout.abi == ABI_ARM64) /* it may be signed */
		address &= (UINT64_C(1) << ARM64_ADDRESS_BITS) - 1;
	return (struct native_frame){ address - 1, .place = PLACE_GENERATED };
}

/* BPF has a hash only for an address in code. */
static bool is_return_address(const struct v8_sample *sample, uint64_t address)
{
	const struct native_frame frame = frame_returned_to(sample, address);
	const struct v8_sighting sighting = v8_sample_sighting(sample, &frame, NULL);
	uint32_t offset;

	return sighting.code_hash || v8_sample_builtin(sample, &frame, &sighting, &offset);
}

static bool return_without_frame(const struct v8_sample *sample, struct v8_frame_state state,
				 const struct register_state *regs, struct register_state *caller)
{
	const struct abi_registers *abi = sample->dump.abi;
	uint64_t sp = regs->values[abi->stack_pointer], address = regs->values[abi->link];

	if (state.place == RETURN_ON_STACK) {
		if (!stack_dump_read(&sample->dump, sp + state.slot, &address))
			return false;
		sp += state.slot + WORD;
	} else if (state.place != RETURN_IN_LINK || !register_known(regs, abi->link)) {
		return false;
	}
	if (state.is_guess && !is_return_address(sample, address))
		return false;
	register_set(caller, RETURN_ADDRESS, address);
	register_set(caller, abi->stack_pointer, sp);
	register_set(caller, abi->frame_pointer, regs->values[abi->frame_pointer]);
	return true;
}

/* Leaves the return address unknown past the end of the copy. */
static void find_caller(const struct v8_sample *sample, struct code_site *site,
			const struct register_state *regs, struct register_state *caller)
{
	const struct abi_registers *abi = sample->dump.abi;
	const uint64_t fp = site->frame->fp;
	uint64_t caller_fp, address;

	if (!fp || (site->frame->interrupted &&
		    return_without_frame(sample, state_of(sample, site, find_code(sample, site)),
					 regs, caller)))
		return;
	if (!stack_dump_read(&sample->dump, fp, &caller_fp) ||
	    !stack_dump_read(&sample->dump, fp + WORD, &address))
		return;

	const bool saves = abi->link && site->builtin && site->builtin->role == BUILTIN_ENTRY;

	register_set(caller, RETURN_ADDRESS, address);
	register_set(caller, abi->stack_pointer,
		     fp + 2 * sizeof(fp) + (saves ? ARM64_ENTRY_SAVES : 0));
	register_set(caller, abi->frame_pointer, caller_fp);
}

static bool is_v8_code(const struct v8_file *file, const struct native_frame *frame)
{
	return frame->place == PLACE_GENERATED ||
	       (frame->place == PLACE_RUNTIME &&
		frame->offset - file->builtins.file_offset < file->builtins.size);
}

bool v8_has_code(struct runtime *runtime, UNUSED const struct record *record,
		 const struct native_frame *frame)
{
	return is_v8_code(CONTAINER_OF(runtime_process_of(runtime)->file, struct v8_file, base),
			  frame);
}

bool v8_find_caller(struct runtime *runtime, const struct record *record,
		    const struct native_frame *frame, const struct register_state *regs,
		    UNUSED const struct stack_dump *dump, struct register_state *caller)
{
	struct v8_sample sample = v8_sample_open(runtime, record);
	struct code_site site = { .frame = frame };

	if (frame->interrupted || sample.dump.abi->link)
		site = site_of(&sample, frame);
	find_caller(&sample, &site, regs, caller);
	return true;
}

static void push_named(const struct v8_sample *sample, const char *name, struct mixed_stack *stack)
{
	struct idmap_entry *entry = idmap_put(&sample->file->named_builtins, (uintptr_t)name);

	if (!entry->pointer)
		entry->pointer = (void *)packages_add(
			&sample->process->base,
			&(struct function_description){ "builtins", .name = name });
	mixed_stack_push_function(stack, entry->pointer, 0);
}

static bool lacks_bpf(const struct v8_sample *sample)
{
	return *sample->process->base.context->maps->failure.text;
}

/* A perf map may name generated code, but is worth asking for only if nothing else will. */
static void push_unknown(const struct v8_sample *sample, const struct code_site *site,
			 enum v8_frame_kind kind, struct mixed_stack *stack)
{
	if (site->builtin &&
	    (kind == V8_FRAME_OF_STUB || (kind == V8_FRAME_UNKNOWN && site->frame->interrupted)))
		push_named(sample, site->builtin->name, stack);
	else if (lacks_bpf(sample) || sample->process->base.refused)
		mixed_stack_push_native(stack, site->frame);
	else
		push_named(sample,
			   kind == V8_FRAME_OF_WASM ? "(WebAssembly)" : "[unknown JavaScript]",
			   stack);
}

/* The frame has the offset of the last call. A handler keeps the present one in a register. */
static uint64_t live_bytecode_offset(const struct v8_sample *sample,
				     const struct native_frame *frame)
{
	const struct user_state *user = sample->record->sample.user;
	const bool is_arm = sample->file->layout.abi == ABI_ARM64;
	const unsigned array = is_arm ? ARM64_BYTECODE : X86_BYTECODE;
	const unsigned offset = is_arm ? ARM64_BYTECODE_OFFSET : X86_BYTECODE_OFFSET;
	uint64_t bytecode;

	return user && user->ip == frame->address &&
			       user->known >> array & user->known >> offset & 1 &&
			       stack_dump_read(&sample->dump, frame->fp + V8_FRAME_BYTECODE,
					       &bytecode) &&
			       bytecode == user->registers[array]
		       ? user->registers[offset]
		       : 0;
}

/* Pushes the function of a frame, by what the frame itself says. False if that is unknown. */
static bool push_activation(const struct v8_sample *sample, const struct code_site *site,
			    const struct v8_activation *activation, struct mixed_stack *stack)
{
	struct v8_process *process = sample->process;
	const struct v8_function_id *id = &activation->function;
	struct v8_function *function =
		id->script_id ? v8_function_find(&process->functions, &process->heap, id) : NULL;
	const bool in_handler = site->builtin && site->builtin->role == BUILTIN_HANDLER;

	if (function)
		mixed_stack_push_function(
			stack, function->named,
			v8_bytecode_line(function, &process->heap, id,
					 in_handler && site->frame->interrupted
						 ? live_bytecode_offset(sample, site->frame)
						 : activation->bytecode_offset));
	return function;
}

/* For code that is no function's own. With has_frame, nothing further out has this frame. */
static void push_stub(const struct v8_sample *sample, const struct code_site *site, bool has_frame,
		      struct mixed_stack *stack)
{
	const struct v8_builtins *builtins = &sample->file->builtins;
	const enum v8_builtin_role role = site->builtin ? site->builtin->role : BUILTIN_INTERPRETER;
	const bool may_run_script =
		role == BUILTIN_INTERPRETER || role == BUILTIN_HANDLER || site->frame->interrupted;

	if (role == BUILTIN_FUNCTION)
		push_named(sample, site->builtin->name, stack);
	if (!has_frame)
		return;

	const struct v8_activation activation =
		v8_sample_activation(sample, site->frame, site->seen, may_run_script);
	const struct v8_function_id *id = &activation.function;

	if (id->shared && !id->script_id) {
		if (role != BUILTIN_FUNCTION && id->literal_id < builtins->by_id.count &&
		    builtins->by_id.items[id->literal_id].role == BUILTIN_FUNCTION)
			push_named(sample, builtins->by_id.items[id->literal_id].name, stack);
	} else if (activation.kind != V8_FRAME_OF_STUB &&
		   !push_activation(sample, site, &activation, stack) && may_run_script &&
		   role != BUILTIN_FUNCTION) {
		push_unknown(sample, site, activation.kind, stack);
	}
}

/* Pushes the functions that were inlined there, and then the compiled one. Or else nothing. */
static bool push_compiled(const struct v8_sample *sample, const struct v8_code *code,
			  uint64_t address, struct mixed_stack *stack)
{
	struct v8_process *process = sample->process;
	struct v8_position position = v8_position_at(&code->spans, address - code->start);
	const bool is_prologue = code->kind == V8_CODE_BASELINE && code->spans.count &&
				 address - code->start < code->spans.items->offset;
	const size_t depth = stack->depth;

	while (position.inlining <= code->inlinings.count) {
		const struct v8_inlining *inlining =
			position.inlining ? &code->inlinings.items[position.inlining - 1] : NULL;
		const struct v8_function_id *id = inlining ? &inlining->function : &code->function;
		const struct v8_function *function =
			id->script_id ? v8_function_find(&process->functions, &process->heap, id)
				      : NULL;

		if (!function)
			break;
		mixed_stack_push_function(stack, function->named,
					  is_prologue ? function->first_line
						      : v8_function_line(function, position));
		if (!inlining || !sample->record->sample.has_stack)
			return true;
		position = inlining->call;
	}
	stack->depth = depth;
	return false;
}

static struct v8_code *prove_code(const struct v8_sample *sample, const struct code_site *site)
{
	return v8_code_prove(&sample->process->codes, &sample->process->heap,
			     &sample->file->builtins.bytecodes, &site->sighting);
}

static bool push_code(const struct v8_sample *sample, const struct code_site *site, bool has_frame,
		      struct mixed_stack *stack)
{
	struct v8_process *process = sample->process;
	const struct v8_code *code = prove_code(sample, site);

	if (code && code->kind == V8_CODE_STUB)
		push_stub(sample, site, has_frame, stack);
	else if (code && code->kind == V8_CODE_REGEXP)
		push_named(sample, "(regular expression)", stack);
	if (!code || code->kind < V8_CODE_BASELINE ||
	    push_compiled(sample, code, site->frame->address, stack))
		return code;
	/* A function that had not been needed so far may have moved since the code was read. */
	if (!code->function.script_id || code->read_at >= sample->record->time ||
	    process->base.gone)
		return false;
	v8_code_forget(&process->codes, &process->heap, code);
	code = prove_code(sample, site);
	return code && push_compiled(sample, code, site->frame->address, stack);
}

static void push_generated(const struct v8_sample *sample, struct code_site *site,
			   const struct v8_code *code, bool has_frame, struct mixed_stack *stack)
{
	const bool is_baseline = code && code->kind == V8_CODE_BASELINE;

	/* Its return address was not found, so the frame is that of its caller. */
	if (has_frame && state_of(sample, site, code).place != RETURN_IN_FRAME) {
		push_stub(sample, site, true, stack);
		return;
	}
	struct v8_activation activation = { .kind = V8_FRAME_OF_STUB };

	if (has_frame)
		activation = v8_sample_activation(sample, site->frame, site->seen, is_baseline);
	site->sighting.function = activation.function;
	if (push_code(sample, site, has_frame, stack))
		return;
	/* What comes before a function's frame can go to its caller. */
	if (!has_frame && is_baseline)
		return;
	activation.bytecode_offset = 0;
	if (!push_activation(sample, site, &activation, stack))
		push_unknown(sample, site, activation.kind, stack);
	else if (!is_baseline)
		stack->cut = true; /* what was inlined into it is missing */
}

static void push_frames(struct v8_sample *sample, const struct native_frame *frames, size_t count,
			struct mixed_stack *stack)
{
	const bool has_stack = sample->record->sample.has_stack;
	struct code_site leaf = {};

	for (size_t i = 0; i < count && (has_stack || !stack->depth); i++) {
		const struct native_frame *frame = &frames[i];

		if (!is_v8_code(sample->file, frame)) {
			if (leaf.frame && !stack->depth) /* it works for no function */
				push_unknown(sample, &leaf, V8_FRAME_OF_STUB, stack);
			mixed_stack_push_native(stack, frame);
			continue;
		}
		const bool has_frame = !frame->interrupted || i + 1 == count ||
				       frame[1].fp != frame->fp || !frame->fp;
		struct code_site site = site_of(sample, frame);
		const struct v8_code *code = find_code(sample, &site);

		if (site.builtin)
			push_stub(sample, &site, has_frame, stack);
		else
			push_generated(sample, &site, code, has_frame, stack);
		if (!i)
			leaf = site;
	}
	if (leaf.frame && !stack->depth)
		push_unknown(sample, &leaf, V8_FRAME_OF_STUB, stack);
}

/* For a sample with no stack, unwinds the few frames that it has a copy of. Returns their count. */
static size_t unwind_leaf(struct v8_sample sample, struct native_frame frames[LEAF_FRAME_LIMIT])
{
	const struct user_state *user = sample.record->sample.user;
	const struct abi_registers *abi = sample.dump.abi;
	struct register_state regs = { .known = user->known };
	size_t count = 1;

	memcpy(regs.values, user->registers, sizeof(user->registers));
	for (;; count++) {
		struct native_frame *frame = &frames[count - 1];

		frame->sp = regs.values[abi->stack_pointer];
		frame->fp = regs.values[abi->frame_pointer];

		struct code_site site = site_of(&sample, frame);
		struct register_state caller = {};

		if (count == LEAF_FRAME_LIMIT ||
		    (site.builtin && site.builtin->role == BUILTIN_ENTRY) ||
		    (count > 1 && site.seen && site.seen->function.script_id))
			return count;
		find_caller(&sample, &site, &regs, &caller);
		if (!register_known(&caller, RETURN_ADDRESS))
			return count;
		frames[count] = frame_returned_to(&sample, caller.values[RETURN_ADDRESS]);
		regs = caller;
	}
}

static void note_missing_bpf(const struct v8_sample *sample)
{
	const struct runtime_context *context = sample->process->base.context;

	if (lacks_bpf(sample) && ++sample->file->late_samples == NOTICE_SAMPLES)
		notices_post(
			context->notices, NOTICE_HINT, "runtime JavaScript",
			"JavaScript that is not optimised has names only with stacks, and some "
			"are missing: %s",
			context->maps->failure.text);
}

void v8_symbolize(struct runtime *runtime, const struct record *record,
		  const struct native_frame *frames, size_t count, struct mixed_stack *stack)
{
	struct v8_sample sample = v8_sample_open(runtime, record);
	struct native_frame top[LEAF_FRAME_LIMIT] = { frames[0] };

	if (!sample.frames && is_v8_code(sample.file, frames))
		note_missing_bpf(&sample);
	if (!record->sample.has_stack && sample.frames && is_v8_code(sample.file, frames)) {
		count = unwind_leaf(sample, top);
		frames = top;
	}
	push_frames(&sample, frames, count, stack);
	v8_sample_close(&sample);
}
