#include "sources/instruments/signals/members.h"

static bool add_members(void *context, const char *folder)
{
	autofree char *text = file_read("%s/cgroup.procs", folder);
	struct id_list *pids = context;

	/* A process of another pid namespace is listed as 0. */
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (text_number(line) > 0)
			array_push(&pids->all, (int)strtol(line, NULL, 10));
	return true;
}

void members_list(const struct instrument_context *context, struct id_list *pids)
{
	const struct target *target = &context->target;

	if (!target->all_cpus)
		return;
	if (target->by_task) {
		array_each(entry, &context->threads.thread_counts.entries)
			array_push(&pids->all, (int)entry->key);
	} else if (target->cgroup.path) {
		autofree char *folder = mem_printf("/proc/self/fd/%d", target->cgroup.fd);

		cgroup_walk(folder, add_members, pids);
	} else {
		directory_read_ids(pids, "/proc");
	}
}

bool members_may_have(const struct instrument_context *context,
		      const struct process_signals *process)
{
	const struct target *target = &context->target;

	return (!process->membership.text || process->membership.in_target) &&
	       (!target->by_user || process->row.uid == target->uid) &&
	       (target->all_cpus ||
		target_has_cpu(target, (int)fmax(process->row.values[SIGNAL_LAST_CPU], 0)));
}
