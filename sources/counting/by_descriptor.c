#include "core/base/idmap.h"
#include "sources/counting/accounts.h"
#include "sources/counting/by_thread.h"
#include "sources/counting/descriptors.h"
#include "sources/procfs/process.h"

struct metered_thread {
	int pid, tid;
	char *cgroup;
	struct task_account account; /* as last read */
	struct mode_times last_ticks;
	bool late; /* it was born before its meters were opened, and the account has that part */
	ARRAY(struct meter *) meters;
};

struct by_descriptor {
	struct by_thread base;
	struct plan *plan;
	const struct target *target;
	struct notices *notices;
	struct idmap threads; /* by tid */
	size_t spare;	      /* descriptors */
	bool had_births;      /* since the last reading */
	bool left_some_out;
};

static void release(struct by_descriptor *self, struct metered_thread *thread)
{
	array_each(meter, &thread->meters) {
		self->spare += meter_descriptors(*meter);
		meter_close(*meter);
	}
	array_free(&thread->meters);
	free(thread->cgroup);
	free(thread);
}

static void open_meter(struct by_descriptor *self, struct metered_thread *thread, int cpu,
		       bool from_exec)
{
	const struct site site = { SITE_THREAD, thread->tid, cpu, .from_exec = from_exec };
	struct meter *meter = meter_open(self->plan, &site);

	if (!meter)
		return;
	array_push(&thread->meters, meter);
	self->spare -= MIN(meter_descriptors(meter), self->spare);
}

static bool has_room(struct by_descriptor *self)
{
	const size_t sites = self->target->all_cpus ? 1 : cpuset_count(&self->target->cpus);

	if (sites * self->plan->slots.count <= self->spare)
		return true;
	self->left_some_out = true;
	notices_post(self->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
		     "Only %zu threads are counted apart: " DESCRIPTOR_ADVICE ", or run as root",
		     self->threads.entries.count, descriptor_limit());
	return false;
}

static void add_thread(struct by_descriptor *self, const struct target_task *task, bool newborn)
{
	struct task_account account;

	if (idmap_find(&self->threads, task->tid) || !has_room(self) ||
	    !task_account_read(&account, task->pid, task->tid))
		return;

	struct metered_thread *thread = NEW(struct metered_thread);

	*thread = (struct metered_thread){
		task->pid, task->tid,	process_read_cgroup(task->pid),
		account,   account.own, .late = newborn && self->target->all_cpus
	};
	if (self->target->all_cpus)
		open_meter(self, thread, ANY_CPU, task->from_exec);
	else
		cpuset_each(cpu, &self->target->cpus)
			open_meter(self, thread, cpu, task->from_exec);
	if (thread->meters.count)
		idmap_put(&self->threads, task->tid)->pointer = thread;
	else
		release(self, thread);
}

static void attach(struct by_thread *base, const struct target_task *task)
{
	add_thread(CONTAINER_OF(base, struct by_descriptor, base), task, false);
}

static void note_birth(struct by_thread *base, int pid, int tid)
{
	struct by_descriptor *self = CONTAINER_OF(base, struct by_descriptor, base);

	self->had_births = true;
	add_thread(self, &(struct target_task){ .pid = pid, .tid = tid }, true);
}

static void note_name(struct by_thread *base, int tid, const char *comm)
{
	struct metered_thread *thread =
		idmap_pointer(&CONTAINER_OF(base, struct by_descriptor, base)->threads, tid);

	if (thread)
		snprintf(thread->account.comm, sizeof(thread->account.comm), "%s", comm);
}

/* An account has the time and the faults of a thread's first moments. The rest was missed. */
static struct count head_start(const struct slot *slot, const struct task_account *account)
{
	const uint64_t time = account->own.user + account->own.system;

	switch (slot->attr.type == PERF_TYPE_SOFTWARE ? slot->attr.config : PERF_COUNT_SW_MAX) {
	case PERF_COUNT_SW_CPU_CLOCK:
	case PERF_COUNT_SW_TASK_CLOCK:
		return count_exact((double)time * (slot->event ? slot->event->scale : 1));
	case PERF_COUNT_SW_PAGE_FAULTS:
		return count_exact((double)(account->minor_faults + account->major_faults));
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
		return count_exact((double)account->minor_faults);
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return count_exact((double)account->major_faults);
	default:
		return (struct count){ .missed = (float)time };
	}
}

static void catch_up(const struct plan *plan, struct metered_thread *thread, struct count *row)
{
	array_each(slot, &plan->slots) {
		const struct count count = head_start(slot, &thread->account);

		if (slot->opened && (!slot->event || slot->part == slot->event->parts.items))
			count_add(&row[slot->column], &count);
	}
	thread->account.own = (struct mode_times){};
	thread->late = false;
}

/* False once it has exited, for which it must have run. */
static bool read_thread(const struct by_descriptor *self, struct metered_thread *thread,
			struct counts *counts)
{
	autofree struct count *own = mem_alloc(counts->columns.count, sizeof(*own));
	bool ran = thread->late, alive = true;
	struct mode_times ticks = {};

	array_each(meter, &thread->meters)
		ran |= meter_read(*meter, own) == METER_COUNTING;
	if (thread->late)
		catch_up(self->plan, thread, own);
	if (ran) {
		const struct mode_times before = thread->account.own;

		alive = task_account_read(&thread->account, thread->pid, thread->tid) &&
			!thread->account.exited;
		ticks = mode_times_since(&before, &thread->account.own);
	}
	if (self->target->all_cpus)
		times_divide(own[COLUMN_BUSY].value, &ticks, &thread->last_ticks, own);
	counts_add_row(counts,
		       counts_thread_row(counts, &(struct counted_thread){ thread->pid, thread->tid,
									   thread->account.comm,
									   thread->cgroup }),
		       own);
	return alive;
}

/* Threads that came and went unseen are in the CPUs' rows, through inherited counters. */
static void add_the_unseen(struct counts *counts)
{
	autofree struct count *rest = mem_alloc(counts->columns.count, sizeof(*rest));

	for (size_t column = COLUMN_BUSY; column < counts->columns.count; column++) {
		const struct count sum = counts_column_total(counts, column);
		const struct reading total = count_reading(&sum);
		double seen = 0;

		for (size_t i = 0; i < counts->threads.count; i++)
			seen += count_reading(&counts_thread_cells(counts, i)[column]).value;
		if (total.counted)
			rest[column] = count_exact(MAX(total.value - seen, 0));
	}
	if (rest[COLUMN_BUSY].value >= MILLISECOND)
		counts_add_row(counts, counts_thread_row(counts, &OTHER_THREADS_ROW), rest);
}

static void read_threads(struct by_thread *base, struct counts *counts)
{
	struct by_descriptor *self = CONTAINER_OF(base, struct by_descriptor, base);

	for (size_t i = self->threads.entries.count; i-- > 0;) {
		struct metered_thread *thread = self->threads.entries.items[i].pointer;

		if (read_thread(self, thread, counts))
			continue;
		idmap_remove(&self->threads, thread->tid);
		release(self, thread);
	}
	if (self->had_births || self->left_some_out)
		add_the_unseen(counts);
	self->had_births = false;
}

static void destroy(struct by_thread *base)
{
	struct by_descriptor *self = CONTAINER_OF(base, struct by_descriptor, base);

	array_each(entry, &self->threads.entries)
		release(self, entry->pointer);
	idmap_deinit(&self->threads);
	free(self);
}

struct by_thread *by_descriptor_open(const struct by_thread_request *request)
{
	struct by_descriptor *self = NEW(struct by_descriptor);

	*self = (struct by_descriptor){
		.base = { attach, note_birth, note_name, .read = read_threads, .destroy = destroy },
		.plan = request->plan,
		.target = request->counting->target,
		.notices = request->counting->notices,
		.spare = descriptors_to_spare() / 2,
	};
	for (size_t i = 0; i < request->counting->task_count; i++)
		add_thread(self, &request->counting->tasks[i], false);
	return &self->base;
}
