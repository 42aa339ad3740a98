#include "core/collect/aggregator.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/collect/data_address.h"
#include "core/topology/cpuset.h"
#include "core/unwind/unwind.h"

/* The rings go on being drained meanwhile, so waiting costs memory and no sample. */
#define CFI_TIMEOUT (500 * MILLISECOND)
/* Over a second, so that an interval of that length has its names read once. */
#define PRELOAD_PERIOD (1100 * MILLISECOND)
/* How often a symbolizer hears which process runs its DSO. */
#define USER_PERIOD (100 * MILLISECOND)

#define UNSAMPLED "[unsampled]"

/* One sample on its way into a cell. */
struct sample_context {
	struct cfi_finder finder;
	struct aggregator *aggregator;
	const struct record *record;
	struct task *task;
	bool may_block;
	const struct mapped_dso *awaited;      /* whose CFI it waits for */
	const struct mapped_dso *runtime_file; /* NULL unless the process has a runtime open */
};

static struct mapping map_opaque(struct machine *machine, enum dso_kind kind, const char *name)
{
	struct mapped_dso *mapped = dsos_add_private(
		&machine->dsos, dso_create(kind, name, &(struct file_id){}, NO_ID));

	mapped->mappings++;
	return (struct mapping){ .end = UINT64_MAX, .mapped = mapped };
}

void aggregator_init(struct aggregator *aggregator, struct source *source,
		     struct symbolizer_factory *symbolizers, struct loader *loader,
		     const struct order *order)
{
	*aggregator = (struct aggregator){
		.interval_number = 1,
		.symbolizers = symbolizers,
		.loader = loader,
		.live = source->live,
		.native = mem_resize(NULL, STACK_DEPTH_LIMIT, sizeof(*aggregator->native)),
		.mixed = mem_resize(NULL, 1, sizeof(*aggregator->mixed)),
	};
	machine_init(&aggregator->machine);
	aggregator->unknown = map_opaque(&aggregator->machine, DSO_UNKNOWN, "[unknown]");
	aggregator->unsampled = map_opaque(&aggregator->machine, DSO_UNKNOWN, UNSAMPLED);
	aggregator->guest_kernel =
		map_opaque(&aggregator->machine, DSO_GUEST_KERNEL, "[guest kernel]");
	aggregator->guest_user = map_opaque(&aggregator->machine, DSO_UNKNOWN, "[guest user]");
	synthesizer_init(&aggregator->synthesizer, &aggregator->machine, source, order);
	builder_init(&aggregator->builder, 0);
}

void aggregator_deinit(struct aggregator *aggregator)
{
	interval_release(builder_seal(&aggregator->builder, 0, NULL));
	machine_deinit(&aggregator->machine);
	free(aggregator->native);
	free(aggregator->mixed);
}

static struct dso_user user_of(const struct dso *dso, const struct mapping *mapping, int pid,
			       int tid)
{
	return (struct dso_user){ dso->kind, pid, tid,
				  .map = { mapping->start, mapping->end, mapping->offset,
					   mapping->flags, dso->path ?: dso->name, dso->id } };
}

static void open_symbolizer(const struct aggregator *aggregator, struct dso *dso,
			    struct dso_user user, uint64_t time)
{
	struct dso *parent = dso->parent;

	if (parent && !parent->symbolizer)
		open_symbolizer(aggregator, parent,
				user_of(parent, &(struct mapping){}, parent->pid, parent->pid),
				time);
	user.parent = parent ? parent->symbolizer : NULL;
	dso->first_time = time;
	dso->symbolizer = aggregator->symbolizers->open(aggregator->symbolizers, &user);
}

static bool needs_preload(const struct dso *dso)
{
	return dso->kind == DSO_FILE && dso->symbolizer &&
	       dso->symbolizer->ops->needs_preload(dso->symbolizer);
}

/* Has the DSO loaded on its first sample, and lets its symbolizer know who runs it. */
static void note_use(const struct sample_context *context, const struct mapping *mapping)
{
	struct aggregator *aggregator = context->aggregator;
	const struct task *task = context->task;
	struct mapped_dso *mapped = process_dso(task->process, mapping);
	const uint64_t time = context->record->time;

	if (mapped->active && time < mapped->seen_time + USER_PERIOD)
		return;

	struct dso *dso = mapped->dso;
	const struct dso_user user = user_of(dso, mapping, task->process->pid, task->tid);

	if (dso->symbolizer)
		dso->symbolizer->ops->set_user(dso->symbolizer, &user);
	else
		open_symbolizer(aggregator, dso, user, time);
	if ((!mapped->active || time > mapped->seen_time + 2 * PRELOAD_PERIOD) &&
	    needs_preload(dso))
		aggregator->preload_due = aggregator->last_wakeup = time;
	if (!mapped->active || (dso_is_generated(dso) && aggregator->live))
		loader_update(aggregator->loader, dso);
	mapped->seen_time = time;
	mapped->active = true;
}

/* The parent may go on to replace its generated code, so its child takes the names at once. */
static void inherit_generated(struct aggregator *aggregator, const struct record *fork)
{
	const struct process *process = idmap_pointer(&aggregator->machine.processes, fork->pid);
	struct dso *dso = process && process->generated ? process->generated->dso : NULL;

	if (!aggregator->live || !dso || dso->symbolizer || !dso->parent ||
	    order_has_queued(aggregator->synthesizer.order, RECORD_EXEC, fork->pid))
		return;
	open_symbolizer(aggregator, dso, user_of(dso, &(struct mapping){}, fork->pid, fork->tid),
			fork->time);
	loader_update(aggregator->loader, dso);
}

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
		const struct dso_user user =
			user_of(mapping->mapped->dso, mapping, process->pid, context->task->tid);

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
		note_use(context, mapping);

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

	note_use(context, mapping);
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
	return context->may_block && clock_now() < context->awaited->cfi_deadline &&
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

/* Gives the cell its stack. False if that has to wait. */
static bool push_stack(struct sample_context *context, struct cell *cell)
{
	const struct record_sample *sample = &context->record->sample;
	const struct mapping *leaf = find_leaf(context);
	/* Its registers and callchain are the host's, from the call that entered the guest. */
	const bool in_guest = mode_is_guest(sample->mode);
	const bool in_user = sample->mode == MODE_USER,
		   has_callers = sample->has_stack && !in_guest;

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

static uint32_t add_thread(struct aggregator *aggregator, struct task *task, enum cpu_mode mode)
{
	const struct process *process = task->process;
	struct thread thread = {
		process->pid,
		task->tid,
		process->uid,
		process->life,
		task->comm,
		process->comm,
		.cgroup = process->cgroup,
	};

	/* The idle task runs no user code and no guest: this task is outside our pid namespace. */
	if ((process->pid == 0 && (mode == MODE_USER || mode_is_guest(mode))) ||
	    mode == MODE_UNSAMPLED) {
		thread.comm = thread.process_comm =
			mode == MODE_UNSAMPLED ? UNSAMPLED : "[outside]";
		return builder_thread(&aggregator->builder, &thread);
	}
	if (task->interval != aggregator->interval_number ||
	    task->process_version != process->version) {
		task->interval = aggregator->interval_number;
		task->process_version = process->version;
		task->index = builder_thread(&aggregator->builder, &thread);
	}
	return task->index;
}

static const struct mapping *locate_data(const struct sample_context *context,
					 struct data_address *found)
{
	const struct record *record = context->record;
	struct aggregator *aggregator = context->aggregator;
	const struct process *process = context->task->process;
	const struct mapping *mapping =
		data_address_locate(&aggregator->machine, process, record, found);
	/* On every supported machine, the kernel has the upper half. */
	const bool in_process =
		strchr(".sX", found->detail.level) && record->sample.data_address <= INT64_MAX;

	if (in_process && synthesize_data(&aggregator->synthesizer, context->task, record->time,
					  found->detail.level == 'X'))
		return data_address_locate(&aggregator->machine, process, record, found);
	return mapping;
}

/* Sets the user stack of the thread that ended a wait, or NO_INDEX. False if that has to wait. */
static bool push_waker_stack(const struct sample_context *waiter, uint32_t *stack)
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

static enum wait_reason find_reason(const struct sample_context *context)
{
	const struct record_sample *sample = &context->record->sample;
	struct runtime *runtime = context->runtime_file ? context->task->process->runtime : NULL;

	return sample->reason == WAIT_LOCK && runtime && runtime->ops->is_global_lock &&
			       runtime->ops->is_global_lock(runtime, sample->data_address)
		       ? WAIT_GIL
		       : sample->reason;
}

static void mark_wait(struct cell *cell, const struct record_sample *sample)
{
	cell->flags |= CELL_WAIT | (sample->progress == WAIT_PENDING ? CELL_PENDING : 0) |
		       (sample->progress == WAIT_CONTINUED ? CELL_CONTINUED : 0);
	cell->longest = (float)clock_seconds(sample->longest);
}

static uint32_t add_detail(const struct sample_context *context, uint32_t waker_stack)
{
	const struct record_sample *sample = &context->record->sample;
	struct builder *builder = &context->aggregator->builder;
	struct data_address data = { .detail = { NO_INDEX, NO_ID, .location = NO_INDEX,
						 .uninterruptible = sample->uninterruptible,
						 .reason = find_reason(context),
						 .waker_stack = waker_stack,
						 .waker = sample->waker } };

	if (sample->event->has_data_address && sample->data_address) {
		const struct mapping *mapping = locate_data(context, &data);

		if (mapping)
			data.detail.dso = builder_dso(builder, mapping->mapped->dso);
		if (mapping && data.in_image) {
			note_use(context, mapping);
			data.detail.location = builder_location(
				builder, mapping->mapped->dso,
				(struct location){ .is_data = true, .offset = data.image_offset });
		}
	} else if (!sample->reason) {
		return NO_INDEX;
	}
	return builder_detail(builder, &data.detail);
}

static bool apply_sample(struct aggregator *aggregator, const struct record *record, bool may_block)
{
	const struct record_sample *sample = &record->sample;
	const int event = builder_event(&aggregator->builder, sample->event);
	struct task *task =
		synthesize_task(&aggregator->synthesizer, record->pid, record->tid, record->time);
	struct sample_context context = {
		{ find_cfi, find_runtime_caller }, aggregator, record, task, .may_block = may_block
	};
	struct cell cell = {
		.stack = NO_INDEX,
		.cpu = record->cpu < CPU_LIMIT ? record->cpu : NO_ID,
		.event = event,
		.samples = sample->count,
		.cpu_seconds = -1,
		.weight = sample->weight,
	};
	uint32_t waker_stack;

	if (event < 0)
		return true;
	if (!task->exited)
		task->last_time = record->time;
	if (sample->mode == MODE_KERNEL || sample->mode == MODE_GUEST_KERNEL)
		cell.flags = CELL_KERNEL;
	if (sample->mode == MODE_KERNEL && record->pid == 0)
		cell.flags |= CELL_IDLE_TASK;
	if (sample->event->unit == WEIGHT_WAIT_TIME)
		mark_wait(&cell, sample);
	if (!push_stack(&context, &cell) || !push_waker_stack(&context, &waker_stack))
		return false;
	synthesize_owner(&aggregator->synthesizer, task->process, record->time);
	cell.thread = add_thread(aggregator, task, sample->mode);
	cell.detail = add_detail(&context, waker_stack);
	builder_add(&aggregator->builder, &cell);
	return true;
}

static void apply_loss(struct aggregator *aggregator, const struct record *record)
{
	const int index =
		record->lost.event ? builder_event(&aggregator->builder, record->lost.event) : -1;

	if (index < 0)
		return;
	struct interval_event *event = &aggregator->builder.interval->events.items[index];

	if (record->kind == RECORD_SCALED)
		event->scaled = true;
	else
		*(record->kind == RECORD_THROTTLE ? &event->throttled : &event->lost) +=
			record->lost.count;
}

static void apply_surplus(struct aggregator *aggregator, const struct record *record)
{
	const struct interval *interval = aggregator->builder.interval;
	const int event = interval_find_event(interval, record->lost.event);
	uint64_t total = 0;

	array_each(cell, &interval->cells)
		total += cell->event == event ? cell->weight : 0;
	array_each(cell, &interval->cells)
		if (cell->event == event && total)
			cell->weight -=
				(uint64_t)((double)cell->weight *
					   (double)MIN(record->lost.count, total) / (double)total);
}

static void note_short_life(struct aggregator *aggregator, const struct record *exit)
{
	const struct process *process = idmap_pointer(&aggregator->machine.processes, exit->tid);

	if (process && process->fork_time && exit->time < process->fork_time + SHORT_LIFE)
		idmap_put(&aggregator->builder.interval->short_lives, process->life)->number =
			short_lived_id(process->comm);
}

bool aggregator_apply(struct aggregator *aggregator, const struct record *record, bool may_block)
{
	switch (record->kind) {
	case RECORD_SAMPLE:
		return apply_sample(aggregator, record, may_block);
	case RECORD_LOST_SAMPLES:
	case RECORD_THROTTLE:
	case RECORD_SCALED:
		apply_loss(aggregator, record);
		return true;
	case RECORD_SURPLUS:
		apply_surplus(aggregator, record);
		return true;
	case RECORD_LOST_SIDEBAND:
		/* A recording cannot be asked again, so what is known is kept. */
		if (!aggregator->synthesizer.source->synthesize)
			return true;
		break;
	case RECORD_FORK:
		synthesize_task(&aggregator->synthesizer, record->parent.pid, record->parent.tid,
				record->time);
		break;
	case RECORD_EXIT:
		note_short_life(aggregator, record);
		break;
	default:
		break;
	}
	machine_apply(&aggregator->machine, record);
	if (record->kind == RECORD_FORK)
		inherit_generated(aggregator, record);
	return true;
}

static void preload_names(struct aggregator *aggregator, uint64_t time)
{
	const struct interval *interval = aggregator->builder.interval;
	autofree struct load_request **requests =
		mem_alloc(interval->dsos.count, sizeof(*requests));
	autofree bool *wanted = mem_alloc(interval->dsos.count, sizeof(*wanted));

	for (size_t i = 0; i < interval->dsos.count; i++)
		wanted[i] = needs_preload(interval->dsos.items[i]);
	while (aggregator->preloaded < interval->locations.count) {
		const struct location location = interval->locations.items[aggregator->preloaded++];

		if (!wanted[location.dso])
			continue;
		if (!requests[location.dso])
			requests[location.dso] =
				load_request_create(aggregator->loader, REQUEST_PRELOAD,
						    interval->dsos.items[location.dso]);
		array_push(&requests[location.dso]->locations, location);
	}
	for (size_t i = 0; i < interval->dsos.count; i++)
		if (requests[i])
			load_request_send(requests[i]);
	/* Often at first: a program that has just started or woken may soon be gone. */
	aggregator->preload_due =
		time + MIN(time - MIN(time, aggregator->last_wakeup), PRELOAD_PERIOD);
}

void aggregator_preload(struct aggregator *aggregator, uint64_t time)
{
	if (time >= aggregator->preload_due)
		preload_names(aggregator, time);
}

/* Threads keep them, because a merged table of signals has only each process's last. */
static void assign_command_lines(struct interval *interval)
{
	array_each(thread, &interval->threads) {
		const struct signal_row *process =
			signal_table_find(&interval->signals, SUBJECT_PROCESS, thread->pid);
		const char *cmdline = process ? process->texts[TEXT_CMDLINE] : NULL;

		/* Under another name, it ran before an exec. */
		if (cmdline && *cmdline &&
		    text_equal(process->texts[TEXT_COMM], thread->process_comm))
			thread->cmdline = cmdline;
	}
}

struct interval *aggregator_seal(struct aggregator *aggregator, uint64_t end,
				 const struct source_report *report)
{
	for (size_t i = 0; i < report->event_count; i++)
		builder_event(&aggregator->builder, report->events[i]);
	preload_names(aggregator, end);
	aggregator->preloaded = 0;

	struct interval *interval = builder_seal(&aggregator->builder, end, report->topology);

	interval->counts = report->counts;
	interval->signals = report->signals;
	assign_command_lines(interval);
	array_each(entry, &interval->events)
		entry->duration = interval->end - interval->start;
	for (size_t i = 0; report->event_starts && i < report->event_count; i++) {
		const int index = interval_find_event(interval, report->events[i]);

		if (index >= 0)
			interval->events.items[index].duration =
				interval->end -
				CLAMP(report->event_starts[i], interval->start, interval->end);
	}
	array_each(dso, &interval->dsos)
		if ((*dso)->symbolizer && aggregator->live)
			loader_update(aggregator->loader, *dso);
	builder_init(&aggregator->builder, interval->end);
	builder_reserve(&aggregator->builder, interval->cells.count + interval->cells.count / 8);
	aggregator->interval_number++;
	return interval;
}
