#include "sources/perf/attr.h"

#include <errno.h>
#include <sys/syscall.h>

void attr_init(struct perf_event_attr *attr, const struct event_code *code,
	       const struct event_modifiers *modifiers)
{
	memset(attr, 0, sizeof(*attr));
	attr->size = sizeof(*attr);
	attr->type = code->type;
	attr->config = code->config;
	attr->config1 = code->config1;
	attr->config2 = code->config2;
	attr->bp_type = code->breakpoint_type;
	attr->exclude_user = modifiers->exclude_user;
	attr->exclude_kernel = modifiers->exclude_kernel;
	attr->exclude_hv = modifiers->exclude_hv;
	attr->exclude_idle = modifiers->exclude_idle;
	attr->exclude_host = modifiers->exclude_host;
	attr->exclude_guest = modifiers->exclude_guest;
	attr->pinned = modifiers->pinned;
	attr->exclusive = modifiers->exclusive;
	attr->precise_ip = modifiers->precise;
}

struct perf_event_attr attr_dummy(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
	};
}

void attr_read(const struct perf_event_attr *attr, struct event_code *code,
	       struct event_modifiers *modifiers)
{
	*code = (struct event_code){
		.type = attr->type,
		.config = attr->config,
		.config1 = attr->config1,
		.config2 = attr->config2,
		.breakpoint_type = attr->bp_type,
	};
	*modifiers = (struct event_modifiers){
		.exclude_user = attr->exclude_user,
		.exclude_kernel = attr->exclude_kernel,
		.exclude_hv = attr->exclude_hv,
		.exclude_idle = attr->exclude_idle,
		.exclude_host = attr->exclude_host,
		.exclude_guest = attr->exclude_guest,
		.pinned = attr->pinned,
		.exclusive = attr->exclusive,
		.levels_named = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv,
		.precise = attr->precise_ip,
	};
}

static bool is_generic_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Gives up one thing that may have caused that error. False if there is none left. */
static bool relax(struct perf_event_attr *attr, int cpu, int cause)
{
	if (cause == EINVAL && attr->ksymbol)
		attr->ksymbol = 0;
	else if (cause == EOPNOTSUPP && !attr->exclude_guest && !attr->exclude_host &&
		 (is_generic_hardware(attr) || attr->type == PERF_TYPE_RAW ||
		  attr->type >= PERF_TYPE_MAX))
		attr->exclude_guest = 1;
	/* Arm takes no PMU type here before Linux 6.6, but a CPU has only one core PMU. */
	else if (cause == ENOENT && is_generic_hardware(attr) && attr->config > UINT32_MAX &&
		 cpu >= 0)
		attr->config &= UINT32_MAX;
	else
		return false;
	return true;
}

int attr_open(struct perf_event_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	struct perf_event_attr tried = *attr; /* with E2BIG the kernel writes its own size back */
	int fd;

	do
		fd = (int)syscall(SYS_perf_event_open, &tried, pid, cpu, group_fd,
				  flags | PERF_FLAG_FD_CLOEXEC);
	while (fd < 0 && relax(&tried, cpu, errno));
	if (fd >= 0)
		*attr = tried;
	return fd;
}
