#include "core/collect/aggregator.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/collect/data_address.h"
#include "core/collect/dso_use.h"
#include "core/collect/sample_stack.h"
#include "core/topology/cpuset.h"

#define UNSAMPLED "[unsampled]"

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
			dso_note_use(context->aggregator, context->task, mapping,
				     context->record->time);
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
		.aggregator = aggregator, .record = record, .task = task, .may_block = may_block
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
	if (!sample_push_stack(&context, &cell) || !sample_push_waker_stack(&context, &waker_stack))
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
		dso_inherit_generated(aggregator, record);
	return true;
}

static void preload_names(struct aggregator *aggregator, uint64_t time)
{
	const struct interval *interval = aggregator->builder.interval;
	autofree struct load_request **requests =
		mem_alloc(interval->dsos.count, sizeof(*requests));
	autofree bool *wanted = mem_alloc(interval->dsos.count, sizeof(*wanted));

	for (size_t i = 0; i < interval->dsos.count; i++)
		wanted[i] = dso_needs_preload(interval->dsos.items[i]);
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
