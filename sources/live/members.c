#include "sources/live/members.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/live/offspring.h"
#include "sources/procfs/process.h"

#include <errno.h>
#include <signal.h>

#define SEARCH_PAUSE (500 * MILLISECOND)

static bool is_named(const struct member_rules *rules)
{
	return rules->pids.all.count || rules->tids.all.count;
}

bool members_has(const struct members *members, int tid)
{
	return idmap_find(&members->pids_by_tid, tid);
}

static void admit(struct members *members, int pid, int tid)
{
	idmap_put(&members->pids_by_tid, tid)->number = pid;
}

static bool is_within(const char *path, const char *ancestor)
{
	const char *rest = path ? text_after(path, ancestor) : NULL;

	return rest && (!*rest || *rest == '/' || text_equal(ancestor, "/"));
}

static bool qualifies(const struct member_rules *rules, int pid)
{
	if (rules->uid != NO_ID && process_read_uid(pid) != rules->uid)
		return false;

	autofree char *cgroup = rules->cgroup ? process_read_cgroup(pid) : NULL;

	return !rules->cgroup || is_within(cgroup, rules->cgroup);
}

static void find_threads(const struct members *members, int pid, struct task_list *found)
{
	struct id_list tids = {};

	if (qualifies(&members->rules, pid))
		directory_read_ids(&tids, "/proc/%d/task", pid);
	array_each(tid, &tids.all)
		if (!members_has(members, *tid))
			array_push(&found->all, (struct target_task){ pid, .tid = *tid });
	array_free(&tids.all);
}

/* Once a process is in, its new threads inherit; so only the first searches look inside it. */
static void search(const struct members *members, bool thorough, struct task_list *found)
{
	const bool named = is_named(&members->rules);
	struct id_list everyone = {};
	const struct id_list *pids = named ? &members->rules.pids : &everyone;

	if (!named)
		directory_read_ids(&everyone, "/proc");
	array_each(pid, &pids->all)
		if (thorough || (!named && !members_has(members, *pid)))
			find_threads(members, *pid, found);
	array_free(&everyone.all);
}

static bool read_named(int id, const char *kind, struct process_status *status, struct error *error)
{
	if (process_read_status(id, status))
		return true;
	if (kill(id, 0) == 0 || errno == EPERM)
		return error_set(
			error,
			"%s %d is hidden from you, as /proc is mounted with hidepid: run `sudo ptop`",
			kind, id);
	return error_usage(error, "no %s '%d'; `ps -eL` lists those that exist", kind, id);
}

bool members_init(struct members *members, const struct member_rules *rules, struct error *error)
{
	struct process_status status;
	struct task_list found = {};

	*members = (struct members){ .rules = *rules, .since = clock_read(CLOCK_BOOTTIME) };
	array_each(pid, &rules->pids.all) {
		if (!read_named(*pid, "process", &status, error))
			return false;
		if (status.pid != *pid)
			return error_usage(error,
					   "'%d' is a thread of process %d; use -t %d or -p %d",
					   *pid, status.pid, *pid, status.pid);
	}
	array_each(tid, &rules->tids.all) {
		if (!read_named(*tid, "thread", &status, error))
			return false;
		if (qualifies(rules, status.pid))
			admit(members, status.pid, *tid);
	}
	search(members, true, &found);
	array_each(task, &found.all)
		admit(members, task->pid, task->tid);
	array_free(&found.all);
	if (members_are_gone(members))
		return error_usage(
			error,
			"none of the named tasks is of that user and cgroup; leave out -u or -G");
	return true;
}

void members_deinit(struct members *members)
{
	idmap_deinit(&members->pids_by_tid);
	array_free(&members->news);
	array_free(&members->leaving);
	array_free(&members->candidates.all);
	array_free(&members->stragglers.all);
}

void members_list(const struct members *members, struct task_list *list)
{
	array_each(entry, &members->pids_by_tid.entries)
		array_push(&list->all,
			   (struct target_task){ (int)entry->number, .tid = (int)entry->key });
}

bool members_are_gone(const struct members *members)
{
	return is_named(&members->rules) && !members->pids_by_tid.entries.count;
}

void members_seek_stragglers(struct members *members, struct straggler_listener *listener)
{
	members->straggler_listener = listener;
	members->stragglers.all.count = 0;
}

void members_note(struct members *members, const struct record *record)
{
	if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT ||
	    record->kind == RECORD_EXEC)
		array_push(&members->news, *record);
	if (record->kind == RECORD_LOST_SIDEBAND) {
		members->lost_news = true;
		/* One that has inherited would now pass for a straggler, and be sampled twice. */
		members_seek_stragglers(members, NULL);
	}
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(((const struct record *)left)->time, ((const struct record *)right)->time);
}

static void stay(struct members *members, int tid)
{
	array_each(leaver, &members->leaving)
		if (leaver->tid == tid)
			*leaver = (struct leaver){ .tid = NO_ID };
}

static bool has_other_thread(const struct members *members, int pid)
{
	array_each(entry, &members->pids_by_tid.entries)
		if ((int)entry->number == pid && (int)entry->key != pid)
			return true;
	return false;
}

static void leave(struct members *members, const struct leaver *leaver,
		  struct member_listener *listener)
{
	const int pid = leaver->tid;

	if (leaver->time && offspring_has_outlived(pid, leaver->time) &&
	    !has_other_thread(members, pid))
		listener->detached(listener, &(struct target_task){ pid, .tid = pid });
	else
		idmap_remove(&members->pids_by_tid, leaver->tid);
}

static void apply_news(struct members *members, const struct record *record,
		       struct member_listener *listener)
{
	const struct target_task task = { record->pid, .tid = record->tid };

	if (record->kind == RECORD_FORK && members_has(members, record->parent.tid)) {
		if (members_has(members, task.tid))
			stay(members, task.tid);
		admit(members, task.pid, task.tid);
		listener->born(listener, &task);
	} else if (record->kind == RECORD_EXIT && members_has(members, task.tid)) {
		const uint64_t time = record->time + clock_read(CLOCK_BOOTTIME) - clock_now();

		array_push(&members->leaving,
			   (struct leaver){ task.tid, task.tid == task.pid ? time : 0 });
		listener->exited(listener);
	} else if (record->kind == RECORD_EXEC &&
		   (members_has(members, task.tid) || has_other_thread(members, task.pid))) {
		/* An exec by another thread takes over the tid of the leader, which has exited. */
		admit(members, task.pid, task.tid);
		stay(members, task.tid);
	} else if (record->kind == RECORD_EXEC && !is_named(&members->rules)) {
		find_threads(members, task.pid, &members->candidates);
	}
}

static bool is_alive(int tid)
{
	struct process_status status;

	return process_read_status(tid, &status) ? !status.exited : errno == EMFILE;
}

/* After records were lost, a stranger whose parent is a member has inherited after all. */
static bool has_inherited(const struct members *members, const struct target_task *task)
{
	struct process_status status;

	if (task->pid != task->tid)
		return members_has(members, task->pid);
	return process_read_status(task->pid, &status) && members_has(members, status.parent);
}

/* They were found a drain ago: had they inherited, the record of their birth would be in by now. */
static void admit_candidates(struct members *members, size_t count,
			     struct member_listener *listener)
{
	for (size_t i = 0; i < count; i++) {
		const struct target_task *task = &members->candidates.all.items[i];

		if (members_has(members, task->tid) || !is_alive(task->tid))
			continue;
		const bool inherited = members->lost_news && has_inherited(members, task);

		admit(members, task->pid, task->tid);
		(inherited ? listener->born : listener->joined)(listener, task);
	}
	array_remove(&members->candidates.all, 0, count);
}

/* Of a process that -t names a part of, /proc does not say which thread started a new one. */
static bool takes_new_threads(const struct members *members, int pid)
{
	array_each(named, &members->rules.pids.all)
		if (*named == pid)
			return true;
	return !members->rules.tids.all.count || offspring_is_young(pid, members->since);
}

static void find_stragglers(struct members *members)
{
	struct idmap searched = {};

	array_each(entry, &members->pids_by_tid.entries) {
		const int pid = (int)entry->number;
		struct id_list children = {};

		if (!idmap_put(&searched, pid)->number++ && takes_new_threads(members, pid))
			find_threads(members, pid, &members->stragglers);
		offspring_read(&children, pid, (int)entry->key);
		array_each(child, &children.all)
			if (!members_has(members, *child) &&
			    offspring_is_young(*child, members->since))
				find_threads(members, *child, &members->stragglers);
		array_free(&children.all);
	}
	idmap_deinit(&searched);
}

/* Like candidates, they wait a drain. Meanwhile they may have offspring too, so it goes on. */
static void admit_stragglers(struct members *members, struct member_listener *listener)
{
	bool again = !members->stragglers.all.count;

	array_each(task, &members->stragglers.all) {
		if (members_has(members, task->tid) || !is_alive(task->tid))
			continue;
		admit(members, task->pid, task->tid);
		listener->born(listener, task);
		members->straggler_listener->found(members->straggler_listener, task);
		again = true;
	}
	members->stragglers.all.count = 0;
	if (again)
		find_stragglers(members);
	if (!members->stragglers.all.count)
		members->straggler_listener = NULL;
}

/* An exit goes unrecorded if the thread was never attached, or the record was lost. */
static void drop_the_dead(struct members *members)
{
	const size_t most = members->lost_news ? 256 : 8; /* at a time, in rotation */
	const size_t count = members->pids_by_tid.entries.count;

	for (size_t i = 0; i < count && i < most; i++) {
		const size_t index = (members->searches * most + i) % count;
		const int tid = (int)members->pids_by_tid.entries.items[index].key;

		if (!is_alive(tid))
			array_push(&members->leaving, (struct leaver){ .tid = tid });
	}
}

bool members_update(struct members *members, uint64_t now, struct member_listener *listener)
{
	const size_t candidates = members->candidates.all.count, leavers = members->leaving.count;

	array_sort(&members->news, compare_times);
	array_each(record, &members->news)
		apply_news(members, record, listener);
	members->news.count = 0;
	for (size_t i = 0; i < leavers; i++)
		leave(members, &members->leaving.items[i], listener);
	array_remove(&members->leaving, 0, leavers);
	if (members->straggler_listener)
		admit_stragglers(members, listener);
	admit_candidates(members, candidates, listener);
	if (now < members->next_search)
		return false;
	members->next_search = now + SEARCH_PAUSE;
	drop_the_dead(members);
	/* The first catches threads that were born while their parents were being attached. */
	search(members, members->searches++ == 0, &members->candidates);
	return true;
}
