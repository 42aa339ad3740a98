/* What BPF programs are told about the processes that run a language runtime. */
#pragma once

#include "sources/bpf/hotspot_types.h"
#include "sources/bpf/python_types.h"
#include "sources/bpf/v8_types.h"

enum runtime_kind {
	RUNTIME_PYTHON,
	RUNTIME_HOTSPOT,
	RUNTIME_V8,
	RUNTIME_KIND_COUNT
};

enum {
	RUNTIME_CONFIG_LIMIT = 4096
};

/* An exec chooses these addresses at random, and a fork keeps them. So workers need no entry. */
struct runtime_key {
	__u64 start_code, end_code, start_stack;
};

struct runtime_config {
	__u64 kind;
	union {
		struct python_config python;
		struct hotspot_config hotspot;
		struct v8_config v8;
	};
};

enum {
	HEAP_FRAMES_LIMIT = 32 * 1024 - 64 /* a per-CPU value has at most 32 KiB */
};

/* What a runtime keeps of a thread's frames outside its stack, in a form of that runtime's own. */
struct heap_frames {
	__u64 size; /* a multiple of 8 */
	__u64 hash; /* the same for two waits only if they have the same functions and lines */
	__u8 bytes[HEAP_FRAMES_LIMIT];
};
