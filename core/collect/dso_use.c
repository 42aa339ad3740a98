#include "core/collect/dso_use.h"

/* How often a symbolizer hears which process runs its DSO. */
#define USER_PERIOD (100 * MILLISECOND)

struct dso_user dso_user_of(const struct dso *dso, const struct mapping *mapping, int pid, int tid)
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
				dso_user_of(parent, &(struct mapping){}, parent->pid, parent->pid),
				time);
	user.parent = parent ? parent->symbolizer : NULL;
	dso->first_time = time;
	dso->symbolizer = aggregator->symbolizers->open(aggregator->symbolizers, &user);
}

bool dso_needs_preload(const struct dso *dso)
{
	return (dso->kind == DSO_FILE || dso->kind == DSO_KERNEL || dso->kind == DSO_MODULE) &&
	       dso->symbolizer && dso->symbolizer->ops->needs_preload(dso->symbolizer);
}

void dso_note_use(struct aggregator *aggregator, const struct task *task,
		  const struct mapping *mapping, uint64_t time)
{
	struct mapped_dso *mapped = process_dso(task->process, mapping);

	if (mapped->active && time < mapped->seen_time + USER_PERIOD)
		return;

	struct dso *dso = mapped->dso;
	const struct dso_user user = dso_user_of(dso, mapping, task->process->pid, task->tid);

	if (dso->symbolizer)
		dso->symbolizer->ops->set_user(dso->symbolizer, &user);
	else
		open_symbolizer(aggregator, dso, user, time);
	if ((!mapped->active || time > mapped->seen_time + 2 * PRELOAD_PERIOD) &&
	    dso_needs_preload(dso))
		aggregator->preload_due = aggregator->last_wakeup = time;
	if (!mapped->active)
		dsos_note_load(&aggregator->machine.dsos, mapped);
	if (!mapped->active || (dso_is_generated(dso) && aggregator->live))
		loader_update(aggregator->loader, dso);
	mapped->seen_time = time;
	mapped->active = true;
}

void dso_inherit_generated(struct aggregator *aggregator, const struct record *fork)
{
	const struct process *process = idmap_pointer(&aggregator->machine.processes, fork->pid);
	struct dso *dso = process && process->generated ? process->generated->dso : NULL;

	if (!aggregator->live || !dso || dso->symbolizer || !dso->parent ||
	    order_has_queued(aggregator->synthesizer.order, RECORD_EXEC, fork->pid))
		return;
	open_symbolizer(aggregator, dso,
			dso_user_of(dso, &(struct mapping){}, fork->pid, fork->tid), fork->time);
	loader_update(aggregator->loader, dso);
}
