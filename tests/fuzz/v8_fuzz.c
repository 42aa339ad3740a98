/* The input is either a file with V8's builtins, or edits to a heap and then samples in it. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_v8.h"

enum {
	FRAME_COUNT = 3,
	STACK = FAKE_START + 0x3000,
	BUILTINS = FAKE_START + 0x3800,
};

static void read_builtins(const uint8_t *data, size_t size)
{
	CLEANUP(elf_file_close) struct elf_file file = {};
	CLEANUP(v8_builtins_deinit) struct v8_builtins builtins = {};

	if (!elf_file_borrow_memory(&file, data, size))
		return;

	autolayout struct elf_layout layout = layout_read(&file);
	autoexports struct exports exports = exports_open(&layout);

	v8_layout_read(&(struct v8_layout){}, &exports, &(struct error){});
	if (!v8_builtins_read(&builtins, &layout, v8_layout_of(13, 6)))
		return;
	array_each(builtin, &builtins.by_id)
		v8_builtin_state(cursor_over(builtins.code + builtin->offset, builtin->size), 0,
				 ABI_X86_64);
}

static void edit(struct cursor *input)
{
	for (size_t count = cursor_u8(input) % 16; count-- && input->left;) {
		const uint16_t place = cursor_u16(input);
		const size_t at = place & 1 ? place / 2 % (fake.next - FAKE_START)
					    : place / 2 % (STACK + 256 - FAKE_START);

		cursor_copy(input, fake.bytes + at, 1 + cursor_u8(input) % sizeof(uint64_t));
	}
}

static void sample(struct runtime *runtime, struct v8_function_id function, struct cursor *input)
{
	static struct mixed_stack stack;
	const uint8_t flags = cursor_u8(input);
	const struct stack_range range = { FAKE_START, fake.bytes, sizeof(fake.bytes) };
	uint64_t seen[(sizeof(struct v8_frames) + sizeof(struct v8_frame)) / sizeof(uint64_t)] = {};
	struct user_state user = {
		fake.file.layout.abi, .known = UINT32_MAX,
		.ranges = &range,     .range_count = 1,
		.heap_frames = seen,  .heap_frames_size = flags & 1 ? sizeof(seen) : 0
	};
	const struct record record = { .time = clock_now(),
				       .sample = { .has_stack = flags & 2, .user = &user } };
	struct register_state regs = { .known = user.known }, caller = {};
	struct native_frame frames[FRAME_COUNT];

	memcpy((char *)seen + sizeof(struct v8_frames),
	       &(struct v8_frame){ STACK + 64, function, .bytecode_offset = cursor_u8(input) },
	       sizeof(struct v8_frame));
	for (size_t i = 0; i < REGISTER_LIMIT; i++)
		regs.values[i] = user.registers[i] = STACK + 64;
	for (size_t i = 0; i < FRAME_COUNT; i++) {
		frames[i] = (struct native_frame){ (flags >> (2 + i) & 1 ? BUILTINS : FAKE_CODE) +
							   cursor_u8(input) % 128,
						   STACK, STACK + 64, .place = PLACE_GENERATED,
						   .interrupted = flags >> (5 + i) & 1 };
		v8_find_caller(runtime, &record, &frames[i], &regs, NULL, &caller);
	}
	stack.depth = 0;
	v8_symbolize(runtime, &record, frames, FRAME_COUNT, &stack);
}

static void read_heap(struct cursor input)
{
	const uint8_t flags = cursor_u8(&input), role = cursor_u8(&input) % (BUILTIN_FUNCTION + 1);
	struct runtime *runtime = fake_v8_open(flags & 3, flags & 4 ? ABI_ARM64 : ABI_X86_64);
	const struct v8_layout *layout = &fake.file.layout;
	const uint64_t script = fake_script("file:///node_modules/@a/b/%20.js");
	const struct v8_function_id outer = fake_function(script, 1, "outer", 14, 30);
	const uint64_t code = fake_compile(outer, fake_function(script, 2, "inner", 45, 58), 0);
	const uint64_t closure = fake_object(FAKE_ARRAY_TYPE, 40);
	const uint32_t tier = (flags >> 3) % 3;
	struct v8_builtins *builtins = &fake.file.builtins;
	uint8_t table[64];
	uint64_t bytecode;

	*builtins = (struct v8_builtins){ .code = mem_alloc(FAKE_CODE_SIZE, 1),
					  BUILTINS,
					  .size = FAKE_CODE_SIZE };
	array_push(&builtins->by_id,
		   (struct v8_builtin){ 0, FAKE_CODE_SIZE, role, mem_strdup("builtin") });
	array_push(&builtins->by_offset, builtins->by_id.items);
	memset(&builtins->bytecodes, 2, sizeof(builtins->bytecodes));
	cursor_copy(&input, builtins->code, FAKE_CODE_SIZE);
	memcpy(fake.bytes + (FAKE_CODE - FAKE_START), builtins->code, FAKE_CODE_SIZE);
	cursor_copy(&input, table, sizeof(table));
	fake_set(layout->relocations == V8_FIRST_FIELD
			 ? code
			 : FAKE_CODE - layout->header_size + V8_HEAP_TAG,
		 layout->relocations, fake_bytes(table, sizeof(table) / 2));
	memcpy(fake.bytes + (FAKE_CODE + FAKE_CODE_SIZE - FAKE_START), table + sizeof(table) / 2,
	       sizeof(table) / 2);
	fake_set_u32(code, layout->code_size + 4, sizeof(table) / 2);
	fake_set_u32(code, layout->code_flags, layout->baseline_kind + tier);
	memcpy(&bytecode, fake_field(outer.shared, layout->shared_data), sizeof(bytecode));
	if (tier == 0) {
		fake_set(code, layout->code_data, bytecode);
		fake_set(outer.shared, layout->shared_data, code);
	} else if (tier == 1) {
		fake_set(code, layout->code_positions, 0);
	}
	fake_set(closure, layout->config.function_shared, outer.shared);
	memcpy(fake.bytes + (STACK + 32 - FAKE_START),
	       (uint64_t[]){ bytecode, 0, closure, closure }, 32);
	for (int round = 0; round < 3; round++) {
		edit(&input);
		sample(runtime, outer, &input);
	}
	fake_v8_close();
	v8_builtins_deinit(builtins);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size > SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0)
		read_builtins(data, size);
	else
		read_heap(cursor_over(data, size));
	return 0;
}
