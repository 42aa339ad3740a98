#include "sources/instruments/offcpu/wait_causes.h"

#include "core/base/text.h"

/* What is kept for an address: an enum wait_reason, and flags. */
enum {
	REASON_BITS = 0xff,
	IS_ENTRY_CODE =
		0x100, /* on the path from an interrupt or a syscall's exit to the scheduler */
	IS_KNOWN = 0x200,
};

/*
 * Functions by how their names begin. Each kind of wait is listed at several depths, so that it is
 * still known when a kernel renames or inlines one of them. The function nearest the leaf decides.
 */
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const *const names_by_reason[] = {
	[WAIT_LOCK] = NAMES("futex_", "do_futex", "sys_futex", "mutex_lock", "__mutex_lock",
			    "ww_mutex_", "__ww_mutex_", "rt_mutex_", "down", "__down", "rwsem_",
			    "percpu_rwsem_", "percpu_down_", "__percpu_down_", "ldsem_down_",
			    "__lock_sock", "locks_lock_", "flock_lock_", "fcntl_setlk", "sys_flock",
			    "do_semtimedop", "__do_semtimedop", "sys_semop", "sys_semtimedop"),
	[WAIT_DISK] =
		NAMES("vfs_fsync", "do_fsync", "sys_fsync", "sys_fdatasync", "sys_sync",
		      "ksys_sync", "sys_msync", "balance_dirty_pages", "wb_wait_", "submit_bio",
		      "blk_", "jbd2_", "do_io_getevents", "sys_io_getevents", "sys_io_pgetevents"),
	[WAIT_SLEEP] = NAMES("do_nanosleep", "hrtimer_nanosleep", "common_nsleep", "sys_nanosleep",
			     "sys_clock_nanosleep", "sys_restart_syscall", "msleep", "usleep_range",
			     "sys_pause", "sigsuspend", "sys_rt_sigsuspend", "do_sigtimedwait",
			     "sys_rt_sigtimedwait", "signalfd_read", "timerfd_read"),
	[WAIT_NETWORK] = NAMES("sock_", "sk_", "__skb_wait_", "inet_", "inet6_", "tcp_", "udp_",
			       "unix_", "netlink_", "do_accept", "sys_accept", "sys_connect",
			       "sys_recv", "sys_sendto", "sys_sendmsg", "sys_sendmmsg"),
	[WAIT_POLL] =
		NAMES("ep_poll", "do_epoll_wait", "sys_epoll_wait", "sys_epoll_pwait", "do_poll",
		      "do_sys_poll", "do_select", "core_sys_select", "io_cqring_wait",
		      "sys_io_uring_enter", "eventfd_read", "eventfd_write", "inotify_read"),
	[WAIT_PIPE] = NAMES("pipe_", "anon_pipe_", "fifo_", "wait_for_partner", "ipipe_prep",
			    "opipe_prep", "splice_from_pipe_next"),
	[WAIT_CHILD] =
		NAMES("do_wait", "kernel_wait", "sys_wait", "wait_for_vfork_done", "kernel_clone"),
	/* These would otherwise take the reason of a caller. */
	[WAIT_OTHER] =
		NAMES("copy_process", "handle_mm_fault", "synchronize_rcu", "reclaim_throttle"),
};

/* These match a prefix above, but say nothing of the reason. */
static const char *const *const false_matches = NAMES("do_wait_intr", "download");

static const char *const *const entry_code =
	NAMES("exit_to_user_mode", "syscall_exit_", "irqentry_exit", "raw_irqentry_exit",
	      "do_syscall_64", "entry_SYSCALL", "asm_sysvec_", "asm_common_interrupt",
	      "preempt_schedule", "do_notify_resume", "arm64_exit_to_user_mode",
	      "arm64_preempt_schedule", "el0_", "el0t_", "__el0_", "el1_interrupt", "el1h_64_irq");

static bool is_listed(const char *name, const char *const *prefixes)
{
	for (; prefixes && *prefixes; prefixes++)
		if (**prefixes == *name && text_after(name, *prefixes))
			return true;
	return false;
}

/* A system call has many spellings: __x64_sys_read, __arm64_sys_read, __do_sys_read. */
static const char *plain_name(const char *name)
{
	const char *call = text_after(name, "__") ? strstr(name, "_sys_") : NULL;

	return call ? call + 1 : name;
}

static uint32_t classify(const char *name)
{
	const uint32_t flags = IS_KNOWN | (is_listed(name, entry_code) ? IS_ENTRY_CODE : 0);

	for (uint32_t reason = 0; reason < COUNT_OF(names_by_reason); reason++)
		if (is_listed(name, names_by_reason[reason]) && !is_listed(name, false_matches))
			return flags | reason;
	return flags;
}

static uint32_t cause_at(struct wait_causes *causes, uint64_t address)
{
	if (!causes->name_at)
		return WAIT_NONE;

	struct idmap_entry *entry = idmap_put(&causes->by_address, address);

	if (!entry->number) {
		autofree char *name = causes->name_at(causes->context, address);

		entry->number = name ? classify(plain_name(name)) : IS_KNOWN;
	}
	return entry->number;
}

void wait_causes_deinit(struct wait_causes *causes)
{
	idmap_deinit(&causes->by_address);
}

enum wait_reason wait_causes_explain(struct wait_causes *causes,
				     const struct kernel_callchain *callchain)
{
	enum wait_reason reason = cause_at(causes, callchain->callee) & REASON_BITS;

	for (size_t i = 0; !reason && i < callchain->depth; i++)
		reason = cause_at(causes, callchain->addresses[i] - 1) & REASON_BITS;
	/* io_uring claims to wait for I/O whatever it waits for. */
	if (callchain->in_iowait && reason != WAIT_POLL)
		return WAIT_DISK;
	return reason ? reason : WAIT_OTHER;
}

size_t wait_causes_skip(struct wait_causes *causes, const struct kernel_callchain *callchain)
{
	size_t skipped = causes->name_at ? 0 : callchain->depth;

	while (skipped < callchain->depth &&
	       cause_at(causes, callchain->addresses[skipped] - 1) & IS_ENTRY_CODE)
		skipped++;
	return skipped;
}
