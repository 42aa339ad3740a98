#include "core/collect/synthesize.h"

#include "core/base/clock.h"

/* It doubles with each timeout. */
#define RETRY_PAUSE (125 * MILLISECOND)

enum {
	TIMEOUT_LIMIT = 4,
	IDLE_PER_BUSY = 50 /* reading mappings for data addresses takes at most 2% of a CPU */
};

struct data_filter {
	struct record_sink sink;
	struct synthesizer *synthesizer;
	const struct space *space;
	bool ahead; /* the source may report mappings that are newer than the sample */
};

static void put(struct record_sink *sink, const struct record *record)
{
	const struct synthesizer *synthesizer = CONTAINER_OF(sink, struct synthesizer, sink);
	struct record stamped = *record;

	stamped.time = synthesizer->time;
	machine_apply(synthesizer->machine, &stamped);
}

void synthesizer_init(struct synthesizer *synthesizer, struct machine *machine,
		      struct source *source, const struct order *order)
{
	*synthesizer = (struct synthesizer){ { put }, machine, source, .order = order };
}

static bool can_ask(struct synthesizer *synthesizer, const struct process *process, uint64_t time)
{
	synthesizer->time = time;
	return synthesizer->source->synthesize && process->pid > 0 &&
	       !order_has_queued(synthesizer->order, RECORD_EXEC, process->pid);
}

struct task *synthesize_task(struct synthesizer *synthesizer, int pid, int tid, uint64_t time)
{
	struct task *task = machine_task(synthesizer->machine, pid, tid, time);
	struct process *process = task->process;
	const uint32_t epoch = synthesizer->machine->epoch;
	const bool is_stale = process->known_since != epoch;
	const bool with_process =
		is_stale || (process->timeouts &&
			     time >= process->synthesized + (RETRY_PAUSE << process->timeouts));

	if ((!with_process && task->known_since == epoch) || !synthesizer->source->synthesize)
		return task;
	/* What may be stale goes even if nothing replaces it: unknown is better than wrong. */
	if (is_stale)
		space_deinit(&process->space);
	if (with_process)
		process->synthesized = time;
	process->known_since = task->known_since = epoch;
	if (!can_ask(synthesizer, process, time))
		return task;

	const bool answered = synthesizer->source->synthesize(
		synthesizer->source, process->pid, tid, with_process, &synthesizer->sink);

	if (with_process)
		process->timeouts = answered ? 0 : MIN(process->timeouts + 1, TIMEOUT_LIMIT);
	return task;
}

void synthesize_owner(struct synthesizer *synthesizer, struct process *process, uint64_t time)
{
	if (time < process->owner_due || !synthesizer->source->synthesize_owner)
		return;
	process->owner_pause = CLAMP(2 * process->owner_pause, SECOND / 4, 16 * SECOND);
	process->owner_due = time + process->owner_pause;
	if (can_ask(synthesizer, process, time) &&
	    !order_has_queued(synthesizer->order, RECORD_EXIT, process->pid))
		synthesizer->source->synthesize_owner(synthesizer->source, process->pid,
						      &synthesizer->sink);
}

void synthesize_again(struct synthesizer *synthesizer, const struct task *task, uint64_t time)
{
	struct process *process = task->process;

	if (time < process->synthesized + SECOND || task->exited ||
	    !can_ask(synthesizer, process, time))
		return;
	process->synthesized = time;
	synthesizer->source->synthesize(synthesizer->source, process->pid, task->tid, true,
					&synthesizer->sink);
}

static void put_data(struct record_sink *sink, const struct record *record)
{
	const struct data_filter *filter = CONTAINER_OF(sink, struct data_filter, sink);
	const struct record_map *map = &record->map;

	if (record->kind != RECORD_MMAP || map->flags & MAPPING_EXEC)
		return;
	/* A mapping that may be newer than the sample must be anonymous and fill a hole. */
	if (!filter->ahead || (map_is_anonymous(map) && !(space_find(filter->space, map->start) &&
							  space_find(filter->space, map->end - 1))))
		put(&filter->synthesizer->sink, record);
}

bool synthesize_data(struct synthesizer *synthesizer, const struct task *task, uint64_t time,
		     bool missed)
{
	struct process *process = task->process;

	if (time < process->data_synthesized + (missed ? 0 : SECOND) ||
	    time + SECOND < synthesizer->data_resume || task->exited ||
	    !can_ask(synthesizer, process, time))
		return false;

	struct data_filter filter = { { put_data },
				      synthesizer,
				      &process->space,
				      order_has_queued(synthesizer->order, RECORD_MMAP,
						       process->pid) };

	if (filter.ahead && !missed)
		return false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	/* One reading serves all the samples that were taken before it. */
	process->data_synthesized = clock_now();
	synthesizer->source->synthesize(synthesizer->source, process->pid, task->tid, true,
					&filter.sink);
	synthesizer->data_resume = MAX(synthesizer->data_resume, time) +
				   IDLE_PER_BUSY * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	return true;
}
