#include "sources/bpf/scope.h"

#include "core/base/clock.h"
#include "sources/procfs/kernel_clock.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>

enum {
	LATE_BIRTH_ROOM = 1024
};

_Static_assert(sizeof(((struct scope_rules *)0)->cpus) == sizeof(struct cpuset), "one layout");

static bool set_rules(struct scope_rules *rules, const struct target *target)
{
	struct stat cgroup = { 0 };

	if (target->cgroup && fstat(target->cgroup_fd, &cgroup) != 0)
		return false;
	*rules = (struct scope_rules){ .cgroup = cgroup.st_ino,
				       .listed_at = clock_now() - kernel_clock_offset(),
				       .by_task = target->by_task,
				       .all_cpus = target->all_cpus };
	memcpy(rules->cpus, &target->cpus, sizeof(rules->cpus));
	return true;
}

static struct bpf_map *invitations_of(const struct bpf_object *object)
{
	return bpf_object__find_map_by_name(object, "invitations");
}

static bool invite(const struct bpf_object *object, const struct target_task *task)
{
	const struct invitation invitation = { .from_exec = task->from_exec };

	return bpf_map_update_elem(bpf_map__fd(invitations_of(object)), &task->tid, &invitation,
				   BPF_ANY) == 0;
}

static bool enrol(const struct bpf_object *object, int tid)
{
	autoclose const int pass =
		program_iterate(bpf_object__find_program_by_name(object, "enrol_existing"), tid);
	char nothing;

	return pass >= 0 && TEMP_FAILURE_RETRY(read(pass, &nothing, 1)) == 0;
}

static void discard(UNUSED struct map_visitor *visitor, UNUSED const void *key,
		    UNUSED const void *value)
{
}

bool scope_start(struct bpf_object_skeleton *skeleton, struct scope_rules *rules,
		 const struct scope_request *request)
{
	const struct bpf_object *object = *skeleton->obj;
	struct bpf_program *program;

	bpf_map__set_max_entries(invitations_of(object), request->task_count + LATE_BIRTH_ROOM);
	bpf_object__for_each_program(program, object) bpf_program__set_autoattach(
		program, bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP);
	if (!set_rules(rules, request->target) || bpf_object__load_skeleton(skeleton) != 0 ||
	    !program_run(bpf_object__find_program_by_name(object, "find_home"), -1, 0) ||
	    bpf_object__attach_skeleton(skeleton) != 0)
		return false;
	for (size_t i = 0; i < request->task_count; i++)
		if (!invite(object, &request->tasks[i]))
			return false;
	if (!enrol(object, 0))
		return false;
	/* Tids are reused. */
	map_drain(invitations_of(object), &(struct map_visitor){ discard });
	return true;
}

void scope_attach(const struct bpf_object *object, const struct target_task *task)
{
	if (invite(object, task))
		enrol(object, task->tid);
	bpf_map_delete_elem(bpf_map__fd(invitations_of(object)), &task->tid);
}
