#include "sources/live/target_spec.h"

#include "sources/bpf/tracker.h"
#include "sources/live/rights.h"
#include "sources/perf/attr.h"
#include "sources/procfs/topology.h"

#include <errno.h>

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

static void label_target(struct target_spec *spec, const struct target *target,
			 const struct live_options *options)
{
	autofree char *cpus = options->cpus ? cpuset_list(options->cpus) : NULL;

	if (options->command_is_target)
		label_add(spec, "%s", basename(options->command_name));
	else
		label_ids(spec, "pid", &spec->filter.pids);
	label_ids(spec, "tid", &spec->filter.tids);
	if (options->user_name)
		label_add(spec, "user %s", options->user_name);
	else if (target->by_user)
		label_add(spec, "own processes");
	if (spec->filter.cgroup)
		label_add(spec, "cgroup %s", target->cgroup.path ?: "/");
	if (cpus)
		label_add(spec, "CPU %s", cpus);
}

static bool apply_rights(struct instrument_context *context, const struct thread_filter *filter,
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
	if (!named) {
		context->target.by_user = true;
		context->target.uid = (int)geteuid();
	}
	if (!named || rights == RIGHTS_OWN_USER_CODE)
		notices_post(options->notices, NOTICE_WARNING, "rights", "%s", error->text);
	return true;
}

static bool open_cgroup(struct cgroup_spec *cgroup, const char *name, struct error *error)
{
	if (!cgroup_open(cgroup, name, error))
		return false;
	if (cgroup_is_root(cgroup->fd))
		cgroup_close(cgroup);
	return true;
}

static bool check_no_inherit(struct error *error)
{
	struct perf_event_attr attr = attr_dummy();

	attr.inherit = ATTR_NEWER(&attr)->inherit_thread = 1;

	autoclose const int fd = attr_open(&attr, 0, -1, -1, 0);

	return fd >= 0 || errno != EINVAL ||
	       error_set(error,
			 "--no-inherit needs Linux 5.13 or later; leave it out, and sort by pid");
}

static void open_tracker(struct instrument_context *context)
{
	const struct target *target = &context->target;
	struct target_threads *threads = &context->threads;
	struct task_list tasks = instrument_list_tasks(context);
	/* BPF knows a cgroup by its folder. Without one, it is told of each thread. */
	const bool has_folder = !target->cgroup.path || target->cgroup.fd >= 0;

	if (context->may_watch_all && !target_fills_cpus(target) && !target->no_bpf) {
		struct error error;

		context->tracker = tracker_open(target, &tasks, &error);
		if (!context->tracker)
			notices_post(context->notices, NOTICE_ASIDE, "tracker",
				     "Task events measure the target, and slow it: %s", error.text);
	}
	array_free(&tasks.all);
	threads->hears_all = context->may_watch_all;
	threads->polls = !context->tracker || !has_folder;
	threads->keeps_others = !threads->polls && target->by_descent;
	threads->started = context->awaits_exec ? UINT64_MAX : 0;
}

bool target_spec_init(struct target_spec *spec, struct instrument_context *context,
		      const struct live_options *options, struct error *error)
{
	struct target *target = &context->target;
	struct thread_filter *filter = &spec->filter;

	*spec = (struct target_spec){ options->tasks, .command_pid = options->command_pid };
	*target = (struct target){ .no_inherit = filter->no_inherit,
				   .by_user = filter->uid != NO_ID,
				   .no_bpf = options->no_bpf,
				   .all_cpus = !options->cpus,
				   .uid = filter->uid };
	if (!topology_read_online("", &context->online, error) ||
	    (options->cpus && !check_cpus(options->cpus, &context->online, error)) ||
	    (filter->cgroup && !open_cgroup(&target->cgroup, filter->cgroup, error)) ||
	    (target->no_inherit && !check_no_inherit(error)))
		return false;
	if (options->cpus)
		target->cpus = *options->cpus;
	if (options->command_is_target)
		filter->pids = (struct id_list){ { &spec->command_pid, 1, 1 } };

	const bool named = filter_names_tasks(filter);

	/* Wrong usage is reported first: after gaining the rights, the user would still hit it. */
	if ((named && !target_threads_init(&context->threads, filter, target, error)) ||
	    !apply_rights(context, filter, options, error))
		return false;
	/* /proc alone can only show whole CPUs. */
	if (target->perf_refused) {
		cgroup_close(&target->cgroup);
		return true;
	}
	target->by_descent = named || (target->cgroup.path && target->cgroup.fd < 0);
	target->by_task =
		named || target->by_user || (target->cgroup.path && !target->cgroup.has_events);
	if (!named && target->by_task &&
	    !target_threads_init(&context->threads, filter, target, error))
		return false;
	context->awaits_exec = options->command_is_target;
	open_tracker(context);
	label_target(spec, target, options);
	return true;
}

void target_spec_deinit(struct target_spec *spec, struct instrument_context *context)
{
	tracker_close(context->tracker);
	cgroup_close(&context->target.cgroup);
	target_threads_deinit(&context->threads);
	free(spec->label);
}
