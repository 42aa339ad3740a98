/*
 * HotSpot's frames are all on the stack, and user space unwinds them. This only notes which code
 * the leaf is in, and helps to tell waits in the interpreter apart.
 */
#pragma once

#include "sources/bpf/user_stack.bpf.h"

enum {
	HOTSPOT_HOP_LIMIT = 64,
	HOTSPOT_FP_WORD = SNAPSHOT_X86 ? 4 : 29,
	BCP_SLOT = SNAPSHOT_X86 ? X86_BCP_SLOT : ARM64_BCP_SLOT,
	/* A method has at most 65,535 bytes of code, after a header, and as many words of locals.
	 */
	BYTECODE_SPAN = 65 * 1024,
	LOCALS_SPAN = 513 * 1024,
	METHOD_CONST_OFFSET = 8, /* after the vtable pointer, in every version */
};

/* At least what is left of the aligned word, in the low bits. */
static __always_inline __u64 hotspot_read_part(struct stack_copier *copier, __u64 address)
{
	return read_own_word(copier, address & -8ULL) >> address % 8 * 8;
}

struct hotspot_hops {
	struct stack_copier *copier;
};

static long hotspot_hop(UNUSED __u32 index, struct hotspot_hops *hops)
{
	struct stack_copier *copier = hops->copier;
	const __u8 hop = hotspot_read_part(copier, copier->address);

	copier->done = !hop;
	if (!hop || hop == FREE_SEGMENT)
		return 1;
	copier->address -= hop;
	return 0;
}

/* The blob that has the thread's instruction; or 0. Not static, so that it is checked once. */
__noinline __u64 hotspot_find_blob(struct stack_copier *copier, const struct hotspot_config *config,
				   __u64 heap)
{
	if (!copier || !config)
		return 0;
	const __u64 pc = copier->snapshot.registers[WORD_IP];
	const __u64 low = read_own_word(copier, heap + config->heap_low);

	if (pc < low || pc >= read_own_word(copier, heap + config->heap_high))
		return 0;
	const __u64 map = read_own_word(copier, heap + config->heap_map);
	const __u64 bits = hotspot_read_part(copier, heap + config->heap_segment_bits) % 32;

	copier->address = map + ((pc - low) >> bits);
	bpf_loop(HOTSPOT_HOP_LIMIT, hotspot_hop, &(struct hotspot_hops){ copier }, 0);
	return copier->done ? low + ((copier->address - map) << bits) + config->block_size : 0;
}

/*
 * Whether the word at that address of the stack is an interpreted frame's bytecode pointer, which
 * stands for its method and line. Then it points into the method that the frame has.
 */
__noinline int hotspot_is_bcp(struct stack_copier *copier, __u64 address, __u64 word)
{
	const __u64 fp = address - BCP_SLOT;
	__u64 sender_sp = 0;

	if (!copier || word < BYTECODE_SPAN)
		return false;
	bpf_probe_read_user(&sender_sp, sizeof(sender_sp), (void *)(fp + SENDER_SP_SLOT));
	if (sender_sp - fp > LOCALS_SPAN)
		return false;
	const __u64 method = read_own_word(copier, fp + METHOD_SLOT);

	return word - read_own_word(copier, method + METHOD_CONST_OFFSET) < BYTECODE_SPAN;
}

static __always_inline void hotspot_read_method(struct stack_copier *copier,
						const struct hotspot_config *config,
						struct hotspot_leaf *leaf)
{
	const __u64 queue = read_own_word(copier, config->interpreter);
	const __u64 start = read_own_word(copier, queue + config->queue_buffer);

	leaf->method = leaf->class_hash = 0;
	if (leaf->pc - start >= (__u32)hotspot_read_part(copier, queue + config->queue_end))
		return;
	const __u64 method =
		read_own_word(copier, copier->snapshot.registers[HOTSPOT_FP_WORD] + METHOD_SLOT);
	const __u64 const_method = read_own_word(copier, method + config->method_const);
	const __u64 pool = read_own_word(copier, const_method + config->const_pool);
	const __u64 klass = read_own_word(copier, pool + config->pool_holder);
	const __u64 name = read_own_word(copier, klass + config->klass_name);
	const __u64 word = hotspot_read_part(copier, name + config->symbol_hash);

	/* The shared archive is not read, and its classes are never unloaded. */
	if (word) {
		leaf->method = method;
		leaf->class_hash = (__u16)word;
	}
}

static __always_inline void hotspot_read_frames(const struct thread_reader *reader,
						UNUSED struct task_struct *task,
						const struct hotspot_config *config,
						UNUSED bool leaf_only, struct heap_frames *frames)
{
	struct stack_copier *copier = reader->copier;
	struct hotspot_leaf *leaf = (struct hotspot_leaf *)frames->bytes;
	const __u64 pc = copier->snapshot.registers[WORD_IP];

	if (reader->other || pc < config->code_start || pc >= config->code_end)
		return;
	const __u64 array = read_own_word(copier, config->heaps);
	const __u64 heaps = read_own_word(copier, array + config->array_data);
	const __u32 count = hotspot_read_part(copier, array + config->array_length);
	__u64 blob = 0;

#pragma unroll
	for (__u32 i = 0; i < CODE_HEAP_LIMIT; i++)
		if (!blob && i < count)
			blob = hotspot_find_blob(copier, config,
						 read_own_word(copier, heaps + i * sizeof(heaps)));
	if (!blob)
		return;
	leaf->pc = pc;
	leaf->blob = blob;
	leaf->compile_id = hotspot_read_part(copier, blob + config->compile_id);
	hotspot_read_method(copier, config, leaf);
	frames->size = sizeof(*leaf);
}
