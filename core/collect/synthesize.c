#include "core/collect/synthesize.h"

#include "core/base/clock.h"
#include "core/base/text.h"

/* It doubles with each timeout. */
#define RETRY_PAUSE (125 * MILLISECOND)

enum {
	TIMEOUT_LIMIT = 4,
	IDLE_PER_BUSY = 50 /* reading mappings for data addresses takes at most 2% of a CPU */
};

struct data_filter {
	struct record_sink sink;
	struct synthesizer *synthesizer;
	struct process *process;
	struct space announced; /* by records that are newer than the sample */
	uint64_t time;		/* of the reading */
	uint64_t image_end; /* of the last file's mapping, and of anonymous ones that adjoin it */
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

static bool overlaps(const struct space *space, const struct record_map *map)
{
	const struct mapping *last = space_before(space, map->end);

	return last && last->end > map->start;
}

/* /proc and the records can differ on an overlay's inodes, and on the path after a rename. */
static bool is_same_memory(const struct mapping *known, const struct record_map *map)
{
	const struct dso *dso = mapping_dso(known);
	const bool was_file = dso && dso->kind == DSO_FILE;

	if (!was_file || map_is_anonymous(map))
		return !was_file && map_is_anonymous(map);
	return known->start - known->offset == map->start - map->offset &&
	       (dso->id.inode == map->id.inode || text_equal(dso->path, map->path));
}

static bool contradicts(const struct space *space, const struct record_map *map)
{
	for (const struct mapping *known = space_before(space, map->end);
	     known && known->end > map->start; known = space_before(space, known->start))
		if (!is_same_memory(known, map))
			return true;
	return false;
}

static void put_data(struct record_sink *sink, const struct record *record)
{
	struct data_filter *filter = CONTAINER_OF(sink, struct data_filter, sink);
	struct record found = *record;
	struct record_map *map = &found.map;

	if (record->kind != RECORD_MMAP)
		return;

	const struct space *space = &filter->process->space;
	const bool anonymous = map_is_anonymous(map);
	const bool in_image = !anonymous || map->start == filter->image_end;

	filter->image_end = in_image ? map->end : 0;
	if (map->flags & MAPPING_EXEC)
		return;
	/* A mapping that may be newer than the sample must be anonymous and fill a hole. */
	if (overlaps(&filter->announced, map)) {
		if (anonymous &&
		    !(space_find(space, map->start) && space_find(space, map->end - 1)))
			put(&filter->synthesizer->sink, record);
		return;
	}
	map->flags |= MAPPING_SEEN | (in_image ? 0 : MAPPING_NOT_BSS);
	if (contradicts(space, map)) {
		map->flags |= MAPPING_MOVED;
		filter->process->suspect = map->start;
	}
	filter->process->data_seen = filter->time;
	found.time = filter->time;
	machine_apply(filter->synthesizer->machine, &found);
}

static struct space announced_mappings(const struct order *order, int pid)
{
	struct space space = {};
	const struct record *record;

	if (!order_has_queued(order, RECORD_MMAP, pid))
		return space;
	for (size_t i = 0; (record = order_queued(order, i)); i++)
		if (record->kind == RECORD_MMAP && record->pid == pid)
			space_map(&space,
				  &(struct mapping){ record->map.start, .end = record->map.end });
	return space;
}

bool synthesize_data(struct synthesizer *synthesizer, const struct task *task, uint64_t time,
		     bool missed)
{
	struct process *process = task->process;

	/* Addresses in no mapping come first when time is short. */
	if (time < process->data_synthesized ||
	    time + (missed ? SECOND : SECOND / 2) < synthesizer->data_resume || task->exited ||
	    !can_ask(synthesizer, process, time))
		return false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct data_filter filter = { { put_data },
				      synthesizer,
				      process,
				      announced_mappings(synthesizer->order, process->pid),
				      .time = clock_now() };
	const struct mapping *suspect = space_find(&process->space, process->suspect);

	/* A mapping whose record had only not been drained yet would have got it by now. */
	process->moves_memory |= suspect && suspect->flags & MAPPING_MOVED;
	/* One reading serves all the samples that were taken before it. */
	process->data_synthesized = filter.time;
	synthesizer->source->synthesize(synthesizer->source, process->pid, task->tid, true,
					&filter.sink);
	space_deinit(&filter.announced);
	synthesizer->data_resume = MAX(synthesizer->data_resume, time) +
				   IDLE_PER_BUSY * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	return true;
}
