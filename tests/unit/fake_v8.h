/* A V8 heap in an array, in place of a process's memory. For one file of a test program. */
#pragma once

#include "core/base/clock.h"
#include "sources/symbolize/runtime/packages.h"
#include "sources/symbolize/runtime/remote.h"
#include "sources/symbolize/v8/frames.h"

#include <stdio.h>

enum {
	FAKE_START = 0x40000,
	FAKE_MAPS = FAKE_START + 0x4000, /* one for each type; they overlap */
	FAKE_CODE = FAKE_START + 0x2000,
	FAKE_CODE_SIZE = 64,
	FAKE_SCRIPT_ID = 7,
	FAKE_ARRAY_TYPE = 300,
	ONE_BYTE_STRING = 8,
};

#define SMI(value) ((uint64_t)(value) << 32)
#define FAKE_SOURCE "function outer() {\n inner();\n}\nfunction inner() {\n work;\n}\n"

static struct fake_v8 {
	uint8_t bytes[0x5000];
	uint64_t next;
	size_t calls;
	void (*before_call)(void);
	struct v8_file file;
	struct v8_process process;
	struct runtime_maps maps;
	struct runtime_context context;
	struct fake_function {
		struct runtime_function base;
		char text[128]; /* "package name file:first-last" */
	} functions[16];
	size_t function_count;
} fake;

bool remote_read_ranges(struct runtime_process *process, struct remote_range *ranges, size_t count)
{
	fake.calls++;
	if (fake.before_call)
		fake.before_call();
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

	snprintf(function->text, sizeof(function->text), "%s %s %s:%u-%u", description->package,
		 description->name, description->file ?: "", description->first_line,
		 description->last_line);
	return &function->base;
}

static inline uint8_t *fake_field(uint64_t object, uint64_t offset)
{
	return fake.bytes + (object - V8_HEAP_TAG + offset - FAKE_START);
}

static inline void fake_set(uint64_t object, uint64_t offset, uint64_t word)
{
	memcpy(fake_field(object, offset), &word, sizeof(word));
}

static inline void fake_set_u32(uint64_t object, uint64_t offset, uint32_t value)
{
	memcpy(fake_field(object, offset), &value, sizeof(value));
}

static inline uint64_t fake_object_at(uint64_t address, uint32_t type)
{
	const uint64_t map = FAKE_MAPS + type * sizeof(map) + V8_HEAP_TAG;

	fake_set_u32(map, V8_MAP_TYPE, type);
	fake_set(address + V8_HEAP_TAG, 0, map);
	return address + V8_HEAP_TAG;
}

static inline uint64_t fake_object(uint32_t type, size_t size)
{
	const uint64_t address = fake.next;

	fake.next += roundup(size, sizeof(uint64_t));
	return fake_object_at(address, type);
}

static inline uint64_t fake_array(uint32_t type, size_t length, const void *items, size_t size)
{
	const uint64_t array = fake_object(type, V8_ARRAY_ITEMS + size);

	fake_set(array, V8_ARRAY_LENGTH, SMI(length)); /* a string has it in the same place */
	memcpy(fake_field(array, V8_ARRAY_ITEMS), items, size);
	return array;
}

static inline uint64_t fake_string(const char *text)
{
	return fake_array(ONE_BYTE_STRING, strlen(text), text, strlen(text));
}

static inline uint64_t fake_bytes(const void *bytes, size_t size)
{
	return fake_array(fake.file.layout.byte_array_type, size, bytes, size);
}

static inline uint64_t fake_script(const char *name)
{
	const uint64_t script = fake_object(fake.file.layout.config.script_type, V8_SCRIPT_ID + 16);

	fake_set(script, 8, fake_string(FAKE_SOURCE));
	fake_set(script, 16, fake_string(name));
	fake_set(script, V8_SCRIPT_ID, SMI(FAKE_SCRIPT_ID));
	return script;
}

/* Its bytecode is of 4 bytes. The second half is at the start of the function's second line. */
static inline struct v8_function_id fake_function(uint64_t script, uint32_t id, const char *name,
						  uint32_t start, uint32_t end)
{
	const struct v8_layout *layout = &fake.file.layout;
	const uint64_t shared = fake_object(layout->config.shared_type, 72);
	const uint64_t scope = fake_object(layout->scope_type, 72);
	const uint64_t bytecode = fake_object(layout->config.bytecode_type, 72);
	const uint32_t positions = layout->scope_variables == 32 ? 48 : 32;
	const uint8_t table[] = { 0, 4 * (start + 1) | 0x80, 4 * (start + 1) >> 7, 6, 4 * 6 };

	fake_set_u32(scope, layout->scope_flags, 3 << 12);
	fake_set(scope, layout->scope_variables, fake_string(name));
	fake_set(scope, positions, SMI(start));
	fake_set(scope, positions + 8, SMI(end));
	fake_set(bytecode, V8_ARRAY_LENGTH, SMI(4));
	fake_set(bytecode, layout->bytecode_positions, fake_bytes(table, sizeof(table)));
	fake_set(shared, layout->shared_data, bytecode);
	fake_set(shared, layout->shared_name, scope);
	fake_set(shared, layout->config.shared_script, script);
	fake_set_u32(shared, layout->config.shared_literal_id, id);
	return (struct v8_function_id){ shared, FAKE_SCRIPT_ID, id };
}

/* Puts optimised code at FAKE_CODE, and returns its Code. From offset 32 it is in inner, on line 5.
 */
static inline uint64_t fake_compile(struct v8_function_id outer, struct v8_function_id inner,
				    uint8_t filler)
{
	const struct v8_layout *layout = &fake.file.layout;
	const uint64_t header =
		fake_object_at(FAKE_CODE - layout->header_size, layout->header_type);
	const uint64_t code =
		v8_code_is_header(layout) ? header : fake_object(layout->code_type, 72);
	const uint8_t table[] = { 2, 4 * 15, 64, 4 * 37 | 0x80, 0x81, 0x80, 0x80, 0x10 };
	const uint64_t inlining[] = { 2 * 21, 0 }, literals[] = { inner.shared | 2 };
	uint64_t data[9] = {};

	data[layout->shared_index] = outer.shared;
	data[layout->literals_index] = fake_array(FAKE_ARRAY_TYPE, 1, literals, sizeof(literals));
	data[layout->inlinings_index] = fake_bytes(inlining, sizeof(inlining));
	fake_set(header, V8_FIRST_FIELD, code);
	fake_set(code, 32, header);
	fake_set(layout->relocations == V8_FIRST_FIELD ? code : header, layout->relocations,
		 fake_bytes("", 0));
	fake_set(code, layout->code_data,
		 fake_array(FAKE_ARRAY_TYPE, COUNT_OF(data), data, sizeof(data)));
	fake_set(code, layout->code_positions, fake_bytes(table, sizeof(table)));
	fake_set_u32(code, layout->code_flags, layout->baseline_kind + 2);
	fake_set_u32(code, layout->code_size, FAKE_CODE_SIZE);
	memset(fake.bytes + (FAKE_CODE - FAKE_START), filler, FAKE_CODE_SIZE);
	return code;
}

/* The version is an index among those that are known. */
static inline struct runtime *fake_v8_open(size_t version, enum user_abi abi)
{
	static const uint32_t versions[][2] = { { 10, 2 }, { 11, 3 }, { 12, 4 }, { 13, 6 } };

	memset(&fake, 0, sizeof(fake));
	fake.next = FAKE_START;
	fake.file.layout = *v8_layout_of(versions[version][0], versions[version][1]);
	fake.file.layout.abi = abi;
	fake.context.maps = &fake.maps;
	fake.process.base = (struct runtime_process){ .file = &fake.file.base, &fake.context };
	v8_sample_open(&fake.process.base.base, &(struct record){});
	return &fake.process.base.base;
}

static inline void fake_v8_close(void)
{
	v8_process_close(&fake.process.base.base);
	v8_scripts_clear(&fake.file.scripts);
	idmap_deinit(&fake.file.named_builtins);
	array_free(&fake.file.processes);
}
