/* Reads a CPython thread's frames at the moment of the sample. */
#pragma once

#include "sources/bpf/user_stack.bpf.h"

static __always_inline void python_read_frames(const struct thread_reader *reader,
		struct task_struct *task, const struct python_config *config, bool leaf_only,
		struct heap_frames *frames)
{
}
