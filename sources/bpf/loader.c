#include "sources/bpf/loader.h"

#include "sources/bpf/kernel_types.h"
#include "sources/procfs/files.h"
#include "sources/procfs/system.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

enum {
	DRAIN_BATCH = 128,
	LATE_FORK_CAPACITY = 1024, /* for tasks that are forked while an object loads */
};

/* libbpf's first warning names the cause; the later ones only say what failed because of it. */
static _Thread_local char first_warning[256];

PRINTF_LIKE(2, 0)
static int keep_first_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_WARN && !first_warning[0]) {
		vsnprintf(first_warning, sizeof(first_warning), format, arguments);
		first_warning[strcspn(first_warning, "\n")] = '\0';
	}
	return 0;
}

static void capture_warnings(void)
{
	libbpf_set_print(keep_first_warning);
}

static bool capable(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool in_user_namespace(void)
{
	autofree char *map = file_read("/proc/self/uid_map");

	return map && !strstr(map, " 4294967295");
}

static bool check_rights(struct error *error)
{
	if (in_user_namespace())
		return error_set(error, "BPF is closed to user namespaces, such as a rootless "
					"container's: run sudo ptop on the host");
	if (capable(CAP_SYS_ADMIN) || (capable(CAP_BPF) && capable(CAP_PERFMON)))
		return true;
	return error_set(error, "BPF needs CAP_BPF and CAP_PERFMON: %s",
			 geteuid() ? "run sudo ptop"
				   : "start the container with --cap-add BPF --cap-add PERFMON");
}

bool loader_kernel_is_old(void)
{
	struct utsname kernel;

	return uname(&kernel) == 0 && strverscmp(kernel.release, LOADER_LINUX) < 0;
}

static bool ask_for_newer_kernel(struct error *error)
{
	struct utsname kernel;

	uname(&kernel);
	return error_set(error, "BPF programs need Linux " LOADER_LINUX " or later, and this is %s",
			 kernel.release);
}

static bool check_kernel(struct error *error)
{
	autofree char *lockdown = file_read("/sys/kernel/security/lockdown");

	if (lockdown && strstr(lockdown, "[confidentiality]"))
		return error_set(error, "the kernel's lockdown forbids BPF tracing: "
					"boot with lockdown=integrity");
	if (access(KERNEL_BTF, R_OK) == 0)
		return true;
	if (loader_kernel_is_old())
		return ask_for_newer_kernel(error);
	if (access("/sys/kernel", F_OK) != 0)
		return error_set(error, "BPF needs " KERNEL_BTF ", and /sys is not mounted: "
					"mount -t sysfs sysfs /sys");
	return error_set(error, "BPF needs " KERNEL_BTF " (%m): "
				"boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

bool loader_prepare_plain(struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, capture_warnings);
	first_warning[0] = '\0';
	return check_rights(error);
}

bool loader_prepare(const struct target *target, struct error *error)
{
	if (target->no_bpf)
		return error_set(error, "this needs BPF: leave out --no-bpf");
	return loader_prepare_plain(error) && check_kernel(error);
}

bool loader_fail(struct error *error)
{
	const int cause = errno;
	struct utsname kernel;

	/* First, since before Linux 5.11 even a low ulimit -l gives EPERM. */
	if (loader_kernel_is_old())
		return ask_for_newer_kernel(error);
	if (cause == EPERM || cause == ENOSYS)
		return error_set(error,
				 "the bpf system call is refused (%m): allow it in the seccomp or "
				 "security profile, or run sudo ptop on the host");
	if (cause == EMFILE)
		return error_set(error, "BPF is out of descriptors: raise ulimit -n");
	if (cause == ENOMEM)
		return error_set(error,
				 "the kernel has no memory for BPF maps: free some, or raise "
				 "memory.max of ptop's cgroup");
	uname(&kernel);
	return error_set(error, "Linux %s rejects a BPF program: %s", kernel.release,
			 first_warning[0] ? first_warning : strerror(cause));
}

bool program_run(const struct bpf_program *program, int cpu, uint64_t argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &argument,
		    .ctx_size_in = sizeof(argument), .cpu = MAX(cpu, 0),
		    .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU);

	return bpf_prog_test_run_opts(bpf_program__fd(program), &options) == 0;
}

int program_iterate(const struct bpf_program *program, int tid)
{
	union bpf_iter_link_info tasks = { .task.tid = tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &tasks,
		    .iter_info_len = sizeof(tasks));
	autoclose const int link =
		bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);

	return link < 0 ? -1 : MAX(bpf_iter_create(link), -1);
}

void map_drain(const struct bpf_map *map,
	       void (*visit)(void *context, const void *key, const void *value), void *context)
{
	const size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	autofree char *keys = mem_alloc(DRAIN_BATCH, key_size);
	autofree char *values = mem_alloc(DRAIN_BATCH, value_size);
	uint32_t position = 0;

	for (uint32_t *start = NULL;; start = &position) {
		uint32_t count = DRAIN_BATCH;
		const int result = bpf_map_lookup_and_delete_batch(
			bpf_map__fd(map), start, &position, keys, values, &count, NULL);

		/*
		 * ENOENT marks the last batch. Other errors may also come after some entries were
		 * deleted, but one that comes before the kernel has looked leaves the count alone.
		 */
		if (result == -EFAULT || (result && result != -ENOENT && count == DRAIN_BATCH))
			return;
		for (size_t i = 0; visit && i < count; i++)
			visit(context, keys + i * key_size, values + i * value_size);
		if (result)
			return;
	}
}

_Static_assert(sizeof(((struct scope_config *)0)->cpus) == sizeof(struct cpuset),
	       "set_config copies one into the other");

static bool set_config(struct scope_config *config, const struct target *target)
{
	struct stat cgroup = { 0 };

	if (target->cgroup.path && target->cgroup.fd >= 0 && fstat(target->cgroup.fd, &cgroup) != 0)
		return false;
	*config = (struct scope_config){ .cgroup = cgroup.st_ino,
					 .listed_at = clock_now() - kernel_clock_offset(),
					 .hierarchy = target->cgroup.hierarchy,
					 .uid = target->uid,
					 .by_descent = target->by_descent,
					 .no_inherit = target->no_inherit,
					 .by_user = target->by_user,
					 .all_cpus = target->all_cpus };
	memcpy(config->cpus, &target->cpus, sizeof(config->cpus));
	return true;
}

static struct bpf_map *pending_tasks_of(const struct bpf_object *object)
{
	return bpf_object__find_map_by_name(object, "pending_tasks");
}

static bool add_pending(const struct bpf_object *object, const struct target_task *task)
{
	const struct pending_task pending = { .from_exec = task->from_exec };

	return bpf_map_update_elem(bpf_map__fd(pending_tasks_of(object)), &task->tid, &pending,
				   BPF_ANY) == 0;
}

static bool register_task(const struct bpf_object *object, int tid)
{
	autoclose const int pass =
		program_iterate(bpf_object__find_program_by_name(object, "register_existing"), tid);
	char nothing;

	return pass >= 0 && TEMP_FAILURE_RETRY(read(pass, &nothing, 1)) == 0;
}

bool scope_start(struct bpf_object_skeleton *skeleton, struct scope_config *config,
		 const struct target *target, const struct task_list *tasks)
{
	const struct bpf_object *object = *skeleton->obj;
	struct bpf_program *program;

	bpf_map__set_max_entries(pending_tasks_of(object), tasks->all.count + LATE_FORK_CAPACITY);
	bpf_object__for_each_program(program, object) bpf_program__set_autoattach(
		program, bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP);
	if (!set_config(config, target) || bpf_object__load_skeleton(skeleton) != 0 ||
	    !program_run(bpf_object__find_program_by_name(object, "find_profiler"), -1, 0) ||
	    bpf_object__attach_skeleton(skeleton) != 0)
		return false;
	if (!bpf_program__autoload(bpf_object__find_program_by_name(object, "register_existing")))
		return true;
	array_each(task, &tasks->all)
		if (!add_pending(object, task))
			return false;
	if (!register_task(object, 0))
		return false;
	/* Entries left behind could match a reused tid. */
	map_drain(pending_tasks_of(object), NULL, NULL);
	return true;
}

void scope_attach(const struct bpf_object *object, const struct target_task *task)
{
	if (add_pending(object, task))
		register_task(object, task->tid);
	bpf_map_delete_elem(bpf_map__fd(pending_tasks_of(object)), &task->tid);
}
