/* The input is the code of a JVM's blobs, and then edits to any of that JVM's memory. */
#include "sources/symbolize/hotspot/unloading.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_jvm.h"

enum {
	CODE_LIMIT = 128,
	FRAME_COUNT = 4,
	STACK = FAKE_METHODS,
};

static void edit(struct cursor *input)
{
	for (size_t count = cursor_u8(input); count-- && input->left;) {
		const size_t at = cursor_u16(input) % (sizeof(fake.bytes) - sizeof(uint64_t));

		cursor_copy(input, fake.bytes + at, 1 + cursor_u8(input) % sizeof(uint64_t));
	}
}

static void sample(struct runtime *runtime, const uint64_t starts[FRAME_COUNT],
		   struct cursor *input)
{
	static struct mixed_stack stack;
	const struct abi_registers *abi = abi_registers(fake.libjvm.abi);
	const struct stack_range range = { FAKE_START, fake.bytes, sizeof(fake.bytes) };
	const struct stack_dump dump = { abi, &range, 1 };
	struct user_state user = { fake.libjvm.abi, .known = UINT32_MAX, .ranges = &range,
				   .range_count = 1 };
	const struct record record = { .time = fake.jvm.memory.round_time + 1,
				       .sample.user = &user };
	struct register_state regs = { .known = user.known }, caller;
	struct native_frame frames[FRAME_COUNT];
	const uint8_t flags = cursor_u8(input);

	for (size_t i = 0; i < REGISTER_LIMIT; i++)
		regs.values[i] = user.registers[i] = STACK;
	for (size_t i = 0; i < FRAME_COUNT; i++) {
		frames[i] =
			(struct native_frame){ starts[(i + flags) % FRAME_COUNT] + cursor_u8(input),
					       STACK, STACK, .place = PLACE_GENERATED,
					       .interrupted = flags >> (4 + i) & 1 };
		if (runtime->ops->has_code(runtime, &record, &frames[i]))
			runtime->ops->find_caller(runtime, &record, &frames[i], &regs, &dump,
						  &caller);
	}
	runtime->ops->symbolize(runtime, &record, frames, FRAME_COUNT, &stack);
}

static void read_tables(void)
{
	static const uint64_t values[EXPORT_COUNT] = { FAKE_METHODS, 48, 0, 32, 8, 40 };
	const uint64_t variables = FAKE_SEGMENT_MAP + 0x100;

	fake_put(variables, values, sizeof(values));
	for (size_t i = 0; i < EXPORT_COUNT; i++)
		fake.libjvm.exports[VM_STRUCTS][i] = fake.libjvm.exports[VM_TYPES][i] =
			variables + i * sizeof(uint64_t);
	vm_structs_read(&(struct vm_structs){}, &fake.jvm.process, &(struct error){});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	const uint8_t flags = cursor_u8(&input);
	struct runtime *runtime = fake_jvm_open(flags & 1 ? ABI_ARM64 : ABI_X86_64);
	const size_t code_size = cursor_u8(&input) % CODE_LIMIT;
	const uint64_t method = fake_method(0, "com/acme/Cart$$Lambda$1+0x1", "outer", 10);
	uint8_t code[CODE_LIMIT];

	cursor_copy(&input, code, code_size);

	const uint64_t starts[FRAME_COUNT] = {
		fake_blob(0, "nmethod", 4, code, code_size),
		fake_blob(1, "stub", flags & 2, code, code_size),
		fake_blob(2, "I2C/C2I adapters", 0, code, code_size),
		fake_interpreter(3, flags & 4 ? "method entry point" : "iadd", code, code_size),
	};

	fake_compile(starts[0], 1, method, fake_method(1, "Cart", "inner", 20), cursor_u8(&input));
	fake_put_number(STACK + METHOD_SLOT, method, sizeof(method));
	fake.libjvm.stub_list = FAKE_STATICS + 0x80;
	if (flags & 8) {
		fake.jvm.structs.version = 25;
		fake.jvm.structs.nmethod.immutable_data = flags & 16 ? 80 : 0;
	}
	for (int round = 0; round < 3; round++) {
		edit(&input);
		sample(runtime, starts, &input);
	}
	fake.jvm.structs.perf_data = FAKE_STATICS + 0x88;
	watch_class_unloading(&fake.jvm);
	if (flags & 32)
		read_tables();
	runtime->ops->close(runtime);
	return 0;
}
