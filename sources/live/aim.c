#include "sources/live/aim.h"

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
static void describe(struct aim *aim, const char *format, ...)
{
	autofree char *before = aim->text;
	va_list arguments;

	va_start(arguments, format);
	autofree char *part = mem_vprintf(format, arguments);
	va_end(arguments);
	aim->text = mem_printf("%s%s%s", before ?: "", before ? ", " : "", part);
}

static void describe_ids(struct aim *aim, const char *kind, const struct id_list *ids)
{
	if (ids->all.count == 1)
		describe(aim, "%s %d", kind, ids->all.items[0]);
	else if (ids->all.count)
		describe(aim, "%zu %ss", ids->all.count, kind);
}

static void describe_target(struct aim *aim, const struct member_rules *rules,
			    const struct live_options *options)
{
	autofree char *cpus = options->cpus ? cpuset_list(options->cpus) : NULL;

	describe_ids(aim, "pid", &rules->pids);
	describe_ids(aim, "tid", &rules->tids);
	if (options->user_name)
		describe(aim, "user %s", options->user_name);
	else if (rules->uid != NO_ID)
		describe(aim, "own processes");
	if (rules->cgroup)
		describe(aim, "cgroup %s", rules->cgroup);
	if (cpus)
		describe(aim, "CPU %s", cpus);
}

static bool apply_rights(struct instruments *instruments, struct member_rules *rules,
			 const struct live_options *options, struct error *error)
{
	const bool named = rules->pids.all.count || rules->tids.all.count;
	const enum rights rights = rights_probe(cpuset_next(&instruments->online, -1), error);

	instruments->may_watch_all = rights == RIGHTS_ALL;
	instruments->target.user_only = rights <= RIGHTS_OWN_USER_CODE;
	instruments->target.perf_refused = rights == RIGHTS_NONE;
	if (rights == RIGHTS_ALL)
		return true;
	if (rights == RIGHTS_NONE) {
		notices_post(options->notices, NOTICE_BLOCKER, "rights", "%s", error->text);
		return !options->needs_samples;
	}
	if (rules->uid != NO_ID && (uid_t)rules->uid != geteuid())
		return error_set(error,
				 "no right to sample the processes of user '%s': run `sudo ptop`",
				 options->user_name);
	if (!named)
		rules->uid = (int)geteuid();
	if (!named || rights == RIGHTS_OWN_USER_CODE)
		notices_post(options->notices, NOTICE_WARNING, "rights", "%s", error->text);
	return true;
}

bool aim_init(struct aim *aim, struct instruments *instruments, const struct live_options *options,
	      struct error *error)
{
	struct target *target = &instruments->target;
	struct member_rules rules = options->tasks;

	*aim = (struct aim){ .command = options->command_pid };
	*target = (struct target){ .all_cpus = !options->cpus, .cgroup_fd = -1 };
	if (!topology_read_online("", &instruments->online, error) ||
	    (options->cpus && !check_cpus(options->cpus, &instruments->online, error)))
		return false;
	if (options->cpus)
		target->cpus = *options->cpus;
	if (rules.cgroup) {
		target->cgroup_fd = cgroup_open(rules.cgroup, &aim->cgroup, error);
		if (target->cgroup_fd < 0)
			return false;
		rules.cgroup = target->cgroup = aim->cgroup;
	}
	if (options->command_is_target)
		rules.pids = (struct id_list){ { &aim->command, 1, 1 } };

	const bool named = rules.pids.all.count || rules.tids.all.count;

	/* Wrong usage is reported before missing rights, which would only lead back to it. */
	if (named && !members_init(&aim->members, &rules, error))
		return false;
	if (!apply_rights(instruments, &rules, options, error))
		return false;
	if (!named && rules.uid != NO_ID && !members_init(&aim->members, &rules, error))
		return false;

	/* /proc alone can only show whole CPUs. */
	target->by_task = (named || rules.uid != NO_ID) && !target->perf_refused;
	instruments->members = &aim->members;
	instruments->wants_newcomers = !named;
	instruments->awaits_exec = options->command_is_target;
	if (!target->perf_refused)
		describe_target(aim, &rules, options);
	return true;
}

void aim_deinit(struct aim *aim, const struct target *target)
{
	if (target->cgroup_fd >= 0)
		close(target->cgroup_fd);
	members_deinit(&aim->members);
	free(aim->cgroup);
	free(aim->text);
}
