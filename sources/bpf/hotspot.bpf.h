/* Reads a HotSpot thread's frames at the moment of the sample. */
#pragma once

#include "sources/bpf/user_stack.bpf.h"

static __always_inline void hotspot_read_frames(const struct thread_reader *reader,
		struct task_struct *task, const struct hotspot_config *config, bool leaf_only,
		struct heap_frames *frames)
{
}
