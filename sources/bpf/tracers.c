#include "sources/bpf/tracers.h"

#include "core/base/clock.h"

#include <bpf/bpf.h>
#include <errno.h>

static bool is_tracer(uint32_t id)
{
	autoclose const int fd = bpf_prog_get_fd_by_id(id);
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 &&
	       (info.type == BPF_PROG_TYPE_KPROBE || info.type == BPF_PROG_TYPE_TRACEPOINT);
}

bool tracers_exist(struct tracer_watch *watch, uint64_t now)
{
	if (now < watch->next_look)
		return watch->found;
	watch->next_look = now + SECOND;
	while (!watch->found) {
		if (bpf_prog_get_next_id(watch->last_id, &watch->last_id) != 0) {
			/* Without the right to list them, there may be some. */
			watch->found = errno != ENOENT;
			break;
		}
		watch->found = is_tracer(watch->last_id);
	}
	return watch->found;
}
