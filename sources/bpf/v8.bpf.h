/*
 * Notes which function each of a V8 thread's frames runs. The frames are in the copy of the stack,
 * but they point to objects that the garbage collector may have moved by the time it is read.
 *
 * V8 always keeps a frame pointer, and the C code between its frames may not. Where the chain
 * breaks, this searches the stack for the next frame record. One that is stale does no harm, since
 * user space asks only for the frames that it has unwound.
 */
#pragma once

#include "sources/bpf/user_stack.bpf.h"

enum {
	V8_SEARCH_WORDS = 16, /* in one step */
	V8_SEARCH_LIMIT = 256,
	V8_STEP_LIMIT = 4096,
	V8_LEAF_STEPS = 10,
	V8_STACK_LIMIT = 16 << 20,
	V8_FRAME_MARKER_LIMIT = 128,
};

/* The words around a frame pointer. */
struct v8_frame_words {
	__u64 bytecode_offset, bytecode, argument_count, function, context_or_marker;
	__u64 caller_fp, return_address;
	__u64 new_target, target; /* in a builtin exit frame */
};

/* It lies at the end of the buffer, past the room for frames. */
struct v8_walk {
	struct v8_config config;
	__u32 searches;
	__u64 fp, pc;		      /* of the frame that comes next; the pc is 0 if unknown */
	__u64 low, high;	      /* the part of the stack that is left */
	__u64 shared_map, script_map; /* the last that had those types */
	bool leaf_only;
	union {
		struct v8_frame_words frame;
		__u64 words[V8_SEARCH_WORDS];
	};
	__u64 object[V8_SCRIPT_ID / sizeof(__u64) + 1];
};

enum {
	V8_WALK_PLACE = HEAP_FRAMES_LIMIT - sizeof(struct v8_walk)
};

static __always_inline struct v8_walk *v8_walk_of(struct heap_frames *frames)
{
	return (void *)&frames->bytes[V8_WALK_PLACE];
}

static __always_inline __u64 v8_peek(const struct thread_reader *reader, __u64 address)
{
	__u64 word = 0;

	read_user(reader, &word, sizeof(word), address);
	return word;
}

static __always_inline __u32 v8_map_type(const struct thread_reader *reader, __u64 map)
{
	return v8_is_object(map) ? (__u16)v8_peek(reader, map - V8_HEAP_TAG + V8_MAP_TYPE) : 0;
}

/* Reads its first words, and returns its map. One that is being moved has the new address there. */
static __always_inline __u64 v8_read_object(const struct thread_reader *reader,
					    struct v8_walk *walk, __u64 object)
{
	if (!v8_is_object(object) ||
	    !read_user(reader, walk->object, sizeof(walk->object), object - V8_HEAP_TAG))
		return 0;
	return walk->object[0] % 8 ? walk->object[0] : v8_peek(reader, walk->object[0]);
}

static __always_inline __u64 v8_object_word(const struct v8_walk *walk, __u64 offset)
{
	barrier_var(offset);
	return walk->object[offset / sizeof(__u64) % 8];
}

static __always_inline void v8_identify(const struct thread_reader *reader, struct v8_walk *walk,
					__u64 function, struct v8_function_id *id)
{
	const struct v8_config *config = &walk->config;
	const __u64 shared = v8_peek(reader, function - V8_HEAP_TAG + config->function_shared);
	__u64 map = v8_read_object(reader, walk, shared);

	if (!map || (map != walk->shared_map && v8_map_type(reader, map) != config->shared_type))
		return;
	walk->shared_map = map;

	const __u64 builtin_id = v8_object_word(walk, config->shared_builtin_id);

	id->shared = walk->object[0] % 8 ? shared : walk->object[0] + V8_HEAP_TAG;
	id->literal_id = v8_object_word(walk, config->shared_literal_id) >> 32;
	map = v8_read_object(reader, walk, v8_object_word(walk, config->shared_script));
	if (map != walk->script_map && v8_map_type(reader, map) == config->debug_info_type)
		map = v8_read_object(reader, walk, v8_object_word(walk, V8_DEBUG_INFO_SCRIPT));
	if (map && (map == walk->script_map || v8_map_type(reader, map) == config->script_type)) {
		walk->script_map = map;
		id->script_id = walk->object[V8_SCRIPT_ID / sizeof(__u64)] >> 32;
	} else {
		id->literal_id = v8_is_smi(builtin_id) ? builtin_id >> 32 : -1;
	}
}

static __always_inline struct v8_site v8_site_at(const struct thread_reader *reader, __u64 pc)
{
	__u64 code[2] = {};

#if !SNAPSHOT_X86
	pc &= reader->copier->mappings.limit - 1; /* a return address may be signed */
#endif
	const bool is_read = pc && read_user(reader, code, V8_SITE_BYTES, pc - V8_SITE_BYTES / 2);

	return (struct v8_site){ pc, is_read ? v8_code_hash(code) : 0 };
}

/* Adds the frame whose words have been read. False if there is no room. */
static __always_inline bool v8_add_frame(const struct thread_reader *reader,
					 struct heap_frames *frames, __u64 function)
{
	struct v8_walk *walk = v8_walk_of(frames);
	const struct v8_frame_words *words = &walk->frame;
	__u64 size = frames->size;

	barrier_var(size);
	if (size > V8_WALK_PLACE - sizeof(struct v8_frame))
		return false;
	struct v8_frame *frame = (void *)&frames->bytes[size];

	*frame = (struct v8_frame){ .fp = walk->fp, .site = v8_site_at(reader, walk->pc) };
	frames->size += sizeof(*frame);
	if (!v8_is_object(function))
		return true;
	v8_identify(reader, walk, function, &frame->function);
	if (v8_is_smi(words->bytecode_offset) && v8_is_object(words->bytecode) &&
	    v8_map_type(reader, v8_read_object(reader, walk, words->bytecode)) ==
		    walk->config.bytecode_type)
		frame->bytecode_offset = words->bytecode_offset >> 32;
	frames->hash = mix(mix(frames->hash, frame->bytecode_offset),
			   (__u64)frame->function.script_id << 32 | frame->function.literal_id);
	return !walk->leaf_only || !frame->function.script_id;
}

/* Finds the next word that points further up the stack, as a saved frame pointer does. */
static __always_inline bool v8_search(const struct thread_reader *reader, struct v8_walk *walk)
{
	const __u64 low = walk->low, high = walk->high;
	__u64 found = 0;

	if (walk->leaf_only || low >= high || ++walk->searches > V8_SEARCH_LIMIT ||
	    !read_user(reader, walk->words, sizeof(walk->words), low))
		return false;
		/* It has no branches, which would multiply the verifier's paths. */
#pragma unroll
	for (int i = V8_SEARCH_WORDS - 1; i >= 0; i--) {
		const __u64 address = low + i * sizeof(__u64);
		__u64 is_above = (address - walk->words[i]) & (walk->words[i] - high);

		barrier_var(is_above);
		is_above = (__s64)is_above >> 63;
		barrier_var(is_above);
		found = (found & ~is_above) | (address & is_above);
	}
	walk->fp = found;
	walk->low = found ? found + sizeof(__u64) : low + sizeof(walk->words);
	return true;
}

/* False at the end. */
static __always_inline bool v8_step(const struct thread_reader *reader, struct heap_frames *frames)
{
	struct v8_walk *walk = v8_walk_of(frames);
	const struct v8_frame_words *words = &walk->frame;
	const __u64 fp = walk->fp;

	if (!fp)
		return v8_search(reader, walk);

	const bool has_caller =
		read_user(reader, &walk->frame, sizeof(*words), fp + V8_FRAME_BYTECODE_OFFSET) &&
		words->caller_fp > fp && words->caller_fp < walk->high;

	if (!has_caller || !is_code(&reader->copier->mappings, words->return_address)) {
		walk->fp = walk->pc = 0;
		return true;
	}
	const __u64 marker = words->context_or_marker;
	__u64 function = v8_is_object(marker) ? words->function : 0;

	if (marker == walk->config.builtin_exit_frame * 2)
		function = words->target;
	/* The innermost frame may be half built. */
	if (fp + V8_FRAME_FUNCTION < reader->copier->snapshot.registers[WORD_SP])
		function = 0;
	if ((function || marker - 1 < V8_FRAME_MARKER_LIMIT) &&
	    !v8_add_frame(reader, frames, function))
		return false;
	walk->low = fp + 2 * sizeof(__u64);
	walk->fp = words->caller_fp;
	walk->pc = words->return_address;
	return true;
}

/* Not static, so that the verifier checks it once. */
__noinline int v8_own_step(struct stack_copier *copier, struct heap_frames *frames)
{
	return copier && frames && v8_step(&(struct thread_reader){ .copier = copier }, frames);
}

struct v8_loop {
	struct thread_reader reader;
	struct heap_frames *frames;
};

static __always_inline long v8_loop_step(const struct thread_reader *reader,
					 const struct v8_loop *loop)
{
	__u64 stops = reader->other ? !v8_step(reader, loop->frames)
				    : !v8_own_step(reader->copier, loop->frames);

	barrier_var(stops);
	return stops & 1;
}

DEFINE_LOOP(v8_loop_step, const struct v8_loop)

static __always_inline struct v8_site v8_site_if_code(const struct thread_reader *reader, __u64 pc)
{
	return v8_site_at(reader, is_code(&reader->copier->mappings, pc) ? pc : 0);
}

static __always_inline void v8_read_frames(const struct thread_reader *reader,
					   struct task_struct *task, const struct v8_config *config,
					   bool leaf_only, struct heap_frames *frames)
{
	const __u64 *registers = reader->copier->snapshot.registers;
	const __u64 sp = registers[WORD_SP], fp = registers[WORD_FP];
	struct v8_frames *header = (void *)frames->bytes;
	struct v8_walk *walk = v8_walk_of(frames);
	struct v8_loop loop = { *reader, frames };

	header->thread = mix(task->pid, task->start_time);
	header->top[0] = v8_site_at(reader, registers[WORD_IP]);
#if SNAPSHOT_X86
	header->top[1] = v8_site_if_code(reader, v8_peek(reader, sp));
#else
	header->top[1] = v8_site_if_code(reader, registers[WORD_LINK]);
#endif
	header->top[2] = v8_site_if_code(reader, v8_peek(reader, sp + sizeof(sp)));
	frames->size = sizeof(*header);

	walk->config = *config;
	walk->leaf_only = leaf_only;
	walk->searches = walk->shared_map = walk->script_map = 0;
	walk->low = sp;
	walk->high = sp + min_u64(thread_stack_top(task, sp) - sp, V8_STACK_LIMIT);
	walk->fp = fp >= sp && fp < walk->high ? fp : 0;
	walk->pc = registers[WORD_IP];
	RUN_LOOP(v8_loop_step, reader, leaf_only ? V8_LEAF_STEPS : V8_STEP_LIMIT, &loop);
}
