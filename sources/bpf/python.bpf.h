/* Reads a CPython thread's frames at the moment of the sample. */
#pragma once

#include "sources/bpf/python_code.bpf.h"
#include "sources/bpf/python_threads.bpf.h"

/* The second is for the task iterator, which the other programs can interrupt. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct python_walk);
} python_walks SEC(".maps");

enum {
	/* A frame may come with a shim and an incomplete one. */
	PYTHON_WALK_LIMIT = 3 * HEAP_FRAMES_LIMIT / sizeof(struct python_frame),
	PYTHON_STEP_LIMIT = PYTHON_THREAD_LIMIT + ATTRIBUTE_LIMIT + 4 * PYTHON_WALK_LIMIT,
	PYTHON_CHECKED_FRAMES = 3, /* so many sound frames in a row are no leftovers */
	PYTHON_REFERENCE_TAGS = 3, /* from 3.14, the low bits of a frame's pointer to its code */
};

/* False if there is no more room. The last frame is then the mark of a cut. */
__noinline int python_push(struct heap_frames *frames, __u64 code, __u32 instruction, __u32 entry)
{
	const __u64 last = HEAP_FRAMES_LIMIT - sizeof(struct python_frame);
	__u64 size = frames ? frames->size : HEAP_FRAMES_LIMIT;

	barrier_var(size);
	if (!frames || size > last)
		return false;
	*(struct python_frame *)&frames->bytes[size] =
		(struct python_frame){ size == last ? PYTHON_FRAMES_CUT : code, instruction,
				       entry };
	frames->size = size + sizeof(struct python_frame);
	frames->hash = mix(mix(frames->hash, code), instruction);
	return size < last;
}

/* A shim becomes the entry of the frame inside it. From 3.15 a spare one ends the list. */
__noinline int python_push_shim(struct heap_frames *frames, __u32 entry, bool is_last)
{
	__u64 at = frames ? frames->size - sizeof(struct python_frame) : HEAP_FRAMES_LIMIT;

	barrier_var(at);
	if (frames && at <= HEAP_FRAMES_LIMIT - sizeof(struct python_frame)) {
		struct python_frame *inner = (struct python_frame *)&frames->bytes[at];

		if (!inner->entry) {
			inner->entry = entry;
			return true;
		}
	}
	return is_last || python_push(frames, 0, 0, entry);
}

/* A shim marks a call of the evaluation loop, and is one of its local variables. */
static __always_inline bool python_is_shim(const struct python_walk *walk)
{
	return walk->config.layout.owner_shim &&
	       PYTHON_FRAME(__u8, frame_owner) >= walk->config.layout.owner_shim;
}

/* Makes the frame's code the walk's. False if it is not a code object. */
static __always_inline bool python_read_code(const struct thread_reader *reader,
					     struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;
	const __u64 code = PYTHON_FRAME(__u64, frame_code) & ~(__u64)PYTHON_REFERENCE_TAGS;

	if (code == walk->code)
		return code;
	walk->code = 0;
	python_read(reader, walk->code_bytes, layout->code_size, PYTHON_STRUCT_LIMIT, code);
	const __u64 type = PYTHON_CODE(__u64, object_type);

	/* PyCode_Type's address will not do: a program that embeds Python may have a copy. */
	if (type != walk->code_type &&
	    python_word(reader, walk, type + layout->type_basic_size) != layout->code_size)
		return false;
	walk->code = code;
	walk->code_type = type;
	python_identify(reader, walk);
	return true;
}

/* Skips a frame that is incomplete: it has yet to run its function's code. False ends the walk. */
__noinline int python_push_frame(struct python_walk *walk, struct heap_frames *frames,
				 __u64 bytecode, __u32 entry)
{
	if (!walk || !frames)
		return 0;
	const struct python_layout *layout = &walk->config.layout;
	__s64 instruction = PYTHON_FRAME(__s32, frame_instruction);
	__u64 code = walk->description.id;

	if (layout->minor == 10)
		instruction *= PYTHON_CODE_UNIT;
	if (layout->minor >= 11) {
		instruction = PYTHON_FRAME(__u64, frame_instruction) - bytecode;
		if (PYTHON_FRAME(__u8, frame_owner) != layout->owner_generator &&
		    instruction <
			    (__s64)PYTHON_CODE(__s32, code_first_traceable) * PYTHON_CODE_UNIT)
			code = 0;
	}
	if (!code && !entry)
		return true;
	walk->named += code != 0;
	return python_push(frames, code, instruction < 0 ? 0 : instruction, entry);
}

/* In a free-threaded build, each thread may run a copy of its own. */
static __always_inline __u64 python_bytecode(const struct thread_reader *reader,
					     struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;

	if (!layout->frame_bytecode_index)
		return walk->code + layout->code_bytecode;
	return python_word(reader, walk,
			   PYTHON_CODE(__u64, code_bytecode_copies) + layout->copies_entries +
				   sizeof(__u64) * PYTHON_FRAME(__u32, frame_bytecode_index));
}

/* Goes on to the next thread state. They are newest first, as one interpreter runs the next. */
static __always_inline bool python_next_state(const struct thread_reader *reader,
					      struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;
	__u64 index = walk->next_state++;

	if (index >= walk->state_count)
		return false;
	barrier_var(index);
	walk->frame = walk->cframe = walk->states[index % PYTHON_THREAD_STATES];
	walk->unchecked = layout->cframe_size && walk->next_state == 1;
	if (layout->cframe_size)
		walk->frame = python_word(reader, walk, walk->cframe + layout->cframe_frame);
	return true;
}

static __always_inline long python_cut(struct heap_frames *frames)
{
	python_push(frames, PYTHON_FRAMES_CUT, 0, 0);
	return 1;
}

/*
 * In 3.11 and 3.12 a call of the loop makes its cframe current before it fills it in, so for a few
 * instructions that has an earlier call's values. The sample is then the caller's.
 */
static __always_inline long python_fail(const struct thread_reader *reader,
					struct python_walk *walk, struct heap_frames *frames)
{
	const struct python_layout *layout = &walk->config.layout;

	if (!walk->unchecked || walk->named >= PYTHON_CHECKED_FRAMES)
		return python_cut(frames);
	const __u64 outer = python_word(reader, walk, walk->cframe + layout->cframe_previous);

	frames->size = frames->hash = walk->unchecked = walk->named = 0;
	walk->frame = python_word(reader, walk, outer + layout->cframe_frame);
	if (outer <= walk->cframe)
		return 1;
	walk->cframe = outer;
	return 0;
}

/* Moves to the outer cframe. False unless that has the frame which this run leads to. */
static __always_inline bool python_leave_cframe(const struct thread_reader *reader,
						struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;
	const __u64 outer = python_word(reader, walk, walk->cframe + layout->cframe_previous);

	if (walk->unchecked &&
	    (!outer || python_word(reader, walk, outer + layout->cframe_frame) != walk->frame))
		return false;
	walk->cframe = outer;
	walk->unchecked = false;
	return true;
}

static __always_inline long python_walk_frame(const struct thread_reader *reader,
					      struct python_walk *walk, struct heap_frames *frames)
{
	const struct python_layout *layout = &walk->config.layout;

	if (walk->leaf_only && walk->named >= (walk->unchecked ? PYTHON_CHECKED_FRAMES : 1))
		return 1;
	if (!walk->frame && !walk->unchecked && !python_next_state(reader, walk))
		return 1;
	if (walk->steps++ == PYTHON_WALK_LIMIT)
		return python_cut(frames);
	const __u64 address = walk->frame_address = walk->frame, cframe = walk->cframe;
	const bool was_read = python_read(reader, walk->frame_bytes, layout->frame_size,
					  PYTHON_STRUCT_LIMIT, address);
	const bool is_shim = python_is_shim(walk);
	const bool is_entry = layout->frame_is_entry && PYTHON_FRAME(__u8, frame_is_entry);

	walk->frame = PYTHON_FRAME(__u64, frame_previous);
	if (!was_read || (!is_shim && !python_read_code(reader, walk)) ||
	    ((is_entry || (is_shim && walk->unchecked)) && !python_leave_cframe(reader, walk)))
		return python_fail(reader, walk, frames);
	if (is_shim)
		return !python_push_shim(frames, address, !walk->frame);
	return !python_push_frame(walk, frames, python_bytecode(reader, walk),
				  is_entry ? cframe : 0);
}

/* Returns whether the walk is over. */
static __always_inline bool python_step(const struct thread_reader *reader,
					struct python_walk *walk, struct heap_frames *frames)
{
	if (walk->phase == PYTHON_READ_FRAME)
		return python_walk_frame(reader, walk, frames);
	if (walk->phase == PYTHON_FIND_STATES)
		python_search(reader, walk);
	else if (walk->phase == PYTHON_FIND_MODULE)
		python_find_module(reader, walk);
	else if (walk->phase == PYTHON_FIND_CLASS)
		python_find_class(reader, walk);
	else
		python_describe(reader, walk);
	return false;
}

/* A callback is verified several times over, and this only once. */
__noinline int python_global_step(struct python_walk *walk, struct heap_frames *frames)
{
	return !walk || !frames || python_step(&(struct thread_reader){}, walk, frames);
}

struct python_loop {
	struct thread_reader reader;
	struct python_walk *walk;
	struct heap_frames *frames;
};

/* The verifier must see that a callback returns 0 or 1. */
static long python_step_own(UNUSED __u32 index, const struct python_loop *loop)
{
	__u64 ends = python_global_step(loop->walk, loop->frames);

	barrier_var(ends);
	return ends & 1;
}

static long python_step_other(UNUSED __u32 index, const struct python_loop *loop)
{
	const struct thread_reader reader = loop->reader;
	__u64 ends = !reader.other || python_step(&reader, loop->walk, loop->frames);

	barrier_var(ends);
	return ends & 1;
}

static __always_inline void python_read_frames(const struct thread_reader *reader,
					       struct task_struct *task,
					       const struct python_config *config, bool leaf_only,
					       struct heap_frames *frames)
{
	const __u32 which = reader->other != NULL;
	struct python_walk *walk = bpf_map_lookup_elem(&python_walks, &which);
	struct python_loop loop = { *reader, walk, frames };

	if (!walk)
		return;
	walk->config = *config;
	walk->task_id = mix(config->seed, task->pid);
	walk->thread_pointer = thread_pointer(task);
	/* With the user in each id, nobody can describe code for another's process. */
	walk->seed = mix(mix(config->seed, config->layout.minor),
			 BPF_CORE_READ(task, real_cred, uid.val));
	walk->leaf_only = leaf_only;
	walk->collecting = false;
	walk->phase = PYTHON_FIND_STATES;
	walk->steps = walk->state_count = walk->next_state = walk->unchecked = walk->named = 0;
	walk->frame = walk->code = walk->code_type = walk->file = walk->attributes = 0;
	walk->description.minor = config->layout.minor;
	walk->description.generation =
		bpf_ringbuf_query(&runtime_py_codes, BPF_RB_PROD_POS) / PYTHON_GENERATION_BYTES;
	walk->interpreter =
		python_word(reader, walk, config->runtime + config->layout.runtime_interpreters);
	if (!walk->interpreter)
		return;
	if (RUN_LOOP(python_step, reader, PYTHON_STEP_LIMIT, &loop) == PYTHON_STEP_LIMIT)
		python_cut(frames);
	if (!reader->other && walk->collecting)
		((struct python_frame *)frames->bytes)->instruction |= PYTHON_COLLECTING;
}
