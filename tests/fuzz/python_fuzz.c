/* The input is CPython's file, or else a description of code and then the frames of a sample. */
#include "sources/symbolize/python/stack.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

enum {
	FRAME_LIMIT = 32
};

static void read_interpreter(const uint8_t *data, size_t size)
{
	CLEANUP(elf_file_close) struct elf_file file;
	struct python_interpreter interpreter = {};
	struct error error;

	if (!elf_file_from_memory(&file, mem_copy(data, size), size))
		return;

	autolayout struct elf_layout layout = layout_read(&file);

	if (python_interpreter_read(&interpreter, &layout, &error))
		assert(interpreter.layout.minor >= 9);
}

static void mix_stack(struct cursor input, struct python_codes *codes, uint64_t id)
{
	static struct mixed_stack stack;
	const uint8_t flags = cursor_u8(&input);
	struct python_interpreter interpreter = { .layout.minor = 9 + flags % 8,
						  .code = { 0, 2 },
						  .loop = { { 0, 1 } },
						  .has_tail_calls = flags & 8 };
	const struct stack_range top = { 0, input.at, input.left };
	const size_t native_count = 1 + cursor_u8(&input) % FRAME_LIMIT;
	const size_t python_count = cursor_u8(&input) % FRAME_LIMIT;
	autofree struct native_frame *native = mem_alloc(native_count, sizeof(*native));
	autofree struct python_frame *python = mem_alloc(python_count, sizeof(*python));

	for (size_t i = 0; i < native_count; i++) {
		const uint8_t kind = cursor_u8(&input);

		native[i] =
			(struct native_frame){ kind % 2, cursor_u8(&input), .place = kind / 2 % 3,
					       .dso_name = kind & 0x80 ? "_greenlet.so" : NULL };
	}
	for (size_t i = 0; i < python_count; i++) {
		const uint8_t code = cursor_u8(&input);

		python[i] = (struct python_frame){ code < 2 ? code : id, code, cursor_u8(&input) };
	}

	const struct user_state user = { ABI_X86_64, .ranges = &top, .range_count = 1,
					 .heap_frames = python,
					 .heap_frames_size = python_count * sizeof(*python) };
	const struct record_sample sample = { .mode = flags & 16 ? MODE_KERNEL : MODE_USER,
					      .has_stack = flags & 32,
					      .user = &user };

	stack.depth = 0;
	stack.cut = flags & 64;
	python_mix_stack(&(struct runtime_process){ .file = &interpreter.base }, codes, &sample,
			 native, native_count, &stack);
	assert(stack.depth && stack.depth <= native_count + python_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct runtime_function function;
	CLEANUP(python_codes_deinit) struct python_codes codes = {};
	struct cursor input = cursor_over(data, size);
	struct cursor description = cursor_slice(&input, cursor_u16(&input));

	read_interpreter(data, size);
	python_codes_add(&codes, description.at, description.left);

	const uint64_t id = cursor_u64(&description);
	struct python_code *code = python_codes_find(&codes, id);

	if (code) {
		assert(python_lines_find(&code->lines, size) <= code->lines.last_line);
		code->function = &function;
		mix_stack(input, &codes, id);
	}
	return 0;
}
