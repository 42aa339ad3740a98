/* What v8.bpf.h and user space share. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* What is the same in every known version of V8. */
enum {
	V8_HEAP_TAG = 1, /* in a pointer to an object; a small integer (Smi) is in the upper half */
	V8_MAP_TYPE = 12,
	V8_SCRIPT_ID = 64,
	V8_DEBUG_INFO_SCRIPT = 24,

	/* From the frame pointer. */
	V8_FRAME_BYTECODE_OFFSET = -40,
	V8_FRAME_BYTECODE = -32,
	V8_FRAME_FUNCTION = -16,
};

struct v8_config {
	/* Offsets in a JSFunction, and in a SharedFunctionInfo. */
	__u32 function_shared, shared_script, shared_literal_id, shared_builtin_id;
	/* Instance types. */
	__u32 shared_type, script_type, debug_info_type, bytecode_type;
	__u32 builtin_exit_frame; /* the frame type of a call to a builtin that is written in C++ */
};

/* The two ids name a function for as long as its isolate lasts. The address soon changes. */
struct v8_function_id {
	__u64 shared;	  /* its SharedFunctionInfo; 0 for no function */
	__u32 script_id;  /* 0 for a builtin */
	__u32 literal_id; /* its number in the script, or among the builtins */
};

/* An instruction pointer or return address, and a hash of the code on both sides of it. */
struct v8_site {
	__u32 pc;	 /* the lower half */
	__u32 code_hash; /* 0 if it was not read */
};

struct v8_frame {
	__u64 fp;
	struct v8_function_id function;
	struct v8_site site;
	__u64 bytecode_offset; /* 0 unless the frame is the interpreter's */
};

enum {
	V8_SITE_BYTES = 16,
	V8_TOP_SITES = 3,
};

struct v8_frames {
	__u64 thread; /* a hash, since tids are reused; each thread has an isolate of its own */
	/* The leaf, and the places that it may return to if it has no frame. */
	struct v8_site top[V8_TOP_SITES];
	struct v8_frame frames[]; /* innermost first */
};

static inline bool v8_is_object(__u64 word)
{
	return word % 8 == V8_HEAP_TAG;
}

static inline bool v8_is_smi(__u64 word)
{
	return !(__u32)word;
}

static inline __u32 v8_code_hash(const __u64 code[2])
{
	return ((code[0] * 0x9e3779b97f4a7c15 + code[1]) * 0xd6e8feb86659fd93) >> 32 | 1;
}
