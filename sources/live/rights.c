#include "sources/live/rights.h"

#include "sources/perf/attr.h"
#include "sources/procfs/files.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define UNLOCK "run `sudo ptop`, or `sudo sysctl kernel.perf_event_paranoid=0`"
#define CONTAINER_UNLOCK "start the container with `--cap-add SYS_ADMIN`, or run ptop on its host"

static bool can_open(int pid, int cpu, bool kernel)
{
	struct perf_event_attr attr = attr_dummy();

	attr.exclude_kernel = !kernel;

	autoclose const int fd = attr_open(&attr, pid, cpu, -1, 0);

	return fd >= 0;
}

static void explain_refusal(int cause, bool has_setting, long paranoid, struct error *error)
{
	const bool filtered = prctl(PR_GET_SECCOMP) > 0;

	errno = cause;
	if (cause == EMFILE || cause == ENFILE)
		error_set(error,
			  "perf events need descriptors, and none is left: raise `ulimit -n`");
	else if (filtered && cause != EACCES)
		error_set(error, "perf events are refused by a seccomp filter: " CONTAINER_UNLOCK);
	else if (!has_setting && cause == ENOSYS)
		error_set(
			error,
			"perf events are not built into this kernel: boot one with CONFIG_PERF_EVENTS");
	else if (paranoid > 2)
		error_set(error,
			  "perf events are refused, as kernel.perf_event_paranoid is %ld: %s",
			  paranoid, geteuid() == 0 ? CONTAINER_UNLOCK : UNLOCK);
	else
		error_set(error, "perf events are refused by a sandbox or security module (%m): %s",
			  geteuid() == 0 || filtered ? CONTAINER_UNLOCK : "run `sudo ptop`");
}

enum rights rights_probe(int online_cpu, struct error *shortfall)
{
	if (can_open(-1, online_cpu, true))
		return RIGHTS_ALL;

	long paranoid = 0;
	const bool has_setting =
		file_read_number(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
	const bool kernel = can_open(0, -1, true);

	if (!kernel && !can_open(0, -1, false)) {
		explain_refusal(errno, has_setting, paranoid, shortfall);
		return RIGHTS_NONE;
	}
	error_set(shortfall, "only your own processes are sampled%s: %s",
		  kernel ? "" : ", and not their time in the kernel",
		  geteuid() == 0 ? CONTAINER_UNLOCK : UNLOCK);
	return kernel ? RIGHTS_OWN_TASKS : RIGHTS_OWN_USER_CODE;
}

bool rights_check_descriptors(struct error *error)
{
	enum {
		FEWEST = 16
	};
	const long limit = sysconf(_SC_OPEN_MAX);

	return limit >= FEWEST ||
	       error_set(error, "a limit of %ld descriptors is too low: run `ulimit -n 1024`",
			 limit);
}

void rights_raise_descriptor_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
