/* Merges the Python frames that BPF has read with a sample's native frames. */
#pragma once

#include "sources/symbolize/python/codes.h"
#include "sources/symbolize/python/interpreter.h"

/* As symbolize in struct runtime_ops. The process's file is a struct python_interpreter. */
void python_mix_stack(const struct runtime_process *process, struct python_codes *codes,
		      const struct record_sample *sample, const struct native_frame *frames,
		      size_t count, struct mixed_stack *stack);
