/*
 * The parts of the kernel's types that the programs read. libbpf finds each field in the running
 * kernel by its name, so order and completeness do not matter. kernel_types.c lists the structs.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* BPF_PROG gives every program a context, which few of them use. */
#pragma clang diagnostic ignored "-Wunused-parameter"

#define UNUSED __attribute__((unused))
/* A field whose size or place in its word differs between kernels. */
// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): its switch covers every size
#define READ_BITS(structure, field) BPF_CORE_READ_BITFIELD(structure, field)

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400

#define PF_IO_WORKER 0x10
#define PF_FORKNOEXEC 0x40
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000
/* Threads that never run in user space. */
#define PF_ANY_WORKER (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)

#define MAX_RT_PRIO 100

#define VM_READ 0x1
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[];
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct list_head {
	struct list_head *next;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

typedef struct {
	unsigned int val;
} kuid_t;

struct cred {
	kuid_t uid, euid;
};

struct cgroup_namespace {
	struct css_set *root_cset;
};

struct nsproxy {
	struct cgroup_namespace *cgroup_ns;
};

struct maple_tree {
	void *ma_root;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags;
	struct file *vm_file;
};

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long start_code, end_code, start_stack, task_size, exec_vm;
	struct file *exe_file;
};

struct thread_struct {
	unsigned long fsbase; /* x86 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct rq {
	__u64 clock, clock_pelt;
	unsigned long lost_idle_time;
};

struct cfs_rq {
	struct rq *rq;
	__u64 throttled_clock_self, throttled_clock_self_time;
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	int throttle_count;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	__u64 sum_exec_runtime, prev_sum_exec_runtime;
};

/*
 * Follow its pointers with BPF_CORE_READ where the verifier passes often. For each direct load of
 * a pointer it searches all the kernel's types by name, which takes about a millisecond.
 */
struct task_struct {
	unsigned int __state, flags;
	int on_cpu, prio;
	struct sched_entity se;
	unsigned int in_iowait : 1, in_execve : 1;
	int pid, tgid, wake_cpu, exit_state;
	char comm[16];
	__u64 start_time, utime, stime, gtime, self_exec_id;
	unsigned long nvcsw, nivcsw, sas_ss_sp, sas_ss_size;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	const struct cred *real_cred;
	struct css_set *cgroups;
	struct nsproxy *nsproxy;
	struct thread_struct thread;
};

struct irqaction {
	const char *name;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

static __always_inline void *only_entry(void *array)
{
	const __u32 first = 0;

	return bpf_map_lookup_elem(array, &first);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
