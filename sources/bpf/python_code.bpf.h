/*
 * Identifies CPython's code objects, and describes each to user space once.
 *
 * An address will not do as an id: code is freed and its address reused, perhaps before user space
 * sees the sample. So the id is a hash of the name, file and lines, which are read at every sample.
 */
#pragma once

#include "sources/bpf/python_owners.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PYTHON_RING_BYTES);
} runtime_py_codes SEC(".maps");

enum {
	HASHED_BLOCK = 32
};

/* Hashes the first bytes of the buffer. */
__noinline __u64 python_hash_buffer(struct python_walk *walk, __u64 hash, __u64 size)
{
	if (!walk || size > PYTHON_STRING_LIMIT)
		return 0;
	__builtin_memset((__u8 *)walk->buffer + size, 0, HASHED_BLOCK);
	for (__u64 at = 0; at < PYTHON_STRING_LIMIT / 8 && at * 8 < size; at += HASHED_BLOCK / 8) {
		const __u64 *words = walk->buffer + at;

		hash = mix(mix(mix(mix(hash, words[0]), words[1]), words[2]), words[3]);
	}
	return hash;
}

static __always_inline __u64 python_hash_text(const struct thread_reader *reader,
					      struct python_walk *walk, enum python_text text)
{
	const struct python_span *span = &walk->texts[text];
	const __u64 size = min_u64(span->size, PYTHON_STRING_LIMIT);

	python_read(reader, walk->buffer, size, PYTHON_BUFFER_BYTES, span->address);
	return python_hash_buffer(walk, mix(walk->seed, span->size), size);
}

struct python_sending {
	struct bpf_dynptr record;
	struct thread_reader reader;
	struct python_walk *walk;
};

static __always_inline long python_send_piece(const struct thread_reader *reader,
					      struct python_sending *sending)
{
	struct python_walk *walk = sending->walk;
	__u64 text = walk->text;

	barrier_var(text);
	if (text >= PYTHON_TEXT_COUNT)
		return 1;
	struct python_span *span = &walk->texts[text];
	__u64 size = min_u64(span->size, PYTHON_STRING_LIMIT);

	barrier_var(size);
	size &= PYTHON_BUFFER_BYTES - 1;
	read_user(reader, walk->buffer, size, span->address);
	bpf_dynptr_write(&sending->record, walk->sent, walk->buffer, size, 0);
	walk->sent += size;
	span->address += size;
	span->size -= size;
	walk->text += !span->size;
	return 0;
}

DEFINE_LOOP(python_send_piece, struct python_sending)

static __always_inline __u64 python_described_key(const struct python_walk *walk)
{
	return mix(walk->description.id, walk->description.generation);
}

/* If the ring is full, the next sample in this code tries again. */
static __always_inline void python_describe(const struct thread_reader *reader,
					    struct python_walk *walk, struct heap_frames *frames)
{
	struct python_description *description = &walk->description;
	struct python_span *table = &walk->texts[PYTHON_LINE_TABLE];
	struct python_sending sending = { .reader = *reader, .walk = walk };
	__u32 size = sizeof(*description);

	python_find_module(reader, walk, frames);
	python_qualify_name(reader, walk, frames);
	table->size = min_u64(table->size, PYTHON_LINE_TABLE_LIMIT);
#pragma unroll
	for (int text = 0; text < PYTHON_TEXT_COUNT; text++) {
		size += description->sizes[text] = walk->texts[text].size;
		description->widths[text] = walk->texts[text].width;
	}
	walk->file = 0; /* sending uses the spans up */
	if (bpf_ringbuf_reserve_dynptr(&runtime_py_codes, size, 0, &sending.record)) {
		bpf_ringbuf_discard_dynptr(&sending.record, BPF_RB_NO_WAKEUP);
		return;
	}
	walk->text = 0;
	walk->sent = sizeof(*description);
	bpf_dynptr_write(&sending.record, 0, description, sizeof(*description), 0);
	RUN_LOOP(python_send_piece, reader,
		 PYTHON_LINE_TABLE_LIMIT / PYTHON_STRING_LIMIT + PYTHON_TEXT_COUNT, &sending);
	bpf_ringbuf_submit_dynptr(&sending.record, BPF_RB_NO_WAKEUP);
	python_cache_put(python_described_key(walk), true);
}

/* Sets the description's id for the code object that has been read. False if its name is
 * unreadable. */
static __always_inline bool python_identify(const struct thread_reader *reader,
					    struct python_walk *walk)
{
	struct python_description *description = &walk->description;
	const __u64 file = PYTHON_CODE(__u64, code_file);

	if (file != walk->file) {
		python_find_str(reader, walk, file, &walk->texts[PYTHON_FILE]);
		walk->file = file;
		walk->file_hash = python_hash_text(reader, walk, PYTHON_FILE);
	}
	python_find_str(reader, walk, PYTHON_CODE(__u64, code_name), &walk->texts[PYTHON_NAME]);
	python_find_bytes(reader, walk, PYTHON_CODE(__u64, code_line_table),
			  &walk->texts[PYTHON_LINE_TABLE]);
	description->first_line = PYTHON_CODE(__u32, code_first_line);
	description->id = mix(walk->file_hash, description->first_line);
	description->id = mix(description->id, python_hash_text(reader, walk, PYTHON_NAME));
	description->id = mix(description->id, python_hash_text(reader, walk, PYTHON_LINE_TABLE));
	return walk->texts[PYTHON_NAME].size;
}
