#include "sources/symbolize/runtime/remote.h"

#include "core/base/worker.h"
#include "sources/procfs/locked.h"

#include <errno.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/uio.h>

/* Reads may sleep for a quarter of the time, and for this long at once. */
#define SLEEP_BURST (250 * MILLISECOND)

enum {
	TIME_PER_SLEEP = 4
};

/* It has buffers of its own, since a call that is given up may still finish. */
struct memory_call {
	struct job job;
	int pid, tid, cause;
	uint64_t slept;
	size_t count;
	struct iovec *ranges; /* each length becomes what was read */
	uint8_t *bytes;
};

static struct memory_call *call_of(const struct job *job)
{
	return CONTAINER_OF(job, struct memory_call, job);
}

/* Unlike /proc/PID/mem, this call never touches a device's memory. */
static ssize_t read_some(const struct memory_call *call, void *to, size_t first, size_t count)
{
	struct iovec local = { to, 0 };

	for (size_t i = first; i < first + count; i++)
		local.iov_len += call->ranges[i].iov_len;

	const ssize_t got = process_vm_readv(call->tid, &local, 1, call->ranges + first, count, 0);

	return got < 0 && errno == ESRCH
		       ? process_vm_readv(call->pid, &local, 1, call->ranges + first, count, 0)
		       : got;
}

/* The kernel stops at the first byte that it cannot read, so this goes on at the next range. */
static void read_all(struct memory_call *call)
{
	uint8_t *to = call->bytes;

	for (size_t next = 0; next < call->count;) {
		const size_t end = MIN(call->count, next + IOV_MAX);
		const ssize_t got = read_some(call, to, next, end - next);

		if (got < 0 && errno != EFAULT) {
			call->cause = errno;
			return;
		}
		size_t left = MAX(got, 0);

		to += left;
		for (; next < end && call->ranges[next].iov_len <= left; next++)
			left -= call->ranges[next].iov_len;
		if (next < end)
			call->ranges[next++].iov_len = left;
	}
}

static long count_sleeps(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

static void run(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	const long sleeps = count_sleeps();
	const uint64_t began = clock_now();

	read_all(call_of(job));
	if (count_sleeps() != sleeps)
		call_of(job)->slept = clock_now() - began;
}

static void charge_sleep(struct runtime_process *process, uint64_t slept)
{
	struct remote_budget *budget = process->context->budget;
	const uint64_t now = clock_now(), full = now - MIN(now, TIME_PER_SLEEP * SLEEP_BURST);

	process->slow |= slept;
	budget->resume_time = MAX(budget->resume_time, full) + TIME_PER_SLEEP * slept;
}

static void destroy(struct job *job)
{
	free(call_of(job)->ranges);
	free(call_of(job)->bytes);
	free(call_of(job));
}

static char *describe(const struct job *job)
{
	return process_describe(call_of(job)->pid);
}

static void report_refusal(struct runtime_process *process)
{
	process->refused = true;
	notices_post(process->context->notices, NOTICE_WARNING, "runtime memory",
		     "%s functions are not shown, as ptop may not read the process's memory "
		     "(CAP_SYS_PTRACE): run `sudo ptop`",
		     process->file->class->language);
}

bool remote_read_ranges(struct runtime_process *process, struct remote_range *ranges, size_t count)
{
	static const struct job_ops ops = { run, destroy, describe };
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		ranges[i].got = 0;
		total += ranges[i].size;
	}
	const uint64_t began = clock_now();

	if (process->refused || process->gone ||
	    (process->slow && began < process->context->budget->resume_time))
		return false;

	struct memory_call *call = NEW(struct memory_call);

	*call = (struct memory_call){ { &ops, .impatient = true },
				      process->pid,
				      process->tid,
				      .count = count,
				      mem_resize(NULL, count, sizeof(*call->ranges)),
				      mem_resize(NULL, total, 1) };
	for (size_t i = 0; i < count; i++)
		call->ranges[i] = (struct iovec){ (void *)ranges[i].address, ranges[i].size };
	if (!locked_call(&call->job, process->pid, PROC_MMAP_LOCK)) {
		charge_sleep(process, clock_now() - began);
		return false;
	}
	charge_sleep(process, call->slept);

	const int cause = call->cause;

	for (size_t i = 0, at = 0; !cause && i < count; at += ranges[i++].got) {
		ranges[i].got = call->ranges[i].iov_len;
		if (ranges[i].got)
			memcpy(ranges[i].to, call->bytes + at, ranges[i].got);
	}
	destroy(&call->job);
	if (cause == EPERM || cause == ENOSYS)
		report_refusal(process);
	process->gone = cause == ESRCH;
	return !cause;
}
