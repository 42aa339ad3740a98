/*
 * Which tasks belong to the target. Their user and cgroup are checked each time. Those that are in
 * it by descent, or else all tasks, have a struct scope_thread in its task storage, which the
 * kernel frees with the task. Storage is never created inside the scheduler, where an allocation
 * could deadlock, but at a fork or in a pass over the existing tasks.
 *
 * The program that includes this defines THREAD_STATE, the type that it keeps for each thread.
 */
#pragma once

#include "sources/bpf/kernel.bpf.h"
#include "sources/bpf/scope_types.h"

enum {
	CGROUP_DEPTH_LIMIT = 64,
	HIERARCHY_LIMIT = 24,
};

struct scope_thread {
	int pid, tid; /* kept here, since a task loses its ids before its last switch */
	bool from_exec;
	THREAD_STATE state;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct scope_thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, int);
	__type(value, struct pending_task);
} pending_tasks SEC(".maps");

const volatile struct scope_config config;

/* ptop's own pid and namespaces. Unless it is volatile, clang splits it up and emits wrong BTF. */
static volatile struct {
	__u64 pid_namespace, root_cgroup;
	__u32 level;
	int pid, global_pid;
} profiler;

static __always_inline struct upid id_at_our_level(struct pid *pid)
{
	const void *numbers = __builtin_preserve_access_index(&pid->numbers);
	const struct upid *id = numbers + profiler.level * bpf_core_type_size(struct upid);

	return (struct upid){ BPF_CORE_READ(id, nr), BPF_CORE_READ(id, ns) };
}

/* In our pid namespace; 0 for a task outside it. */
static int tid_of(struct task_struct *task)
{
	if (!profiler.level)
		return BPF_CORE_READ(task, pid);
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	if (!pid || BPF_CORE_READ(pid, level) < profiler.level)
		return 0;
	const struct upid id = id_at_our_level(pid);

	return (__u64)id.ns == profiler.pid_namespace ? id.nr : 0;
}

static __always_inline struct scope_thread *thread_of(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

static __always_inline void register_task(struct task_struct *task, bool from_exec)
{
	const int tid = tid_of(task);

	if (!tid || thread_of(task))
		return;
	struct scope_thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (thread) {
		thread->pid = tid_of(BPF_CORE_READ(task, group_leader));
		thread->tid = tid;
		thread->from_exec = from_exec;
	}
}

static __always_inline bool cpu_in_scope(__u32 cpu)
{
	return config.all_cpus || (config.cpus[cpu / 64 % SCOPE_CPU_WORDS] >> cpu % 64 & 1);
}

/* Where the target's hierarchy was last found. Every task lists the hierarchies in one order. */
static volatile int hierarchy_position;

static __always_inline struct cgroup *cgroup_in_v1(const struct css_set *set)
{
	const struct list_head *node = set->cgrp_links.next;
	const int first = hierarchy_position;

	for (int position = 0; position < HIERARCHY_LIMIT; position++, node = node->next) {
		if (position < first)
			continue;
		const struct cgrp_cset_link *link =
			(const void *)node -
			__builtin_preserve_field_info(((struct cgrp_cset_link *)0)->cgrp_link,
						      BPF_FIELD_BYTE_OFFSET);
		struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if (BPF_CORE_READ(cgroup, root, hierarchy_id) == config.hierarchy) {
			if (position != first)
				hierarchy_position = position;
			return cgroup;
		}
	}
	hierarchy_position = 0;
	return NULL;
}

/* Not static, so that the verifier checks it once. Such a function takes no kernel pointer. */
__noinline int is_under_target_cgroup(__u64 address)
{
	const struct cgroup *cgroup = (const void *)address;

	for (int depth = 0; cgroup && depth < CGROUP_DEPTH_LIMIT; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == config.cgroup)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline bool cgroup_in_scope(struct task_struct *task)
{
	if (!config.cgroup)
		return true;
	const struct cgroup *cgroup = config.hierarchy ? cgroup_in_v1(task->cgroups)
						       : BPF_CORE_READ(task, cgroups, dfl_cgrp);

	return is_under_target_cgroup((__u64)cgroup);
}

/* By its real uid, a user's task stays theirs while it runs a setuid program. */
static bool owner_in_scope(struct task_struct *task)
{
	return (!config.by_user || task->real_cred->euid.val == config.uid ||
		task->real_cred->uid.val == config.uid) &&
	       cgroup_in_scope(task);
}

/* Until its exec, a launched command is still a copy of ptop. */
static __always_inline bool awaits_exec(const struct scope_thread *thread,
					const struct task_struct *task)
{
	return thread->from_exec && (task->flags & PF_FORKNOEXEC);
}

/* Whatever its CPU. */
static __always_inline bool task_in_scope(struct task_struct *task)
{
	if (!task->pid)
		return false;
	if (!config.by_descent)
		return owner_in_scope(task);
	const struct scope_thread *thread = thread_of(task);

	return thread && !awaits_exec(thread, task) && owner_in_scope(task);
}

/* User space runs this once, before anything is attached. */
SEC("raw_tp")
int find_profiler(UNUSED void *ctx)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);

	profiler.level = BPF_CORE_READ(pid, level);
	const struct upid id = id_at_our_level(pid);

	profiler.pid_namespace = (__u64)id.ns;
	profiler.pid = id.nr;
	profiler.global_pid = BPF_CORE_READ(task, tgid);
	profiler.root_cgroup = BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp, kn, id);
	return 0;
}

/* A task that was forked while the programs were loading is in scope if its creator is. */
static struct pending_task *find_pending(struct task_struct *task)
{
	const int tid = tid_of(task), pid = tid_of(BPF_CORE_READ(task, group_leader));
	struct pending_task *pending = bpf_map_lookup_elem(&pending_tasks, &tid);

	if (pending || BPF_CORE_READ(task, start_time) < config.listed_at ||
	    (config.no_inherit && tid == pid))
		return pending;
	const int creator = tid == pid ? tid_of(BPF_CORE_READ(task, real_parent)) : pid;

	pending = bpf_map_lookup_elem(&pending_tasks, &creator);
	if (pending)
		bpf_map_update_elem(&pending_tasks, &tid, pending, BPF_NOEXIST);
	return pending;
}

SEC("iter/task")
int register_existing(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	const struct pending_task *pending = find_pending(task);

	if (pending || !config.by_descent)
		register_task(task, pending && pending->from_exec);
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(register_forked, struct task_struct *task)
{
	const bool inherits = !config.no_inherit || task->pid != task->tgid;

	if (!config.by_descent || (inherits && thread_of(bpf_get_current_task_btf())))
		register_task(task, false);
	return 0;
}

/* A thread that calls exec takes over its leader's tid. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(follow_exec, struct task_struct *task)
{
	struct scope_thread *thread = thread_of(task);

	if (thread)
		thread->tid = thread->pid;
	return 0;
}
