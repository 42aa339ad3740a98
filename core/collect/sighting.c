#include "core/collect/sighting.h"

#include "core/base/clock.h"

#define SIGHTING_PAUSE (100 * MILLISECOND)

static struct image_use use_of(const struct dso *dso, const struct mapping *mapping, int pid,
			       int tid)
{
	return (struct image_use){ dso->kind, pid, tid,
				   .map = { mapping->start, mapping->end, mapping->offset,
					    mapping->flags, dso->path ?: dso->name, dso->id } };
}

static void open_image(const struct aggregator *aggregator, struct dso *dso, struct image_use use,
		       uint64_t time)
{
	struct dso *parent = dso->parent;

	if (parent && !parent->image)
		open_image(aggregator, parent,
			   use_of(parent, &(struct mapping){}, parent->pid, parent->pid), time);
	use.parent = parent ? parent->image : NULL;
	dso->first_time = time;
	dso->provider = aggregator->provider;
	dso->image = dso->provider->open(dso->provider, &use);
}

void sight_mapping(struct aggregator *aggregator, const struct task *task,
		   const struct mapping *mapping, uint64_t time)
{
	struct dso *dso = dso_run_by(task->process, mapping);

	if (dso->image && time < dso->collector.seen_time + SIGHTING_PAUSE)
		return;

	const bool first = !dso->image;
	const struct image_use use = use_of(dso, mapping, task->process->pid, task->tid);

	if (first || (!dso->loader.whole && time > dso->collector.seen_time + 2 * NAMES_PAUSE))
		aggregator->names_due = aggregator->last_arrival = time;
	dso->collector.seen_time = time;
	if (first)
		open_image(aggregator, dso, use, time);
	else
		dso->provider->seen(dso->image, &use);
	if (first || (dso_is_generated(dso) && aggregator->live))
		loader_visit(aggregator->loader, dso);
}

/* The parent may go on to replace its generated code, so its child takes the names at once. */
void sight_fork(struct aggregator *aggregator, const struct record *record)
{
	const struct process *process = idmap_pointer(&aggregator->machine.processes, record->pid);
	struct dso *dso = process ? process->generated : NULL;

	if (!aggregator->live || !dso || dso->image || !dso->parent ||
	    order_holds(aggregator->synthesizer.order, RECORD_EXEC, record->pid))
		return;
	open_image(aggregator, dso, use_of(dso, &(struct mapping){}, record->pid, record->tid),
		   record->time);
	loader_visit(aggregator->loader, dso);
}
