#include "sources/counting/roster.h"

#include "sources/counting/accounts.h"
#include "sources/procfs/process.h"

enum {
	ROSTER_LIMIT = 1024
};

struct member {
	int pid;
	char *comm, *cgroup;
};

static void release(struct member *member)
{
	if (!member)
		return;
	free(member->comm);
	free(member->cgroup);
	free(member);
}

void roster_note(struct roster *roster, const struct counted_thread *thread)
{
	if (thread->tid == OTHER_THREADS || (roster->threads.entries.count >= ROSTER_LIMIT &&
					     !idmap_find(&roster->threads, thread->tid)))
		return;

	struct idmap_entry *entry = idmap_put(&roster->threads, thread->tid);
	struct member *member = NEW(struct member);

	*member = (struct member){ thread->pid, mem_strdup(thread->comm),
				   mem_strdup(thread->cgroup) };
	release(entry->pointer);
	entry->pointer = member;
}

void roster_note_task(struct roster *roster, const struct target_task *task)
{
	if (roster->threads.entries.count >= ROSTER_LIMIT)
		return;

	autofree char *comm = process_read_comm(task->pid, task->tid);
	autofree char *cgroup = process_read_cgroup(task->pid);

	roster_note(roster, &(struct counted_thread){ task->pid, task->tid, comm, cgroup });
}

void roster_add_resting(struct roster *roster, struct counts *counts)
{
	autofree struct count *zeros = mem_alloc(counts->columns.count, sizeof(*zeros));

	for (size_t column = COLUMN_BUSY; column < counts->columns.count; column++)
		zeros[column].counted =
			column < TIME_COLUMN_COUNT || counts_column_total(counts, column).counted;
	for (size_t i = roster->threads.entries.count; i-- > 0;) {
		struct member *member = roster->threads.entries.items[i].pointer;
		const int tid = (int)roster->threads.entries.items[i].key;

		if (!task_exists(member->pid, tid)) {
			idmap_remove(&roster->threads, tid);
			release(member);
			continue;
		}

		struct count *row = counts_thread_row(
			counts,
			&(struct counted_thread){ member->pid, tid, member->comm, member->cgroup });

		if (!row[COLUMN_BUSY].counted)
			counts_add_row(counts, row, zeros);
	}
}

void roster_deinit(struct roster *roster)
{
	array_each(entry, &roster->threads.entries)
		release(entry->pointer);
	idmap_deinit(&roster->threads);
}
