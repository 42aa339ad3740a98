#include "core/query/row_signals.h"

#include "core/base/text.h"
#include "core/query/keys.h"

#include <math.h>

const struct signal_row *row_process_signals(const struct table *table, const struct row *row)
{
	const struct thread *thread = row_thread(row);
	const struct signal_row *latest =
		signal_table_find(&table->signals, SUBJECT_PROCESS, thread->pid);
	const struct signal_row *own =
		signal_table_find(&row->interval->signals, SUBJECT_PROCESS, thread->pid);

	/* Its pid may have gone to another process since. */
	if (latest && (own ? own->birth == latest->birth
			   : text_equal(latest->texts[TEXT_COMM], thread->process_comm)))
		return latest;
	return own;
}

char *process_user(const struct table *table, const struct signal_row *process, int uid)
{
	if (process && process->texts[TEXT_USER])
		return mem_strdup(process->texts[TEXT_USER]);
	if (uid == NO_ID)
		return NULL;
	array_each(other, &table->signals.rows)
		if (other->uid == uid && other->texts[TEXT_USER])
			return mem_strdup(other->texts[TEXT_USER]);
	return mem_printf("%d", uid);
}

const struct signal_row *cgroup_limiter(const struct signal_table *signals, const char *cgroup,
					enum signal limit)
{
	autofree char *path = mem_strdup(cgroup);
	const struct signal_row *lowest = NULL;

	for (char *slash = path; slash;) {
		const struct signal_row *row =
			signal_table_find_cgroup(signals, *path ? path : "/");
		const double value = signal_value(row, limit);

		/* That an ancestor has no limit says nothing about the cgroups below it. */
		if (lowest ? value < lowest->values[limit]
			   : isfinite(value) || (isinf(value) && text_equal(path, cgroup)))
			lowest = row;
		slash = strrchr(path, '/');
		if (slash)
			*slash = '\0';
	}
	return lowest;
}

/* The kernel sums throttled time over CPUs, so each of these is an upper bound. */
double cgroup_throttled_share(const struct signal_row *cgroup, double seconds)
{
	const double *values = cgroup->values, time = fmax(cgroup->seconds, seconds);
	const double throttled = values[SIGNAL_THROTTLED_TIME] / time;
	const double used = fmin(values[SIGNAL_CPU_TIME] / time, values[SIGNAL_CPUS]);
	const double of_demand = isfinite(used) ? throttled / (throttled + used) : 1;

	if (isnan(throttled))
		return NAN;
	return fmin(fmin(throttled, of_demand),
		    values[SIGNAL_THROTTLED_PERIODS] / values[SIGNAL_PERIODS]);
}
