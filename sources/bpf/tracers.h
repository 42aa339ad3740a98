/* Whether any tool has loaded a BPF program for kprobes, uprobes or tracepoints. */
#pragma once

#include "core/base/common.h"

/* A zeroed one has not looked yet. */
struct tracer_watch {
	uint32_t last_id;
	uint64_t next_look;
	bool found;
};

/* It looks at the new programs once a second, and stays true once it has found one. */
bool tracers_exist(struct tracer_watch *watch, uint64_t now);
