/* What python.bpf.h and user space share. */
#pragma once

#include <linux/types.h>

/* Offsets and sizes in CPython's structures. What a version lacks is 0. */
struct python_layout {
	__u16 minor, free_threaded;
	__u16 runtime_interpreters, interpreter_next, interpreter_threads;
	__u16 interpreter_gc, gc_collecting;
	__u16 thread_next, thread_interpreter, thread_id;
	__u16 thread_frame; /* or, where there is a cframe_size, the cframe that points to it */
	__u16 cframe_size, cframe_frame, cframe_previous;
	/* Where no offsets are published, that this pointer leads to that list proves them. */
	__u16 gc_youngest, gc_generations;
	__u16 frame_size, frame_previous, frame_code, frame_globals, frame_instruction;
	__u16 frame_owner, frame_is_entry, frame_bytecode_index;
	__u16 owner_generator,
		owner_shim; /* values of the owner; those from the shim's up run no code */
	__u16 object_type, type_basic_size;
	__u16 code_size, code_name, code_file, code_line_table, code_first_line, code_length;
	__u16 code_first_traceable, code_bytecode, code_bytecode_copies, copies_entries;
	__u16 bytes_size, bytes_data;
	__u16 str_length, str_state, str_kind_shift, str_ascii_data, str_compact_data;
	__u16 dict_keys, keys_size, keys_log2_index_bytes, keys_kind, keys_entry_count,
		keys_indices;
	/* For the qualified name of a method, where its code has none. */
	__u16 frame_locals, code_local_count, code_cell_arguments, object_first_field;
	__u16 type_flags, type_mro, type_dict, tuple_items, function_code, function_name;
};

struct python_config {
	__u64 runtime; /* the address of _PyRuntime */
	__u64 seed;
	struct python_layout layout;
};

/* The heap frames are an array of these, leaf first. */
struct python_frame {
	__u64 code;	   /* its id; or 0, for an entry that has no complete frame */
	__u32 instruction; /* in bytes from the start of the bytecode */
	/*
	 * From 3.11 one call of the evaluation loop runs many frames. The outermost of them has the
	 * low bits of the address of a local variable in that call. The others have 0.
	 */
	__u32 entry;
};

/* Set in the first frame's instruction while its interpreter collects garbage. */
#define PYTHON_COLLECTING (1U << 31)

/* The code of a frame that could not be read. The stack ends there. */
#define PYTHON_FRAMES_CUT 1ULL

enum python_text {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINE_TABLE,
	PYTHON_MODULE,
	PYTHON_TEXT_COUNT
};

enum {
	PYTHON_CODE_UNIT = 2, /* the bytes of an instruction */
	PYTHON_STRING_LIMIT = 1024,
	PYTHON_LINE_TABLE_LIMIT = 32 * 1024,
	PYTHON_RING_BYTES = 512 * 1024,
	/* Code that is in use is described again after each so many bytes of descriptions. */
	PYTHON_GENERATION_BYTES = 8 << 20,
};

/* Describes a code object. Its texts follow, one after the other. */
struct python_description {
	__u64 id; /* a hash of its contents, so all processes that have this code agree */
	__u32 generation, minor, first_line;
	__u32 sizes[PYTHON_TEXT_COUNT]; /* in bytes */
	__u8 widths[PYTHON_TEXT_COUNT]; /* of a character: 1, 2 or 4 */
};
