/*
 * A JVM in an array, with one code heap and the layout of JDK 17. The program that includes this
 * gets its reads of remote memory and its table of functions from here.
 */
#pragma once

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/symbolize/hotspot/hotspot.h"
#include "sources/symbolize/hotspot/jvm.h"
#include "sources/symbolize/runtime/packages.h"

enum {
	FAKE_START = 0x10000,
	FAKE_STATICS = FAKE_START,
	FAKE_HEAP = FAKE_START + 0x100,
	FAKE_SEGMENT_MAP = FAKE_START + 0x200,
	FAKE_METHODS = FAKE_START + 0x400,
	FAKE_METHOD_SIZE = 0x200,
	FAKE_CODE_CACHE = FAKE_START + 0x1000,
	FAKE_BLOCK_SIZE = 0x400,
	FAKE_END = FAKE_START + 0x2000,
	/* From the start of a block. */
	FAKE_BLOB = 16,
	FAKE_CODE = 0x100,
	FAKE_METADATA = 0x300,
	FAKE_SCOPES = 0x340,
	FAKE_PC_DESCS = 0x380,
};

struct fake_function {
	struct runtime_function base;
	char package[64], name[64], file[64];
};

static struct fake_jvm {
	struct jvm jvm;
	struct libjvm libjvm;
	struct runtime_context context;
	uint8_t bytes[FAKE_END - FAKE_START];
	unsigned calls;
	struct fake_function functions[64];
	size_t function_count;
} fake;

bool remote_read_ranges(struct runtime_process *process, struct remote_range *ranges, size_t count)
{
	fake.calls++;
	for (struct remote_range *range = ranges; range < ranges + count; range++) {
		const uint64_t at = range->address - FAKE_START;

		range->got =
			at < sizeof(fake.bytes) ? MIN(range->size, sizeof(fake.bytes) - at) : 0;
		if (range->got)
			memcpy(range->to, fake.bytes + at, range->got);
	}
	return !process->gone;
}

const struct runtime_function *packages_add(const struct runtime_process *process UNUSED,
					    const struct function_description *description)
{
	struct fake_function *function =
		&fake.functions[fake.function_count++ % COUNT_OF(fake.functions)];

	snprintf(function->package, sizeof(function->package), "%s", description->package);
	snprintf(function->name, sizeof(function->name), "%s", description->name);
	snprintf(function->file, sizeof(function->file), "%s", description->file ?: "");
	return &function->base;
}

static inline void fake_put(uint64_t address, const void *bytes, size_t size)
{
	memcpy(fake.bytes + (address - FAKE_START), bytes, size);
}

static inline void fake_put_number(uint64_t address, uint64_t value, size_t size)
{
	fake_put(address, &value, size);
}

static inline void fake_put_symbol(uint64_t pointer, uint64_t address, const char *text)
{
	fake_put_number(pointer, address, 8);
	fake_put_number(address + 2, hash_text(0, text), 2);
	fake_put_number(address + 4, strlen(text), 2);
	fake_put(address + 6, text, strlen(text));
}

/* It has 16 bytes of code. The first 8 are on that line, and the rest on the next. */
static inline uint64_t fake_method(unsigned index, const char *class_name, const char *name,
				   uint8_t line)
{
	const uint64_t method = FAKE_METHODS + index * FAKE_METHOD_SIZE;
	const uint64_t const_method = method + 0x20, pool = method + 0x80, klass = method + 0xe0;

	fake_put_number(method + 8, const_method, 8);
	fake_put_number(const_method + 8, pool, 8);
	fake_put_number(const_method + 24, 9, 4);
	fake_put_number(const_method + 28, 1, 2);
	fake_put_number(const_method + 32, 16, 2);
	fake_put_number(const_method + 34, 1, 2);
	fake_put(const_method + 64, (uint8_t[]){ 0xff, 0, 2 * line, 8 << 3 | 1, 0 }, 5);
	fake_put_number(pool + 24, klass, 8);
	fake_put_number(pool + 54, 2, 2);
	fake_put_symbol(klass + 24, method + 0x100, class_name);
	fake_put_symbol(pool + 80, method + 0x180, name);
	fake_put_symbol(pool + 88, method + 0x1c0, "Cart.java");
	return method;
}

/* Returns the address of its code. */
static inline uint64_t fake_blob(unsigned index, const char *name, unsigned frame_words,
				 const void *code, size_t size)
{
	const uint64_t block = FAKE_CODE_CACHE + index * FAKE_BLOCK_SIZE, blob = block + FAKE_BLOB;

	fake_put(FAKE_SEGMENT_MAP + 8 * index, "\0\1\2\3\4\5\6\7", 8);
	fake_put_number(block + 8, 1, 1);
	fake_put_number(blob, blob + 0x80, 8);
	fake_put(blob + 0x80, name, strlen(name) + 1);
	fake_put_number(blob + 8, FAKE_BLOCK_SIZE - FAKE_BLOB, 4);
	fake_put_number(blob + 12, frame_words, 4);
	fake_put_number(blob + 16, block + FAKE_CODE, 8);
	fake_put_number(blob + 24, FAKE_CODE - FAKE_BLOB + size, 4);
	fake_put(block + FAKE_CODE, code, size);
	return block + FAKE_CODE;
}

/* At that offset in its code, the inner method is at bytecode 8, inlined into the outer at 0. */
static inline void fake_compile(uint64_t code, uint32_t id, uint64_t outer, uint64_t inner,
				int32_t offset)
{
	const uint64_t block = code - FAKE_CODE, blob = block + FAKE_BLOB;

	fake_put_number(blob + 32, outer, 8);
	fake_put_number(blob + 40, id, 4);
	fake_put_number(blob + 44, FAKE_METADATA - FAKE_BLOB, 4);
	fake_put_number(blob + 48, block + FAKE_SCOPES, 8);
	fake_put_number(blob + 56, FAKE_PC_DESCS - FAKE_BLOB, 4);
	fake_put_number(blob + 60, FAKE_PC_DESCS - FAKE_BLOB + 32, 4);
	fake_put(block + FAKE_METADATA, (uint64_t[]){ outer, inner }, 16);
	fake_put(block + FAKE_SCOPES, "\xff\0\1\1\1\2\x09", 7);
	fake_put(block + FAKE_PC_DESCS, (int32_t[]){ -1, 0, 0, 0, offset, 4, 0, 0 }, 32);
}

static inline struct runtime *fake_jvm_open(enum user_abi abi)
{
	static const struct vm_structs structs = {
		.version = 17,
		.heaps = FAKE_STATICS,
		.low_bound = FAKE_STATICS + 8,
		.high_bound = FAKE_STATICS + 16,
		.interpreter = FAKE_STATICS + 24,
		.array = { .length = 0, .data = 8 },
		.heap = { 0, 16, 32, .block_used = 8, .block_size = FAKE_BLOB },
		.space = { .low = 0, .high = 8 },
		.blob = { 0, 8, .frame_size = 12, .code_begin = 16, .code_end = 24 },
		.nmethod = { 32, 40, .stubs = 24, .orig_pc = 64, .deopt_handler = 72,
			     .deopt_mh_handler = 72, .metadata = 44, .scopes = 48, .pc_descs = 56,
			     .dependencies = 60 },
		.queue = { .buffer = 0, .end = 8 },
		.codelet = { .size = 8, .description = 0, .header_size = 16 },
		.method_const = 8,
		.const_method = { 8, 24, 28, 32, 34, .header_size = 48 },
		.pool = { .holder = 24, .source_index = 54, .header_size = 72 },
		.klass.name = 24,
		.symbol = { .length = 4, .body = 6, .hash = 2 },
	};
	const uint64_t array = FAKE_STATICS + 32, queue = FAKE_STATICS + 64;

	memset(&fake, 0, sizeof(fake));
	fake.libjvm = (struct libjvm){ { &hotspot_class }, .abi = abi };
	fake.jvm.process.file = &fake.libjvm.base;
	fake.jvm.process.context = &fake.context;
	fake.jvm.process.base.ops = &hotspot_class.ops;
	fake.jvm.structs = structs;
	fake_put(FAKE_STATICS,
		 (uint64_t[]){ array, FAKE_CODE_CACHE, FAKE_END, queue, 1, array + 16, FAKE_HEAP },
		 56);
	fake_put(FAKE_HEAP, (uint64_t[]){ FAKE_CODE_CACHE, FAKE_END, FAKE_SEGMENT_MAP, 0, 7 }, 40);
	memset(fake.bytes + (FAKE_SEGMENT_MAP - FAKE_START), FREE_SEGMENT, 32);
	return &fake.jvm.process.base;
}

/* It has one codelet. Returns the address of that one's code. */
static inline uint64_t fake_interpreter(unsigned index, const char *description, const void *code,
					size_t size)
{
	const uint8_t zeros[FAKE_METADATA - FAKE_CODE] = {};
	const uint64_t start = fake_blob(index, "Interpreter", 0, zeros, sizeof(zeros));
	const uint64_t text = start - FAKE_CODE + FAKE_METADATA;

	fake_put(FAKE_STATICS + 64, (uint64_t[]){ start, 16 + size }, 16);
	fake_put(text, description, strlen(description) + 1);
	fake_put(start, (uint64_t[]){ text, 16 + size }, 16);
	fake_put(start + 16, code, size);
	return start + 16;
}
