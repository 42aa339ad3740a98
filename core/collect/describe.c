#include "core/collect/describe.h"

#include "core/base/clock.h"

enum {
	REST_PER_EFFORT = 50 /* reading mappings for data addresses takes at most 2% of a CPU */
};

struct data_filter {
	struct record_sink sink;
	struct describer *describer;
	const struct space *space;
	bool ahead; /* the source may tell of mappings that are newer than the sample */
};

static void put(struct record_sink *sink, const struct record *record)
{
	const struct describer *describer = CONTAINER_OF(sink, struct describer, sink);
	struct record stamped = *record;

	stamped.time = describer->time;
	machine_apply(describer->machine, &stamped);
}

void describer_init(struct describer *describer, struct machine *machine, struct source *source,
		    const struct order *order)
{
	*describer = (struct describer){ { put }, machine, source, .order = order };
}

static bool can_ask(struct describer *describer, const struct process *process, uint64_t time)
{
	describer->time = time;
	return describer->source->describe && process->pid > 0 &&
	       !order_holds(describer->order, RECORD_EXEC, process->pid);
}

struct task *describe_task(struct describer *describer, int pid, int tid, uint64_t time)
{
	struct task *task = machine_task(describer->machine, pid, tid, time);
	struct process *process = task->process;
	const uint32_t epoch = describer->machine->epoch;
	const bool whole = process->known_since != epoch;

	if ((!whole && task->known_since == epoch) || !describer->source->describe)
		return task;
	/* What may be stale goes even if nothing replaces it: unknown is better than wrong. */
	if (whole) {
		space_deinit(&process->space);
		process->described = time;
	}
	process->known_since = task->known_since = epoch;
	if (can_ask(describer, process, time))
		describer->source->describe(describer->source, process->pid, tid, whole,
					    &describer->sink);
	return task;
}

void describe_owner(struct describer *describer, struct process *process, uint64_t time)
{
	if (time < process->owner_due || !describer->source->describe_owner)
		return;
	process->owner_pause = CLAMP(2 * process->owner_pause, SECOND / 4, 16 * SECOND);
	process->owner_due = time + process->owner_pause;
	if (can_ask(describer, process, time) &&
	    !order_holds(describer->order, RECORD_EXIT, process->pid))
		describer->source->describe_owner(describer->source, process->pid,
						  &describer->sink);
}

void describe_again(struct describer *describer, const struct task *task, uint64_t time)
{
	struct process *process = task->process;

	if (time < process->described + SECOND || task->exited ||
	    !can_ask(describer, process, time))
		return;
	process->described = time;
	describer->source->describe(describer->source, process->pid, task->tid, true,
				    &describer->sink);
}

static void put_data(struct record_sink *sink, const struct record *record)
{
	const struct data_filter *filter = CONTAINER_OF(sink, struct data_filter, sink);
	const struct record_map *map = &record->map;

	if (record->kind != RECORD_MAP || map->flags & MAP_RUNS)
		return;
	/* What may be newer than the sample names no file for it, and only fills a hole. */
	if (!filter->ahead || (map_is_anonymous(map) && !(space_find(filter->space, map->start) &&
							  space_find(filter->space, map->end - 1))))
		put(&filter->describer->sink, record);
}

bool describe_data(struct describer *describer, const struct task *task, uint64_t time, bool missed)
{
	struct process *process = task->process;

	if (time < process->data_described + (missed ? 0 : SECOND) ||
	    time + SECOND < describer->data_paid || task->exited ||
	    !can_ask(describer, process, time))
		return false;

	struct data_filter filter = { { put_data },
				      describer,
				      &process->space,
				      order_holds(describer->order, RECORD_MAP, process->pid) };

	if (filter.ahead && !missed)
		return false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	/* One reading serves all the samples that were taken before it. */
	process->data_described = clock_now();
	describer->source->describe(describer->source, process->pid, task->tid, true, &filter.sink);
	describer->data_paid = MAX(describer->data_paid, time) +
			       REST_PER_EFFORT * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	return true;
}
