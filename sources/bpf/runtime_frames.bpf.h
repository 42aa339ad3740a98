/* Adds to a snapshot the frames that a language runtime keeps outside the thread's stack. */
#pragma once

#include "sources/bpf/hotspot.bpf.h"
#include "sources/bpf/python.bpf.h"
#include "sources/bpf/v8.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RUNTIME_CONFIG_LIMIT);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct runtime_key);
	__type(value, struct runtime_config);
} runtime_configs SEC(".maps");

/* NULL if the task runs no runtime that user space has recognised. */
static __always_inline const struct runtime_config *runtime_config_of(struct task_struct *task)
{
	const struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (!mm)
		return NULL;
	const struct runtime_key key = { BPF_CORE_READ(mm, start_code), BPF_CORE_READ(mm, end_code),
					 BPF_CORE_READ(mm, start_stack) };

	return bpf_map_lookup_elem(&runtime_configs, &key);
}

/* After copy_registers. Returns the frames' hash, or 0 if there are none. */
static __always_inline __u64 read_heap_frames(const struct thread_reader *reader,
					      struct task_struct *task,
					      const struct runtime_config *config, bool leaf_only)
{
	struct stack_copier *copier = reader->copier;
	struct heap_frames *frames = config ? heap_frames_of(reader) : NULL;

	if (!frames || !copier->snapshot.has_registers || copier->snapshot.is_32_bit)
		return 0;
	frames->size = frames->hash = 0;
	mappings_init(&copier->mappings, task);
	if (config->kind == RUNTIME_PYTHON)
		python_read_frames(reader, task, &config->python, leaf_only, frames);
	else if (config->kind == RUNTIME_HOTSPOT)
		hotspot_read_frames(reader, task, &config->hotspot, leaf_only, frames);
	else
		v8_read_frames(reader, task, &config->v8, leaf_only, frames);
	copier->snapshot.heap_frames_size = min_u64(frames->size, HEAP_FRAMES_LIMIT);
	return frames->hash;
}
