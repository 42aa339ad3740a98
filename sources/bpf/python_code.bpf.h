/*
 * Identifies CPython's code objects, and describes each to user space once.
 *
 * An address will not do as an id: code is freed and its address reused, perhaps before user space
 * sees the sample. So the id is a hash of the name, file and lines, and the first two are read at
 * every sample.
 */
#pragma once

#include "sources/bpf/python_owners.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PYTHON_RING_BYTES);
} runtime_py_codes SEC(".maps");

enum {
	HASHED_BLOCK = 32,
	PIECE_LIMIT = PYTHON_LINE_TABLE_LIMIT / PYTHON_STRING_LIMIT + PYTHON_TEXT_COUNT - 1,
	SHORT_STR_BYTES = 160, /* with its header */
};

/* Hashes some bytes of the buffer. */
__noinline __u64 python_hash_buffer(struct python_walk *walk, __u64 hash, __u64 start, __u64 size)
{
	if (!walk || start > PYTHON_STRUCT_LIMIT || size > PYTHON_STRING_LIMIT)
		return 0;
	__builtin_memset((__u8 *)walk->buffer + start + size, 0, HASHED_BLOCK);
	for (__u64 at = 0; at < PYTHON_STRING_LIMIT && at < size; at += HASHED_BLOCK) {
		const __u64 *words = walk->buffer + start / sizeof(*words) + at / sizeof(*words);

		hash = mix(mix(mix(mix(hash, words[0]), words[1]), words[2]), words[3]);
	}
	return hash;
}

static __always_inline __u64 python_hash_text(const struct thread_reader *reader,
					      struct python_walk *walk,
					      const struct python_span *span)
{
	const __u64 size = min_u64(span->size, PYTHON_STRING_LIMIT);

	python_read(reader, walk->buffer, size, PYTHON_BUFFER_BYTES, span->address);
	return python_hash_buffer(walk, mix(walk->seed, span->size), 0, size);
}

/* Each read costs more than its bytes do, so the first takes what may be the whole object. */
static __always_inline __u64 python_hash_str(const struct thread_reader *reader,
					     struct python_walk *walk, __u64 object,
					     struct python_span *span)
{
	/* The next page may not be mapped, unless the header is in it. */
	__u64 size = min_u64(SHORT_STR_BYTES, PAGE - object % PAGE);

	if (size < walk->config.layout.str_ascii_data)
		size = walk->config.layout.str_ascii_data;
	python_read(reader, walk->buffer, size, PYTHON_STRUCT_LIMIT, object);
	python_locate_str(walk, object, span);
	if (span->address + span->size > object + size)
		return python_hash_text(reader, walk, span);
	return python_hash_buffer(walk, mix(walk->seed, span->size), span->address - object,
				  span->size);
}

/* Makes the piece the next part of the texts, and returns its size. */
__noinline __u64 python_next_piece(struct python_walk *walk)
{
	__u64 text = walk ? walk->text : PYTHON_TEXT_COUNT;

	barrier_var(text);
	if (!walk || text >= PYTHON_TEXT_COUNT)
		return 0;
	struct python_span *span = &walk->texts[text];
	const __u64 size = min_u64(span->size, PYTHON_STRING_LIMIT);

	walk->piece = span->address;
	span->address += size;
	span->size -= size;
	walk->text += !span->size;
	return size;
}

static __always_inline __u64 python_sent_key(const struct python_walk *walk)
{
	return mix(walk->description.id, walk->description.generation);
}

/* If the ring is full, the next sample in this code tries again. */
static __always_inline void python_describe(const struct thread_reader *reader,
					    struct python_walk *walk)
{
	struct python_description *description = &walk->description;
	struct python_span *table = &walk->texts[PYTHON_LINE_TABLE];
	struct bpf_dynptr record;
	__u32 size = sizeof(*description);

	walk->phase = PYTHON_READ_FRAME;
	table->size = min_u64(table->size, PYTHON_LINE_TABLE_LIMIT);
#pragma unroll
	for (int text = 0; text < PYTHON_TEXT_COUNT; text++) {
		size += description->sizes[text] = walk->texts[text].size;
		description->widths[text] = walk->texts[text].width;
	}
	walk->file = 0; /* sending uses the spans up */
	if (bpf_ringbuf_reserve_dynptr(&runtime_py_codes, size, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return;
	}
	walk->text = 0;
	walk->sent = sizeof(*description);
	bpf_dynptr_write(&record, 0, description, sizeof(*description), 0);
#pragma nounroll
	for (int i = 0; i < PIECE_LIMIT && walk->text < PYTHON_TEXT_COUNT; i++) {
		const __u64 piece = python_next_piece(walk) & (PYTHON_BUFFER_BYTES - 1);

		read_user(reader, walk->buffer, piece, walk->piece);
		bpf_dynptr_write(&record, walk->sent, walk->buffer, piece, 0);
		walk->sent += piece;
	}
	bpf_ringbuf_submit_dynptr(&record, BPF_RB_NO_WAKEUP);
	python_cache_put(PYTHON_SHARED, python_sent_key(walk), true);
}

/* Sets the description's id for the code object that has been read, and has new code described. */
static __always_inline void python_identify(const struct thread_reader *reader,
					    struct python_walk *walk)
{
	struct python_description *description = &walk->description;
	struct python_span *texts = walk->texts;
	const __u64 file = PYTHON_CODE(__u64, code_file),
		    table = PYTHON_CODE(__u64, code_line_table);

	if (file != walk->file)
		walk->file_hash = python_hash_str(reader, walk, file, &texts[PYTHON_FILE]);
	walk->file = file;
	description->first_line = PYTHON_CODE(__u32, code_first_line);
	const __u64 name = PYTHON_CODE(__u64, code_name);
	const __u64 hash = mix(mix(walk->file_hash, description->first_line),
			       python_hash_str(reader, walk, name, &texts[PYTHON_NAME]));
	/* A line table is read again only if it has moved, or the code has another length. */
	const __u64 place = mix(table, PYTHON_CODE(__u64, code_length));
	const __u64 place_key = mix(mix(hash, place), description->generation);

	description->id = texts[PYTHON_NAME].size ? python_cache_get(PYTHON_PLACES, place_key)
						  : PYTHON_FRAMES_CUT;
	if (description->id)
		return;
	python_find_bytes(reader, walk, table, &texts[PYTHON_LINE_TABLE]);
	description->id = mix(hash, python_hash_text(reader, walk, &texts[PYTHON_LINE_TABLE]));
	if (python_cache_get(PYTHON_SHARED, python_sent_key(walk)))
		python_cache_put(PYTHON_PLACES, place_key, description->id);
	else
		python_begin_module(reader, walk);
}
