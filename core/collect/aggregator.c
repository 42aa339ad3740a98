#include "core/collect/aggregator.h"

#include "core/base/clock.h"
#include "core/collect/data_address.h"
#include "core/collect/sighting.h"
#include "core/topology/cpuset.h"
#include "core/unwind/unwind.h"

/* The rings go on being drained meanwhile, so waiting costs memory and no sample. */
#define RULES_PATIENCE (500 * MILLISECOND)

/* One sample on its way into a cell. */
struct placing {
	struct code_finder finder;
	struct aggregator *aggregator;
	const struct record *record;
	struct task *task;
	bool patient;
	uint64_t deadline; /* for the rules that it waits for */
};

void aggregator_init(struct aggregator *aggregator, struct source *source,
		     struct image_provider *provider, struct loader *loader,
		     const struct order *order)
{
	*aggregator = (struct aggregator){
		.interval_number = 1,
		.provider = provider,
		.loader = loader,
		.unknown = dso_create(DSO_UNKNOWN, "[unknown]", &(struct file_id){}, NO_ID),
		.live = source->live,
	};
	machine_init(&aggregator->machine);
	synthesizer_init(&aggregator->synthesizer, &aggregator->machine, source, order);
	builder_init(&aggregator->builder, 0);
}

void aggregator_deinit(struct aggregator *aggregator)
{
	interval_release(builder_seal(&aggregator->builder, 0, NULL));
	machine_deinit(&aggregator->machine);
	dso_release(aggregator->unknown);
}

static void sight(const struct placing *placing, const struct mapping *mapping)
{
	sight_mapping(placing->aggregator, placing->task, mapping, placing->record->time);
}

static const struct mapping *find_code(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_find(space, address);

	return mapping && mapping->dso && (mapping->flags & MAPPING_EXEC) ? mapping : NULL;
}

static uint64_t offset_in(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}

static enum code_place find_rules(struct code_finder *finder, uint64_t address,
				  struct cfi_table **table, uint64_t *offset)
{
	struct placing *placing = CONTAINER_OF(finder, struct placing, finder);
	const struct aggregator *aggregator = placing->aggregator;
	const struct mapping *mapping = find_code(&placing->task->process->space, address);

	if (!mapping)
		return CODE_UNMAPPED;
	if (!table)
		return CODE_MAPPED;

	struct dso *dso = dso_run_by(placing->task->process, mapping);

	if (dso->collector.rules_state == RULES_UNASKED) {
		sight(placing, mapping);
		dso->collector.rules_state = RULES_PENDING;
		dso->collector.rules_deadline =
			aggregator->live ? clock_now() + RULES_PATIENCE : ~0ULL;
		errand_send(errand_create(aggregator->loader, ERRAND_RULES, dso));
	}
	if (dso->collector.rules_state == RULES_PENDING) {
		placing->deadline = dso->collector.rules_deadline;
		return CODE_PENDING;
	}
	*table = dso->collector.rules;
	*offset = offset_in(mapping, address);
	return CODE_MAPPED;
}

void aggregator_take_rules(struct aggregator *aggregator)
{
	for (struct errand *errand; (errand = queue_pop(&aggregator->loader->rule_answers));) {
		errand->dso->collector.rules = TAKE(errand->rules);
		errand->dso->collector.rules_state = RULES_READY;
		errand_destroy(errand);
	}
}

static uint32_t push_frame(const struct placing *placing, uint32_t caller,
			   const struct mapping *found, uint64_t address)
{
	struct aggregator *aggregator = placing->aggregator;
	const struct mapping nowhere = { .end = UINT64_MAX, .dso = aggregator->unknown };
	const struct mapping *mapping = found ?: &nowhere;
	struct dso *dso = dso_run_by(placing->task->process, mapping);
	const uint32_t tick = dso_is_generated(dso) ? MAX(clock_tick(placing->record->time), 1) : 0;

	sight(placing, mapping);
	return builder_stack(
		&aggregator->builder, caller,
		builder_frame(&aggregator->builder, dso, offset_in(mapping, address), tick));
}

static uint32_t push_caller(const struct placing *placing, uint32_t caller,
			    const struct space *space, uint64_t address)
{
	return push_frame(placing, caller, find_code(space, address), address);
}

static const struct mapping *find_leaf(const struct placing *placing)
{
	const struct record *record = placing->record;
	struct space *space = &placing->task->process->space;

	if (record->sample.mode == MODE_KERNEL)
		return find_code(&placing->aggregator->machine.kernel, record->sample.ip);
	if (record->sample.mode != MODE_USER)
		return NULL;
	space_use(space);

	const struct mapping *mapping = find_code(space, record->sample.ip);

	if (mapping)
		return mapping;
	synthesize_again(&placing->aggregator->synthesizer, placing->task, record->time);
	return find_code(space, record->sample.ip);
}

/* Gives the stack of the leaf's callers. False if that has to wait. */
static bool push_callers(struct placing *placing, struct cell *cell)
{
	const struct record_sample *sample = &placing->record->sample;
	const bool in_user = sample->mode == MODE_USER;
	const bool has_user = sample->user_depth || (sample->user && sample->user->abi != ABI_NONE);
	uint64_t addresses[STACK_DEPTH_LIMIT];
	size_t depth = 0;
	enum unwind_result result = in_user || sample->callchain_cut ? UNWIND_CUT : UNWIND_WHOLE;

	if (has_user)
		result = unwind_user_stack(sample, &placing->finder, addresses, &depth);
	if (result == UNWIND_PENDING && placing->patient && clock_now() < placing->deadline)
		return false;
	cell->flags |= CELL_HAS_STACK | (result == UNWIND_WHOLE ? 0 : CELL_STACK_CUT);

	for (; depth > (size_t)in_user; depth--)
		cell->stack = push_caller(placing, cell->stack, &placing->task->process->space,
					  addresses[depth - 1]);
	/* A return address may lie past the end of its function, and the call before it cannot. */
	for (size_t i = in_user ? 0 : sample->kernel_depth; i > 1; i--)
		cell->stack =
			push_caller(placing, cell->stack, &placing->aggregator->machine.kernel,
				    sample->callchain[i - 1] - 1);
	return true;
}

static uint32_t place_thread(struct aggregator *aggregator, struct task *task, enum cpu_mode mode)
{
	const struct process *process = task->process;
	struct thread thread = {
		process->pid, task->tid,     process->uid,    process->life,
		task->comm,   process->comm, process->cgroup,
	};

	/* The idle task never runs in user space: this is a task outside our pid namespace. */
	if (process->pid == 0 && mode == MODE_USER) {
		thread.comm = thread.process_comm = "[outside]";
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

static const struct mapping *locate_data(const struct placing *placing, struct detail *detail)
{
	const struct record *record = placing->record;
	struct aggregator *aggregator = placing->aggregator;
	const struct process *process = placing->task->process;
	const struct mapping *mapping =
		data_address_locate(&aggregator->machine, process, &record->sample, detail);
	/* On every machine of ours, the kernel has the upper half. */
	const bool in_process =
		strchr(".sX", detail->level) && record->sample.data_address <= INT64_MAX;
	/* Most faults in an image come as a program starts, before it can have been unmapped. */
	const bool is_fresh = detail->in_image && detail->pid == NO_ID &&
			      record->time < process->exec_time + SECOND;

	if (in_process && !is_fresh &&
	    synthesize_data(&aggregator->synthesizer, placing->task, record->time,
			    detail->level == 'X'))
		return data_address_locate(&aggregator->machine, process, &record->sample, detail);
	return mapping;
}

static uint32_t place_detail(const struct placing *placing)
{
	const struct record_sample *sample = &placing->record->sample;
	struct aggregator *aggregator = placing->aggregator;
	struct detail detail = { NO_INDEX, NO_ID, .reason = sample->reason,
				 .waker = sample->waker };

	if (sample->event->has_data_address && sample->data_address) {
		const struct mapping *mapping = locate_data(placing, &detail);

		if (mapping)
			detail.dso = builder_dso(&aggregator->builder, mapping->dso);
		if (mapping && detail.in_image)
			sight(placing, mapping);
	} else if (!sample->reason) {
		return NO_INDEX;
	}
	return builder_detail(&aggregator->builder, &detail);
}

static bool apply_sample(struct aggregator *aggregator, const struct record *record, bool patient)
{
	const struct record_sample *sample = &record->sample;
	const int event = builder_event(&aggregator->builder, sample->event);
	struct task *task =
		synthesize_task(&aggregator->synthesizer, record->pid, record->tid, record->time);
	struct placing placing = { { find_rules }, aggregator, record, task, .patient = patient };
	struct cell cell = {
		.stack = NO_INDEX,
		.cpu = record->cpu < CPU_LIMIT ? record->cpu : NO_ID,
		.event = event,
		.samples = sample->count,
		.cpu_seconds = -1,
		.weight = sample->weight,
	};

	if (event < 0)
		return true;
	if (!task->exited)
		task->last_time = record->time;
	if (sample->mode == MODE_KERNEL || sample->mode == MODE_GUEST_KERNEL)
		cell.flags = CELL_KERNEL | (record->pid == 0 ? CELL_IDLE_TASK : 0);

	const struct mapping *leaf = find_leaf(&placing);

	if (sample->has_stack && !push_callers(&placing, &cell))
		return false;
	synthesize_owner(&aggregator->synthesizer, task->process, record->time);
	cell.stack = push_frame(&placing, cell.stack, leaf, sample->ip);
	cell.thread = place_thread(aggregator, task, sample->mode);
	cell.detail = place_detail(&placing);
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

	*(record->kind == RECORD_THROTTLE ? &event->throttled : &event->lost) += record->lost.count;
}

bool aggregator_apply(struct aggregator *aggregator, const struct record *record, bool patient)
{
	switch (record->kind) {
	case RECORD_SAMPLE:
		return apply_sample(aggregator, record, patient);
	case RECORD_LOST_SAMPLES:
	case RECORD_THROTTLE:
		apply_loss(aggregator, record);
		return true;
	case RECORD_LOST_SIDEBAND:
		/* With nobody to ask, what is known is the best there is. */
		if (!aggregator->synthesizer.source->synthesize)
			return true;
		break;
	case RECORD_FORK:
		synthesize_task(&aggregator->synthesizer, record->parent.pid, record->parent.tid,
				record->time);
		break;
	default:
		break;
	}
	machine_apply(&aggregator->machine, record);
	if (record->kind == RECORD_FORK)
		sight_fork(aggregator, record);
	return true;
}

static void ask_names(struct aggregator *aggregator, uint64_t time)
{
	const struct interval *interval = aggregator->builder.interval;
	autofree struct errand **errands = mem_alloc(interval->dsos.count, sizeof(*errands));

	while (aggregator->named_frames < interval->frames.count) {
		const struct frame *frame = &interval->frames.items[aggregator->named_frames++];
		struct dso *dso = interval->dsos.items[frame->dso];

		if (dso->kind != DSO_FILE || dso->loader.whole)
			continue;
		if (!errands[frame->dso])
			errands[frame->dso] = errand_create(aggregator->loader, ERRAND_NAMES, dso);
		array_push(&errands[frame->dso]->offsets, frame->offset);
	}
	for (size_t i = 0; i < interval->dsos.count; i++)
		if (errands[i])
			errand_send(errands[i]);
	/* Often at first: a program that has just started or woken may soon be gone. */
	aggregator->names_due = time + MIN(time - MIN(time, aggregator->last_arrival), NAMES_PAUSE);
}

void aggregator_ask_names(struct aggregator *aggregator, uint64_t time)
{
	if (time >= aggregator->names_due)
		ask_names(aggregator, time);
}

struct interval *aggregator_seal(struct aggregator *aggregator, uint64_t end,
				 const struct source_report *report)
{
	for (size_t i = 0; i < report->event_count; i++)
		builder_event(&aggregator->builder, report->events[i]);
	ask_names(aggregator, end);
	aggregator->named_frames = 0;

	struct interval *interval = builder_seal(&aggregator->builder, end, report->topology);

	interval->counts = report->counts;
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
		if ((*dso)->image && aggregator->live)
			loader_visit(aggregator->loader, *dso);
	builder_init(&aggregator->builder, interval->end);
	builder_reserve(&aggregator->builder, interval->cells.count + interval->cells.count / 8);
	aggregator->interval_number++;
	return interval;
}
