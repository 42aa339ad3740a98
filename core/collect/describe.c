#include "core/collect/describe.h"

#include "core/base/clock.h"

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
