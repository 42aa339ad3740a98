#include "core/pmu/counts/times.h"
#include "sources/bpf/thread_counts.h"
#include "sources/counting/by_thread.h"
#include "sources/counting/roster.h"

struct by_switch {
	struct by_thread base;
	struct charge_visitor visitor;
	struct thread_counts *program;
	struct notices *notices;
	bool by_task;
	struct roster roster; /* if by task */
	const struct cpu_meters *meters;
	struct cpu_meters own; /* the program needs whole CPUs' counters, whatever the target is */
	ARRAY(const struct slot *) counters; /* by the program's numbers */
	struct counts *counts;		     /* while reading */
};

static void hand_over(const struct by_switch *self, int cpu)
{
	const struct meter *meter = cpu_meters_find(self->meters, cpu);

	for (size_t i = 0; meter && i < self->counters.count; i++) {
		const int fd = meter_fd(meter, self->counters.items[i]->column);

		if (fd >= 0 && !thread_counts_set(self->program, i, cpu, fd))
			notices_post(self->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
				     "'%s' is not counted by thread: BPF cannot read it: %m",
				     self->counters.items[i]->event->name);
	}
}

static void attach(struct by_thread *base, const struct target_task *task)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	thread_counts_attach(self->program, task);
	roster_note_task(&self->roster, task);
}

static void revive(struct by_thread *base, int cpu)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	cpu_meters_reopen(&self->own, cpu);
	hand_over(self, cpu);
}

static void add_charge(struct charge_visitor *visitor, const struct thread_charge *charge)
{
	struct by_switch *self = CONTAINER_OF(visitor, struct by_switch, visitor);
	const struct counted_thread thread =
		charge->tid ? (struct counted_thread){ charge->pid, charge->tid, charge->comm,
						       charge->cgroup }
			    : OTHER_THREADS_ROW;
	struct count *row = counts_thread_row(self->counts, &thread);
	struct count busy = count_exact((double)charge->cpu_time);
	struct mode_times last = {};

	busy.estimated = charge->incomplete;
	if (self->by_task)
		roster_note(&self->roster, &thread);
	count_add(&row[COLUMN_BUSY], &busy);
	times_divide(busy.value, &(struct mode_times){ charge->user_time, charge->system_time },
		     &last, row);
	for (size_t i = 0; i < self->counters.count; i++) {
		const struct slot *slot = self->counters.items[i];
		const struct thread_counter *counter = &charge->counters[i];
		struct count count = count_scaled((double)counter->value * slot->event->scale,
						  counter->enabled, counter->running);

		count.estimated |= charge->incomplete;
		if (counter->enabled)
			count_add(&row[slot->column], &count);
	}
}

static void read_threads(struct by_thread *base, struct counts *counts)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	self->counts = counts;

	const struct count unplaced =
		count_exact((double)thread_counts_read(self->program, &self->visitor));

	roster_add_resting(&self->roster, counts);
	if (unplaced.value == 0)
		return;
	count_add(&counts_thread_row(counts, &OTHER_THREADS_ROW)[COLUMN_BUSY], &unplaced);
	notices_post(
		self->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
		"More threads ran in one refresh than can be counted apart: the time of the rest is in the row 'others'; shorten the refresh with -d");
}

static void destroy(struct by_thread *base)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	if (self->program)
		thread_counts_close(self->program);
	cpu_meters_deinit(&self->own);
	roster_deinit(&self->roster);
	array_free(&self->counters);
	free(self);
}

/* One for each event: on hybrid CPUs, each CPU gives that of its own PMU. */
static void choose_counters(struct by_switch *self, const struct plan *plan)
{
	array_each(slot, &plan->slots) {
		if (!slot->event || slot->part->uncore || slot->part != slot->event->parts.items)
			continue;
		if (self->counters.count < THREAD_COUNTER_LIMIT)
			array_push(&self->counters, slot);
		else
			notices_post(self->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
				     "Only the first %d events are counted by thread; choose fewer",
				     THREAD_COUNTER_LIMIT);
	}
}

struct by_thread *by_switch_open(const struct by_thread_request *request, struct error *error)
{
	const struct counting_request *counting = request->counting;
	struct by_switch *self = NEW(struct by_switch);

	self->base = (struct by_thread){
		.attach = attach, .revive = revive, .read = read_threads, .destroy = destroy
	};
	self->visitor.visit = add_charge;
	self->notices = counting->notices;
	self->by_task = counting->target->by_task;
	choose_counters(self, request->plan);
	self->program = thread_counts_open(
		&(struct thread_counts_request){ self->counters.count, counting->target,
						 counting->tasks, counting->task_count },
		error);
	if (!self->program) {
		destroy(&self->base);
		return NULL;
	}
	if (!request->whole)
		cpu_meters_init(&self->own, request->plan, &(struct site){ .kind = SITE_CPU },
				request->cpus, self->notices);
	self->meters = request->whole ?: &self->own;
	cpuset_each(cpu, request->cpus)
		hand_over(self, cpu);
	for (size_t i = 0; i < counting->task_count; i++)
		roster_note_task(&self->roster, &counting->tasks[i]);
	return &self->base;
}
