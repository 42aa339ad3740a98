#include "sources/live/target_spec.h"

#include "sources/live/rights.h"
#include "sources/procfs/cgroup.h"
#include "sources/procfs/topology.h"

static bool check_cpus(const struct cpuset *cpus, const struct cpuset *online, struct error *error)
{
	cpuset_each(cpu, cpus) {
		if (!cpuset_has(online, cpu)) {
			autofree char *list = cpuset_list(online);

			return error_usage(error, "there is no CPU '%d' online; the CPUs are %s",
					   cpu, list);
		}
	}
	return true;
}

PRINTF_LIKE(2, 3)
static void label_add(struct target_spec *spec, const char *format, ...)
{
	autofree char *before = spec->label;
	va_list arguments;

	va_start(arguments, format);
	autofree char *part = mem_vprintf(format, arguments);
	va_end(arguments);
	spec->label = mem_printf("%s%s%s", before ?: "", before ? ", " : "", part);
}

static void label_ids(struct target_spec *spec, const char *kind, const struct id_list *ids)
{
	if (ids->all.count == 1)
		label_add(spec, "%s %d", kind, ids->all.items[0]);
	else if (ids->all.count)
		label_add(spec, "%zu %ss", ids->all.count, kind);
}

static void label_target(struct target_spec *spec, const struct thread_filter *filter,
			 const struct live_options *options)
{
	autofree char *cpus = options->cpus ? cpuset_list(options->cpus) : NULL;

	label_ids(spec, "pid", &filter->pids);
	label_ids(spec, "tid", &filter->tids);
	if (options->user_name)
		label_add(spec, "user %s", options->user_name);
	else if (filter->uid != NO_ID)
		label_add(spec, "own processes");
	if (filter->cgroup)
		label_add(spec, "cgroup %s", filter->cgroup);
	if (cpus)
		label_add(spec, "CPU %s", cpus);
}

static bool apply_rights(struct instrument_context *context, struct thread_filter *filter,
			 const struct live_options *options, struct error *error)
{
	const bool named = filter_names_tasks(filter);
	const enum rights rights = rights_probe(cpuset_next(&context->online, -1), error);

	context->may_watch_all = rights == RIGHTS_ALL;
	context->target.user_only = rights <= RIGHTS_OWN_USER_CODE;
	context->target.perf_refused = rights == RIGHTS_NONE;
	if (rights == RIGHTS_ALL)
		return true;
	if (rights == RIGHTS_NONE) {
		notices_post(options->notices, NOTICE_BLOCKER, "rights", "%s", error->text);
		return !options->needs_samples;
	}
	if (filter->uid != NO_ID && (uid_t)filter->uid != geteuid())
		return error_set(error,
				 "no right to sample the processes of user '%s': run `sudo ptop`",
				 options->user_name);
	if (!named)
		filter->uid = (int)geteuid();
	if (!named || rights == RIGHTS_OWN_USER_CODE)
		notices_post(options->notices, NOTICE_WARNING, "rights", "%s", error->text);
	return true;
}

bool target_spec_init(struct target_spec *spec, struct instrument_context *context,
		      const struct live_options *options, struct error *error)
{
	struct target *target = &context->target;
	struct thread_filter filter = options->tasks;

	*spec = (struct target_spec){ .command_pid = options->command_pid };
	*target = (struct target){ .all_cpus = !options->cpus, .cgroup_fd = -1 };
	if (!topology_read_online("", &context->online, error) ||
	    (options->cpus && !check_cpus(options->cpus, &context->online, error)))
		return false;
	if (options->cpus)
		target->cpus = *options->cpus;
	if (filter.cgroup) {
		target->cgroup_fd = cgroup_open(filter.cgroup, &spec->cgroup, error);
		if (target->cgroup_fd < 0)
			return false;
		filter.cgroup = target->cgroup = spec->cgroup;
	}
	if (options->command_is_target)
		filter.pids = (struct id_list){ { &spec->command_pid, 1, 1 } };

	const bool named = filter_names_tasks(&filter);

	/* Wrong usage is reported first: after gaining the rights, the user would still hit it. */
	if (named && !target_threads_init(&context->threads, &filter, error))
		return false;
	if (!apply_rights(context, &filter, options, error))
		return false;
	if (!named && filter.uid != NO_ID &&
	    !target_threads_init(&context->threads, &filter, error))
		return false;

	/* /proc alone can only show whole CPUs. */
	target->by_task = (named || filter.uid != NO_ID) && !target->perf_refused;
	context->awaits_exec = options->command_is_target;
	if (!target->perf_refused)
		label_target(spec, &filter, options);
	return true;
}

void target_spec_deinit(struct target_spec *spec, struct instrument_context *context)
{
	close_on_exit(&context->target.cgroup_fd);
	target_threads_deinit(&context->threads);
	free(spec->cgroup);
	free(spec->label);
}
