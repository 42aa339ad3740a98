#include "sources/instruments/counters/charges.h"

/* One for each event: on hybrid CPUs, each CPU gives that of its own PMU. */
static bool is_charged(const struct counter_spec *spec)
{
	return spec->event && !spec->part->uncore && spec->part == spec->event->parts.items;
}

size_t charged_counters_needed(const struct plan *plan)
{
	size_t count = 0;

	array_each(spec, &plan->specs)
		count += is_charged(spec);
	return count;
}

static int event_fd(const struct charged_counters *self, size_t counter, int cpu)
{
	const struct counter_group *group = cpu_groups_find(self->groups, cpu);

	return group ? counter_group_fd(group, self->specs.items[counter]->column) : -1;
}

void charged_counters_set_cpu(struct charged_counters *self, int cpu)
{
	for (size_t i = 0; i < self->specs.count; i++) {
		const char *name = self->specs.items[i]->event->name;
		const int fd = event_fd(self, i, cpu);

		if (fd >= 0 && !charger_set_event(self->charger, i, cpu, fd))
			notices_post(self->groups->plan->notices, NOTICE_WARNING, name,
				     "'%s' is not counted for tasks: BPF cannot read it: %m", name);
	}
}

void charged_counters_init(struct charged_counters *self, struct charger *charger,
			   const struct cpu_groups *groups)
{
	*self = (struct charged_counters){ charger, .groups = groups };
	array_each(spec, &groups->plan->specs)
		if (is_charged(spec) && self->specs.count < charger->counter_limit)
			array_push(&self->specs, spec);
	charger_reset_events(charger, self->specs.count);
	cpuset_each(cpu, &charger->cpus)
		charged_counters_set_cpu(self, cpu);
}

void charged_counters_deinit(struct charged_counters *self)
{
	if (self->charger)
		charger_reset_events(self->charger, 0);
	array_free(&self->specs);
}

void charged_counters_update(struct charged_counters *self)
{
	for (size_t i = 0; i < self->specs.count; i++)
		self->running_shares[i] = charger_running_share(self->charger, i);
}

void charged_counters_add(const struct charged_counters *self, const struct charge *charge, int cpu,
			  struct count *row)
{
	struct count busy = count_exact((double)charge->cpu_time);

	busy.estimated = charge->uncounted_slices > 0;
	count_add(&row[COLUMN_BUSY], &busy);
	for (size_t i = 0; i < self->specs.count; i++) {
		const struct counter_spec *spec = self->specs.items[i];
		const uint64_t enabled = charge->counters[i].enabled;
		const uint64_t running =
			self->charger->values_only
				? (uint64_t)((double)enabled * self->running_shares[i])
				: charge->counters[i].running;
		/* A counter that could not be read has missed all of the time. */
		struct count count =
			count_scaled((double)charge->counters[i].value * spec->event->scale,
				     enabled ?: charge->cpu_time, running);

		count.estimated |= busy.estimated;
		if (enabled || (cpu != ANY_CPU && event_fd(self, i, cpu) >= 0))
			count_add(&row[spec->column], &count);
	}
}
