/* Finds what a code object does not say of itself: its module, and before 3.11 its class. */
#pragma once

#include "sources/bpf/python_objects.bpf.h"

enum {
	GENERAL_KEYS = 0
};

/* Takes the header of a dict's keys from the buffer. The entries follow the indices. */
__noinline int python_locate_entries(struct python_walk *walk, __u64 keys)
{
	if (!walk)
		return 0;
	const struct python_layout *layout = &walk->config.layout;
	const __u64 size = PYTHON_FIELD(__u64, walk->buffer, layout->keys_size);
	__u64 indices = size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4);

	walk->dict_entry_size = 3 * sizeof(__u64);
	if (!layout->keys_size) {
		indices = 1ULL << PYTHON_FIELD(__u8, walk->buffer, layout->keys_log2_index_bytes) %
					  64;
		if (PYTHON_FIELD(__u8, walk->buffer, layout->keys_kind) != GENERAL_KEYS)
			walk->dict_entry_size = 2 * sizeof(__u64);
	}
	walk->dict_entries = PYTHON_FIELD(__u64, walk->buffer, layout->keys_entry_count);
	walk->dict_entry = keys + layout->keys_indices + indices;
	return 0;
}

static __always_inline void python_open_dict(const struct thread_reader *reader,
					     struct python_walk *walk, __u64 dict)
{
	const struct python_layout *layout = &walk->config.layout;
	const __u64 keys = python_word(reader, walk, dict + layout->dict_keys);

	python_read(reader, walk->buffer, layout->keys_indices, PYTHON_STRUCT_LIMIT, keys);
	python_locate_entries(walk, keys);
}

/* Leaves the key and the value, with which an entry ends, in the buffer. */
static __always_inline void python_next_entry(const struct thread_reader *reader,
					      struct python_walk *walk)
{
	walk->dict_entries--;
	walk->dict_entry += walk->dict_entry_size;
	read_user(reader, walk->buffer, 2 * sizeof(__u64), walk->dict_entry - 2 * sizeof(__u64));
}

#define TYPE_IS_METACLASS (1ULL << 31)

enum {
	TYPE_IS_ON_HEAP = 1 << 9,
	ATTRIBUTE_LIMIT = 16384, /* for all the frames of a sample */
	CELL_LIMIT = 8,
};

/* Takes co_cell2arg from the buffer. Gives the first argument's cell, as a local's index. */
__noinline __u64 python_find_cell(const struct python_walk *walk)
{
#pragma unroll
	for (int cell = 0; cell < CELL_LIMIT; cell++)
		if (walk && !walk->buffer[cell])
			return PYTHON_CODE(__u32, code_local_count) + cell;
	return 0;
}

/* Before 3.11 only a function object has the qualified name. A method's is in the class of self. */
static __always_inline void python_begin_class(const struct thread_reader *reader,
					       struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;
	const __u64 locals = walk->frame_address + layout->frame_locals;

	walk->phase = PYTHON_DESCRIBE;
	if (!layout->frame_locals)
		return;
	__u64 self = python_word(reader, walk, locals);

	if (!self) {
		read_user(reader, walk->buffer, CELL_LIMIT * sizeof(__u64),
			  PYTHON_CODE(__u64, code_cell_arguments));
		self = python_word(reader, walk, locals + python_find_cell(walk) * sizeof(self));
		self = python_word(reader, walk, self + layout->object_first_field);
	}
	__u64 class = python_word(reader, walk, self + layout->object_type);

	if (python_word(reader, walk, class + layout->type_flags) & TYPE_IS_METACLASS)
		class = self;
	walk->next_class =
		python_word(reader, walk, class + layout->type_mro) + layout->tuple_items;
	walk->phase = PYTHON_FIND_CLASS;
}

/* Tries one attribute of the classes in the MRO, for the function that has the code. */
static __always_inline void python_find_class(const struct thread_reader *reader,
					      struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;

	if (walk->attributes++ >= ATTRIBUTE_LIMIT)
		walk->phase = PYTHON_DESCRIBE;
	if (!walk->dict_entries) {
		const __u64 class = python_word(reader, walk, walk->next_class);

		walk->next_class += sizeof(class);
		python_open_dict(reader, walk,
				 python_word(reader, walk, class + layout->type_dict));
		/* The last is object, which like any built-in class has no Python code. */
		if (!(python_word(reader, walk, class + layout->type_flags) & TYPE_IS_ON_HEAP))
			walk->phase = PYTHON_DESCRIBE;
		return;
	}
	python_next_entry(reader, walk);
	if (walk->buffer[0] != PYTHON_CODE(__u64, code_name))
		return;
	__u64 function = walk->buffer[1];

	/* A classmethod or a property begins with its function. */
	if (python_word(reader, walk, function + layout->function_code) != walk->code)
		function = python_word(reader, walk, function + layout->object_first_field);
	if (python_word(reader, walk, function + layout->function_code) != walk->code)
		return;
	python_find_str(reader, walk, python_word(reader, walk, function + layout->function_name),
			&walk->texts[PYTHON_NAME]);
	walk->phase = PYTHON_DESCRIBE;
}

/* The first eight bytes of "__name__" and of "__package__". */
#define NAME_KEY 0x5f5f656d616e5f5fULL
#define PACKAGE_KEY 0x67616b6361705f5fULL

enum {
	MODULE_KEYS = 4 /* a module's dict begins with __name__, __doc__ and __package__ */
};

static __always_inline void python_begin_module(const struct thread_reader *reader,
						struct python_walk *walk)
{
	python_open_dict(reader, walk, PYTHON_FRAME(__u64, frame_globals));
	walk->dict_entries = min_u64(walk->dict_entries, MODULE_KEYS);
	walk->texts[PYTHON_MODULE].size = 0;
	walk->phase = PYTHON_FIND_MODULE;
}

/* Tries one global. The later of the two wins unless it is empty: -m names a module "__main__". */
static __always_inline void python_find_module(const struct thread_reader *reader,
					       struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;

	if (!walk->dict_entries) {
		python_begin_class(reader, walk);
		return;
	}
	python_next_entry(reader, walk);
	const __u64 key = walk->buffer[0], value = walk->buffer[1];
	const __u64 text = python_word(reader, walk, key + layout->str_ascii_data);

	if ((text == NAME_KEY || text == PACKAGE_KEY) &&
	    python_word(reader, walk, value + layout->object_type) ==
		    python_word(reader, walk, key + layout->object_type) &&
	    python_word(reader, walk, value + layout->str_length))
		python_find_str(reader, walk, value, &walk->texts[PYTHON_MODULE]);
}
