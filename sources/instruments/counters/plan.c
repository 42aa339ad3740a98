#include "sources/instruments/counters/plan.h"

#include "core/base/clock.h"
#include "core/pmu/events/generic.h"
#include "sources/instruments/instrument.h"

#include <assert.h>
#include <errno.h>

#define STARVED_TOPIC "starved counters"

static bool can_share_group(const struct event_part *a, const struct event_part *b)
{
	return a->bound == b->bound && a->uncore == b->uncore &&
	       (!a->bound || cpuset_equal(&a->cpus, &b->cpus)) &&
	       (!a->uncore || a->code.type == b->code.type);
}

/* A kernel group stays on one PMU, so a {group} on hybrid CPUs or uncore boxes becomes several. */
static size_t choose_kernel_group(const struct plan *plan, const struct event *event,
				  const struct event_part *part)
{
	const bool software =
		part->code.type == EVENT_SOFTWARE || part->code.type == EVENT_TRACEPOINT;

	if (software && !event->group && !event->modifiers.pinned && !event->modifiers.exclusive)
		return SOFTWARE_GROUP;
	for (size_t i = plan->specs.count; event->group && i-- > 0;) {
		const struct counter_spec *spec = &plan->specs.items[i];

		if (!spec->event || spec->event->group != event->group)
			break;
		if (spec->event != event && can_share_group(spec->part, part))
			return spec->kernel_group;
	}
	return plan->specs.count + 1;
}

static void add_spec(struct plan *plan, const struct event *event, const struct event_part *part,
		     const struct target *target)
{
	struct counter_spec spec = { event, part, plan->column_count,
				     .kernel_group = choose_kernel_group(plan, event, part) };
	struct event_modifiers modifiers = event->modifiers;

	/* A tracepoint narrowed to user mode would open, and count nothing. */
	if (target->user_only && !modifiers.levels_named && part->code.type != EVENT_TRACEPOINT)
		modifiers.exclude_kernel = modifiers.exclude_hv = true;
	if (modifiers.exclude_kernel && event_code_happens_in_kernel(&part->code)) {
		if (!event->optional)
			notices_post(
				plan->notices, NOTICE_WARNING, event->name,
				"'%s' is not counted, as it happens in the kernel: %s", event->name,
				target->user_only
					? "run as root, or sudo sysctl kernel.perf_event_paranoid=1"
					: "drop the u modifier");
		return;
	}
	attr_init(&spec.attr, &part->code, &modifiers);
	spec.attr.precise_ip = 0;
	array_push(&plan->specs, spec);
}

static void add_clock(struct plan *plan, const struct target *target)
{
	const struct event_code code = {
		.type = EVENT_SOFTWARE,
		.config = target->by_task ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_CPU_CLOCK,
	};
	/* A clock runs in every mode, whatever it excludes. */
	const struct event_modifiers modifiers = { .exclude_kernel = true, .exclude_hv = true };
	struct counter_spec spec = { .column = COLUMN_BUSY, .kernel_group = SOFTWARE_GROUP };

	attr_init(&spec.attr, &code, &modifiers);
	array_push(&plan->specs, spec);
}

static int compare_specs(const void *left, const void *right)
{
	const struct counter_spec *a = left, *b = right;

	return COMPARE(a->kernel_group, b->kernel_group) ?: COMPARE(a->column, b->column);
}

void plan_init(struct plan *plan, const struct event_list *events, const struct target *target,
	       struct notices *notices)
{
	*plan = (struct plan){ .notices = notices, .column_count = TIME_COLUMN_COUNT };
	event_list_merge(&plan->events, events);
	if (!target->perf_refused && !target_fills_cpus(target))
		add_clock(plan, target);
	array_each(event, &plan->events.all) {
		if (event->tool != TOOL_NONE)
			continue;
		array_each(part, &event->parts)
			if (!target->perf_refused)
				add_spec(plan, event, part, target);
		plan->column_count++;
	}
	array_sort(&plan->specs, compare_specs);
	array_each(spec, &plan->specs)
		assert(spec->event || spec == plan->specs.items);
}

bool plan_needs_cpus(const struct plan *plan)
{
	array_each(spec, &plan->specs) {
		struct perf_event_attr attr = spec->attr;

		if (!spec->event || !spec->part->bound || attr.type != PERF_TYPE_HARDWARE)
			continue;
		attr.config = attr.config >> CONFIG_PMU_SHIFT << CONFIG_PMU_SHIFT;
		attr.disabled = 1;

		autoclose const int fd = attr_open(&attr, 0, -1, -1, 0);

		return fd < 0 && errno == ENOENT;
	}
	return false;
}

void plan_deinit(struct plan *plan)
{
	array_each(event, &plan->events.all)
		notices_withdraw(plan->notices, event->name);
	event_list_deinit(&plan->events);
	array_free(&plan->specs);
}

struct counts *plan_create_counts(const struct plan *plan, uint64_t duration, bool by_thread)
{
	struct counts *counts = counts_create(duration, by_thread);

	array_each(event, &plan->events.all)
		if (event->tool == TOOL_NONE)
			counts_add_column(counts, event->name, event->unit);
	return counts;
}

static const char *explain(const struct counter_spec *spec, const struct target *target)
{
	if (spec->group_full)
		return "the PMU cannot count it together with the rest of its {group}; split the group, or add :W";
	if (spec->failure == EPERM && geteuid() == 0)
		return "its PMU refuses a modifier, or ptop lacks CAP_SYS_ADMIN";
	switch (spec->failure) {
	case EACCES:
	case EPERM:
		return target->by_task
			       ? "permission denied; run as root, or sudo sysctl kernel.perf_event_paranoid=1"
			       : "permission denied; run as root, or sudo sysctl kernel.perf_event_paranoid=0";
	case ENOENT:
	case EOPNOTSUPP:
		return "this machine has no such counter; `ptop list` shows what works here";
	case EINVAL:
		return "the kernel rejects its terms or modifiers; `ptop list` shows what works here";
	case ENOSPC:
		return "all the breakpoint registers are in use";
	case EBUSY:
		return "another event has its PMU to itself";
	case EMFILE:
		return "no descriptor is left; raise the limit with ulimit -n";
	default:
		return strerror(spec->failure);
	}
}

static bool opened_anywhere(const struct plan *plan, size_t column)
{
	array_each(spec, &plan->specs)
		if (spec->column == column && spec->opened)
			return true;
	return false;
}

static bool covers_any_cpu(const struct event *event, const struct cpuset *cpus)
{
	array_each(part, &event->parts) {
		struct cpuset shared = *cpus;

		if (part->bound)
			cpuset_intersect(&shared, &part->cpus);
		if (cpuset_next(&shared, -1) >= 0)
			return true;
	}
	return false;
}

/* A missing event is only a notice, so that one command suits a mixed fleet. */
static bool is_unsupported(const struct counter_spec *spec)
{
	return spec->failure == ENOENT || spec->failure == EOPNOTSUPP;
}

bool plan_check(const struct plan *plan, const struct target *target, const struct cpuset *cpus,
		struct error *error)
{
	array_each(spec, &plan->specs) {
		if (spec->event && spec->attr.exclude_guest &&
		    !spec->event->modifiers.exclude_guest)
			notices_post(plan->notices, NOTICE_HINT, GUESTS_TOPIC, GUESTS_NOTICE);
		if (!spec->event || spec->event->optional)
			continue;

		const char *name = spec->event->name;
		const bool opened = opened_anywhere(plan, spec->column);

		if (spec->part->uncore && !target_fills_cpus(target))
			return error_usage(
				error,
				"cannot count '%s' for a process or a cgroup, as it counts for a whole socket; watch the whole system",
				name);
		if (spec->failure && !opened && !is_unsupported(spec))
			return error_set(error, "cannot count '%s': %s", name,
					 explain(spec, target));
		if (spec->failure)
			notices_post(plan->notices, NOTICE_WARNING, name,
				     "'%s' is not counted%s: %s", name, opened ? " everywhere" : "",
				     explain(spec, target));
		else if (!covers_any_cpu(spec->event, cpus))
			notices_post(
				plan->notices, NOTICE_WARNING, name,
				"'%s' is not counted: it belongs to none of the CPUs that are watched",
				name);
	}
	return true;
}

void plan_report_starved(const struct plan *plan, const struct counts *counts)
{
	array_each(spec, &plan->specs) {
		if (spec->kernel_group == SOFTWARE_GROUP)
			continue;

		const struct count sum = counts_column_total(counts, spec->column);

		/* Long enough for every multiplexed counter to have been scheduled. */
		if (sum.covered == 0 && sum.missed > (float)(100 * MILLISECOND)) {
			notices_post(
				plan->notices, NOTICE_WARNING, STARVED_TOPIC,
				"'%s' got no time on the PMU: %s", spec->event->name,
				spec->event->group
					? "its {group} needs more counters than are free; split it"
					: "other events hold all its counters");
			return;
		}
	}
	notices_withdraw(plan->notices, STARVED_TOPIC);
}
