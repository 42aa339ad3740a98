#include "core/collect/sample_stack.h"

#include "core/collect/dso_use.h"

/* The rings go on being drained meanwhile, so waiting costs memory and no sample. */
#define CFI_TIMEOUT (500 * MILLISECOND)
/* The first waits need the CFI of every blocked program at once, and each stands for a long time.
 */
#define WAIT_CFI_GRACE (1500 * MILLISECOND)

static const struct mapping *find_code(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_find(space, address);

	return mapping && mapping->mapped && (mapping->flags & MAPPING_EXEC) ? mapping : NULL;
}

static uint64_t offset_in(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}

/* Opens the process's language runtime at its first sample. NULL if it has none. */
static const struct mapped_dso *find_runtime_file(const struct sample_context *context)
{
	struct source *source = context->aggregator->synthesizer.source;
	struct process *process = context->task->process;
	const struct mapping *mapping = find_code(&process->space, process->runtime_address);

	if (!mapping || !(mapping->flags & MAPPING_RUNTIME)) {
		process_set_runtime(process, 0);
		return NULL;
	}
	if (!process->runtime) {
		const struct dso_user user = dso_user_of(mapping->mapped->dso, mapping,
							 process->pid, context->task->tid);

		process->runtime = source->open_runtime(source, &user);
	}
	return process->runtime ? mapping->mapped : NULL;
}

static void set_place(const struct sample_context *context, struct native_frame *frame)
{
	const struct mapping *mapping = find_code(&context->task->process->space, frame->address);

	if (mapping && mapping->mapped == context->runtime_file) {
		frame->place = PLACE_RUNTIME;
		frame->offset = offset_in(mapping, frame->address);
	} else if (mapping && mapping->mapped->dso->kind == DSO_JIT) {
		frame->place = PLACE_GENERATED;
	} else if (mapping) {
		frame->dso_name = mapping->mapped->dso->name;
	}
}

static bool runtime_has_code(const struct sample_context *context, uint64_t address)
{
	struct runtime *runtime = context->task->process->runtime;
	struct native_frame frame = { .address = address };

	set_place(context, &frame);
	return frame.place != PLACE_OTHER &&
	       runtime->ops->has_code(runtime, context->record, &frame);
}

static bool find_runtime_caller(struct cfi_finder *finder, struct native_frame *frame,
				const struct register_state *regs, const struct stack_dump *dump,
				struct register_state *caller)
{
	const struct sample_context *context = CONTAINER_OF(finder, struct sample_context, finder);
	struct runtime *runtime = context->task->process->runtime;

	set_place(context, frame);
	return runtime->ops->find_caller(runtime, context->record, frame, regs, dump, caller);
}

static enum cfi_lookup find_cfi(struct cfi_finder *finder, uint64_t address,
				struct cfi_table **table, uint64_t *offset)
{
	struct sample_context *context = CONTAINER_OF(finder, struct sample_context, finder);
	const struct aggregator *aggregator = context->aggregator;
	const struct mapping *mapping = find_code(&context->task->process->space, address);

	if (!mapping)
		return CODE_UNMAPPED;
	if (!table)
		return CODE_MAPPED;
	if (context->runtime_file && runtime_has_code(context, address))
		return CODE_RUNTIME;

	struct mapped_dso *mapped = process_dso(context->task->process, mapping);

	if (mapped->cfi_state == CFI_NOT_REQUESTED) {
		dso_note_use(context->aggregator, context->task, mapping, context->record->time);

		struct load_request *request =
			load_request_create(aggregator->loader, REQUEST_CFI, mapped->dso);

		/* The request holds the DSO, which keeps it in the set. */
		request->context = mapped;
		mapped->cfi_job = &request->job;
		load_request_send(request);
		mapped->cfi_state = CFI_PENDING;
		mapped->cfi_deadline = aggregator->live ? clock_now() + CFI_TIMEOUT : UINT64_MAX;
	}
	if (mapped->cfi_state == CFI_PENDING) {
		context->awaited = mapped;
		return CODE_PENDING;
	}
	*table = mapped->cfi;
	*offset = offset_in(mapping, address);
	return CODE_MAPPED;
}

void aggregator_take_cfi(struct aggregator *aggregator)
{
	for (struct load_request *reply; (reply = queue_pop(&aggregator->loader->cfi_replies));) {
		struct mapped_dso *mapped = reply->context;

		mapped->cfi = TAKE(reply->cfi);
		mapped->cfi_state = CFI_READY;
		load_request_destroy(reply);
	}
}

static uint32_t push_location(const struct sample_context *context, uint32_t caller,
			      const struct mapping *mapping, uint64_t address)
{
	struct builder *builder = &context->aggregator->builder;
	struct dso *dso = process_dso(context->task->process, mapping)->dso;
	const struct location location = {
		.tick = dso_is_generated(dso) ? MAX(clock_tick(context->record->time), 1) : 0,
		.offset = offset_in(mapping, address),
	};

	dso_note_use(context->aggregator, context->task, mapping, context->record->time);
	return builder_stack(builder, caller, builder_location(builder, dso, location));
}

static const struct mapping *code_or_unknown(const struct sample_context *context,
					     const struct space *space, uint64_t address)
{
	return find_code(space, address) ?: &context->aggregator->unknown;
}

static uint32_t push_caller(const struct sample_context *context, uint32_t caller,
			    const struct space *space, uint64_t address)
{
	return push_location(context, caller, code_or_unknown(context, space, address), address);
}

static const struct mapping *find_leaf(const struct sample_context *context)
{
	const struct record *record = context->record;
	struct space *space = &context->task->process->space;

	switch (record->sample.mode) {
	case MODE_KERNEL:
		return code_or_unknown(context, &context->aggregator->machine.kernel,
				       record->sample.ip);
	case MODE_GUEST_KERNEL:
		return &context->aggregator->guest_kernel;
	case MODE_GUEST_USER:
		return &context->aggregator->guest_user;
	case MODE_UNSAMPLED:
		return &context->aggregator->unsampled;
	case MODE_HYPERVISOR:
		return &context->aggregator->unknown;
	case MODE_USER:
		break;
	}
	space_use(space);

	const struct mapping *mapping = find_code(space, record->sample.ip);

	if (mapping)
		return mapping;
	synthesize_again(&context->aggregator->synthesizer, context->task, record->time);
	return code_or_unknown(context, space, record->sample.ip);
}

static bool may_wait(const struct sample_context *context)
{
	const uint64_t grace = context->record->sample.reason ? WAIT_CFI_GRACE : 0;

	return context->may_block &&
	       MAX(clock_now(), grace) - grace < context->awaited->cfi_deadline &&
	       !pool_is_stuck_on(&context->aggregator->loader->cfi_reader,
				 context->awaited->cfi_job);
}

static uint32_t push_mixed(const struct sample_context *context, uint32_t caller,
			   const struct mixed_frame *frame)
{
	const struct runtime_function *function = frame->function;
	struct aggregator *aggregator = context->aggregator;
	struct builder *builder = &aggregator->builder;

	if (!function)
		return push_caller(context, caller, &context->task->process->space, frame->address);
	if (!function->dso->first_time) {
		function->dso->first_time = context->record->time;
		loader_update(aggregator->loader, function->dso);
	}

	const struct location location = { .offset = runtime_offset(function->index, frame->line) };

	return builder_stack(builder, caller, builder_location(builder, function->dso, location));
}

/* Has the runtime name the native frames. */
static const struct mixed_stack *mix_frames(const struct sample_context *context, size_t depth,
					    bool cut)
{
	struct runtime *runtime = context->task->process->runtime;
	struct native_frame *frames = context->aggregator->native;
	struct mixed_stack *stack = context->aggregator->mixed;

	stack->depth = 0;
	stack->cut = cut;
	stack->collecting = false;
	for (size_t i = 0; i < depth; i++)
		set_place(context, &frames[i]);
	runtime->ops->symbolize(runtime, context->record, frames, depth, stack);
	if (!stack->depth)
		mixed_stack_push_native(stack, frames);
	return stack;
}

/* Gives the cell the user's frames, outermost first. False if that has to wait. */
static bool push_user_stack(struct sample_context *context, struct cell *cell)
{
	const struct record_sample *sample = &context->record->sample;
	const bool in_user = sample->mode == MODE_USER;
	const bool has_user = sample->user_depth || (sample->user && sample->user->abi != ABI_NONE);
	struct native_frame *frames = context->aggregator->native;
	size_t depth = 0;
	enum unwind_result result = in_user || sample->callchain_cut ? UNWIND_CUT : UNWIND_WHOLE;

	if (sample->has_stack && has_user)
		result = unwind_user_stack(sample, &context->finder, frames, &depth);
	if (result == UNWIND_PENDING && may_wait(context))
		return false;
	if (in_user && !depth)
		frames[depth++] = (struct native_frame){ .interrupted = true };
	if (in_user)
		frames[0].address = sample->ip;

	bool cut = result != UNWIND_WHOLE;

	if (context->runtime_file && depth) {
		const struct mixed_stack *stack = mix_frames(context, depth, cut);

		for (size_t i = sample->has_stack ? stack->depth : 1; i--;)
			cell->stack = push_mixed(context, cell->stack, &stack->frames[i]);
		cut = stack->cut;
		if (stack->collecting)
			cell->flags |= CELL_COLLECTING;
	} else {
		while (depth--)
			cell->stack =
				push_caller(context, cell->stack, &context->task->process->space,
					    frames[depth].address);
	}
	if (sample->has_stack && cut)
		cell->flags |= CELL_STACK_CUT;
	return true;
}

bool sample_push_stack(struct sample_context *context, struct cell *cell)
{
	const struct record_sample *sample = &context->record->sample;
	const struct mapping *leaf = find_leaf(context);
	/* Its registers and callchain are the host's, from the call that entered the guest. */
	const bool in_guest = mode_is_guest(sample->mode);
	const bool in_user = sample->mode == MODE_USER,
		   has_callers = sample->has_stack && !in_guest;

	context->finder = (struct cfi_finder){ find_cfi, find_runtime_caller };
	if (sample->has_stack)
		cell->flags |= CELL_HAS_STACK;
	if (context->task->process->runtime_address)
		context->runtime_file = find_runtime_file(context);
	if (has_callers || (in_user && context->runtime_file)) {
		if (!push_user_stack(context, cell))
			return false;
		if (in_user)
			return true;
	}
	/* A return address may lie past the end of its function, and the call before it cannot. */
	for (size_t i = has_callers ? sample->kernel_depth : 0; i > 1; i--)
		cell->stack =
			push_caller(context, cell->stack, &context->aggregator->machine.kernel,
				    sample->callchain[i - 1] - 1);
	/* A guest's addresses mean nothing here, and each would take a location and a cell. */
	cell->stack = push_location(context, cell->stack, leaf, in_guest ? 0 : sample->ip);
	return true;
}

bool sample_push_waker_stack(const struct sample_context *waiter, uint32_t *stack)
{
	const struct record *wait = waiter->record;
	const struct waking_thread *waking = &wait->sample.waking;
	struct cell cell = { .stack = *stack = NO_INDEX };

	if (!waking->user)
		return true;

	const struct record record = { RECORD_SAMPLE,
				       waking->pid,
				       waking->tid,
				       wait->cpu,
				       wait->time,
				       .sample = { wait->sample.event, .mode = MODE_KERNEL,
						   .has_stack = true, .user = waking->user,
						   .reason = wait->sample.reason } };
	struct sample_context context = { waiter->finder, waiter->aggregator, &record,
					  synthesize_task(&waiter->aggregator->synthesizer,
							  record.pid, record.tid, record.time),
					  .may_block = waiter->may_block };

	if (context.task->process->runtime_address)
		context.runtime_file = find_runtime_file(&context);

	const bool pushed = push_user_stack(&context, &cell);

	*stack = cell.stack;
	return pushed;
}
