#include "sources/perf/probe.h"

#include "sources/perf/attr.h"

#include <errno.h>
#include <sched.h>

static void probe_attr(struct perf_event_attr *attr, const struct probe *member, bool user_only)
{
	/* Closing a tracepoint waits for an RCU grace period, and all need the same rights. */
	static const struct event_code dummy = { .type = PERF_TYPE_SOFTWARE,
						 .config = PERF_COUNT_SW_DUMMY };
	const struct event_code *code = &member->part->code;

	attr_init(attr, code->type == PERF_TYPE_TRACEPOINT ? &dummy : code, member->modifiers);
	if (user_only && !member->modifiers->levels_named)
		attr->exclude_kernel = attr->exclude_hv = true;
	if (attr->precise_ip)
		attr->sample_period = 1000003; /* only sampling can be precise */
}

/* 0, or why the kernel refused. */
static int try_group(const struct probe *members, size_t count, int pid, int cpu, bool user_only)
{
	autofree int *fds = mem_alloc(count, sizeof(*fds));
	size_t opened = 0;
	int failure = 0;

	while (opened < count && !failure) {
		struct perf_event_attr attr;

		probe_attr(&attr, &members[opened], user_only);
		/*
		 * Arm checks that a group fits only for events that are enabled, or enabled on
		 * exec.
		 */
		attr.disabled = attr.enable_on_exec = opened == 0;
		fds[opened] = attr_open(&attr, pid, cpu, opened ? fds[0] : -1, 0);
		if (fds[opened] < 0)
			failure = errno;
		else
			opened++;
	}
	while (opened)
		close(fds[--opened]);
	return failure;
}

static bool is_refusal(int failure)
{
	return failure == EACCES || failure == EPERM;
}

static bool can_do_without_kernel(const struct event_part *part)
{
	return !part->uncore && part->code.type != PERF_TYPE_TRACEPOINT &&
	       !event_code_happens_in_kernel(&part->code);
}

/* On a CPU first, because a machine's first event on a task takes milliseconds to open. */
enum event_access probe_group(const struct probe *members, size_t count)
{
	const struct event_part *leader = members[0].part;
	const int cpu = leader->bound ? cpuset_next(&leader->cpus, -1) : sched_getcpu();
	int failure = try_group(members, count, -1, cpu, false);

	if (is_refusal(failure) && !leader->uncore)
		failure = try_group(members, count, 0, -1, false);
	if (!failure)
		return ACCESS_FULL;
	if (is_refusal(failure) && can_do_without_kernel(leader) &&
	    !try_group(members, count, 0, -1, true))
		return ACCESS_USER;
	return ACCESS_NONE;
}
