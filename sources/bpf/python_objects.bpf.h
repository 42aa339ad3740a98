/* The state of a walk through a CPython process, and how it reads objects there. */
#pragma once

#include "sources/bpf/runtime_types.h"
#include "sources/bpf/user_stack.bpf.h"

enum {
	PYTHON_STRUCT_LIMIT = 256,
	PYTHON_BUFFER_BYTES = 2 * PYTHON_STRING_LIMIT,
	PYTHON_THREAD_STATES = 4, /* with frames, that one thread has in different interpreters */
};

struct python_span {
	__u64 address;
	__u32 size, width;
};

/* One loop does all these in turn: nested ones would take more stack than Linux 6.1 allows. */
enum python_phase {
	PYTHON_FIND_STATES,
	PYTHON_READ_FRAME,
	/* For a frame whose code is new. */
	PYTHON_FIND_MODULE,
	PYTHON_FIND_CLASS,
	PYTHON_DESCRIBE,
};

/* All that changes in a loop is here, since the verifier does not track what a map holds. */
struct python_walk {
	struct python_config config;
	__u64 task_id, thread_pointer, seed;
	bool leaf_only, collecting;
	enum python_phase phase;

	/* The search for thread states. */
	__u64 interpreter, candidate, steps;
	__u64 states[PYTHON_THREAD_STATES], state_count;

	/* The walk through their frames. */
	__u64 next_state, frame, cframe, code_type, named;
	__u64 frame_address;	     /* of the one that has been read; frame is the next */
	bool unchecked;		     /* the cframe is the innermost, and may be half made */
	__u64 code, file, file_hash; /* of the frame before, which need not be hashed again */
	__u8 frame_bytes[PYTHON_STRUCT_LIMIT], code_bytes[PYTHON_STRUCT_LIMIT];

	/* The description of that code. */
	struct python_description description;
	struct python_span texts[PYTHON_TEXT_COUNT];
	__u64 dict_entry, dict_entry_size, dict_entries, next_class, attributes, text, piece, sent;

	__u64 buffer[PYTHON_BUFFER_BYTES / 8];
};

/*
 * Remembers which code has been described, and each thread's state. An array needs no lock and no
 * allocation. A slot holds its key xor its value, so one that is half written matches nothing.
 */
enum {
	PYTHON_CACHE_BUCKETS = 4096,
	PYTHON_CACHE_WAYS = 4,
};

/* Each process may have its code in places of its own. Those must not crowd the rest out. */
enum python_cache {
	PYTHON_SHARED,
	PYTHON_PLACES,
	PYTHON_CACHE_COUNT
};

struct python_bucket {
	struct {
		__u64 check, value;
	} slots[PYTHON_CACHE_WAYS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PYTHON_CACHE_COUNT *PYTHON_CACHE_BUCKETS);
	__type(key, __u32);
	__type(value, struct python_bucket);
} runtime_py_cache SEC(".maps");

static __always_inline struct python_bucket *python_bucket_of(__u32 cache, __u64 key)
{
	const __u32 index = cache * PYTHON_CACHE_BUCKETS + (key >> 32) % PYTHON_CACHE_BUCKETS;

	return bpf_map_lookup_elem(&runtime_py_cache, &index);
}

/* 0 if there is none. Global functions are verified once, and not at each call. */
__noinline __u64 python_cache_get(__u32 cache, __u64 key)
{
	const volatile struct python_bucket *bucket = python_bucket_of(cache, key);

#pragma unroll
	for (int way = 0; way < PYTHON_CACHE_WAYS; way++) {
		const __u64 value = bucket ? bucket->slots[way].value : 0;

		if (value && (bucket->slots[way].check ^ value) == key)
			return value;
	}
	return 0;
}

/* Takes the key's own slot, or else a free one, or else any. */
__noinline int python_cache_put(__u32 cache, __u64 key, __u64 value)
{
	struct python_bucket *bucket = python_bucket_of(cache, key);
	__u64 chosen = bpf_get_prandom_u32();

	if (!bucket)
		return 0;
#pragma unroll
	for (int way = 0; way < PYTHON_CACHE_WAYS; way++)
		if (!bucket->slots[way].value ||
		    (bucket->slots[way].check ^ bucket->slots[way].value) == key) {
			chosen = way;
			break;
		}
	barrier_var(chosen);
	chosen %= PYTHON_CACHE_WAYS;
	bucket->slots[chosen].check = key ^ value;
	bucket->slots[chosen].value = value;
	return 0;
}

/* Gives zeros if it fails. The limit is a power of two that the size is below. */
static __always_inline bool python_read(const struct thread_reader *reader, void *to, __u64 size,
					__u64 limit, __u64 from)
{
	barrier_var(size);
	return read_user(reader, to, size & (limit - 1), from);
}

/* 0 if it cannot be read. */
static __always_inline __u64 python_word(const struct thread_reader *reader,
					 struct python_walk *walk, __u64 address)
{
	read_user(reader, walk->buffer, sizeof(__u64), address);
	return walk->buffer[0];
}

/* A field of a structure that has been read. */
#define PYTHON_FIELD(type, bytes, offset)                                                          \
	({                                                                                         \
		__u64 offset_ = (offset);                                                          \
		barrier_var(offset_);                                                              \
		*(const type *)((const __u8 *)(bytes) +                                            \
				(offset_ & (PYTHON_STRUCT_LIMIT - sizeof(type))));                 \
	})

#define PYTHON_FRAME(type, field) PYTHON_FIELD(type, walk->frame_bytes, walk->config.layout.field)
#define PYTHON_CODE(type, field) PYTHON_FIELD(type, walk->code_bytes, walk->config.layout.field)

/* A str's state has its kind, which is the width of a character, and then these bits. */
enum {
	STR_KIND_MASK = 7,
	STR_COMPACT = 8,
	STR_ASCII = 16,
};

/* Takes a str's header from the buffer. A subclass's is not compact, and reads as empty. */
__noinline int python_locate_str(const struct python_walk *walk, __u64 object,
				 struct python_span *span)
{
	if (!walk || !span)
		return 0;
	const struct python_layout *layout = &walk->config.layout;
	const __u64 length = PYTHON_FIELD(__u64, walk->buffer, layout->str_length);
	const __u32 state =
		PYTHON_FIELD(__u32, walk->buffer, layout->str_state) >> layout->str_kind_shift;

	span->address =
		object + (state & STR_ASCII ? layout->str_ascii_data : layout->str_compact_data);
	span->width = state & STR_KIND_MASK;
	span->size = state & STR_COMPACT ? min_u64(length * span->width, PYTHON_STRING_LIMIT) : 0;
	return 0;
}

/* These two find where the contents are. The size is 0 if they cannot. */
static __always_inline void python_find_str(const struct thread_reader *reader,
					    struct python_walk *walk, __u64 object,
					    struct python_span *span)
{
	python_read(reader, walk->buffer, walk->config.layout.str_ascii_data, PYTHON_STRUCT_LIMIT,
		    object);
	python_locate_str(walk, object, span);
}

static __always_inline void python_find_bytes(const struct thread_reader *reader,
					      struct python_walk *walk, __u64 object,
					      struct python_span *span)
{
	const struct python_layout *layout = &walk->config.layout;

	span->size = python_word(reader, walk, object + layout->bytes_size);
	span->address = object + layout->bytes_data;
	span->width = 1;
}
