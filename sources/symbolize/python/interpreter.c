#include "sources/symbolize/python/interpreter.h"

#include "core/base/sort.h"
#include "sources/symbolize/python/layouts.h"
#include "sources/symbolize/runtime/exports.h"

#include <dwarf.h>

#define DEBUG_OFFSETS_COOKIE "xdebugpy"

enum {
	MAJOR_SHIFT = 24, /* in Py_Version */
	MINOR_SHIFT = 16,
	LEVEL_MASK = 0xf0,
	LEVEL_CANDIDATE = 0xc0,
	DEBUG_OFFSETS_WORDS = 128,
	STRUCTURE_LIMIT = 256,
	/* A loop that holds all the instructions has 25 KB or more. */
	TAIL_CALLING_LOOP_LIMIT = 8192,
	LOOP_LIMIT = 1 << 20,
	FUNCTION_LIMIT = 1 << 22,
	JUMP_OPCODE = 0x800f, /* a conditional jump is 0f 8x and a displacement */
	JUMP_MASK = 0xf0ff,
	JUMP_SIZE = 6,
	FEWEST_COLD_JUMPS = 16,
};

static unsigned read_minor(struct exports *exports, struct error *error)
{
	const unsigned newest = known_layouts[COUNT_OF(known_layouts) - 1].layout.minor;
	uint64_t version;
	GElf_Sym symbol;

	/* Before 3.11, only the functions that each version added tell them apart. */
	if (!exports_read(exports, "Py_Version", &version, sizeof(version))) {
		if (exports_find(exports, "Py_NewRef", &symbol))
			return 10;
		if (exports_find(exports, "PyCMethod_New", &symbol))
			return 9;
		return error_set(error, "this Python is older than 3.9");
	}

	const unsigned major = (uint8_t)(version >> MAJOR_SHIFT);
	const unsigned minor = (uint8_t)(version >> MINOR_SHIFT);

	if (major != 3 || minor < 11 || minor > newest)
		return error_set(error, "this is Python %u.%u, and ptop reads 3.9 to 3.%u", major,
				 minor, newest);
	if ((version & LEVEL_MASK) < LEVEL_CANDIDATE)
		return error_set(error, "this is an alpha or beta of Python 3.%u", minor);
	return minor;
}

/*
 * A patch release may move the fields of the runtime, an interpreter or a thread, so those are
 * taken from _Py_DebugOffsets. It lacks some fields of frames and code, so those that it has must
 * agree.
 */
static bool apply_debug_offsets(struct python_layout *layout, const struct python_layout *published,
				const uint64_t words[DEBUG_OFFSETS_WORDS])
{
	uint16_t fields[sizeof(*layout) / sizeof(uint16_t)], places[COUNT_OF(fields)];

	memcpy(fields, layout, sizeof(fields));
	memcpy(places, published, sizeof(places));
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		const size_t position = i * sizeof(*fields);
		const uint64_t value = places[i] ? words[places[i] / sizeof(*words)] : fields[i];

		if (position >= offsetof(struct python_layout, runtime_interpreters) &&
		    position <= offsetof(struct python_layout, thread_frame))
			fields[i] = value;
		if (fields[i] != value)
			return false;
	}
	memcpy(layout, fields, sizeof(fields));
	return memcmp(words, DEBUG_OFFSETS_COOKIE, sizeof(*words)) == 0;
}

/* A build whose objects have a larger header, as with Py_TRACE_REFS, fails this. */
static bool has_code_size(struct exports *exports, const struct python_layout *layout)
{
	uint64_t type[STRUCTURE_LIMIT / sizeof(uint64_t)];

	return exports_read(exports, "PyCode_Type", type, sizeof(type)) &&
	       type[layout->type_basic_size / sizeof(*type)] == layout->code_size;
}

static bool read_layout(struct python_layout *layout, struct exports *exports, struct error *error)
{
	const unsigned minor = read_minor(exports, error);
	uint64_t words[DEBUG_OFFSETS_WORDS] = {};

	if (!minor)
		return false;
	if (minor >= 13)
		exports_read(exports, "_PyRuntime", words, sizeof(words));
	for (size_t i = 0; i < COUNT_OF(known_layouts); i++) {
		*layout = known_layouts[i].layout;
		if (layout->minor == minor && has_code_size(exports, layout) &&
		    (minor < 13 || apply_debug_offsets(layout, &known_layouts[i].published, words)))
			return true;
	}
	return error_set(error, "this build of Python 3.%u has a layout that ptop does not know",
			 minor);
}

/* The extent of the function at an address, from the sorted table in .eh_frame_hdr. */
static struct python_extent find_function(const struct elf_layout *elf, uint64_t address)
{
	static const uint8_t usual_header[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4,
						DW_EH_PE_udata4,
						DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	uint64_t base = 0, start = 0;

	array_each(segment, &elf->segments)
		if (segment->p_type == PT_GNU_EH_FRAME)
			base = segment->p_vaddr;

	autowindow struct file_window table = layout_window_at(elf, base);
	struct cursor header = window_at(&table, 0, 3 * sizeof(uint32_t));
	const uint64_t first = header.left;
	const void *encodings = cursor_bytes(&header, sizeof(usual_header));

	if (!encodings || memcmp(encodings, usual_header, sizeof(usual_header)) != 0)
		return (struct python_extent){};
	cursor_u32(&header); /* the address of .eh_frame */

	const uint32_t count = cursor_u32(&header);

	for (uint64_t i = 0; i < count && i < FUNCTION_LIMIT; i++) {
		struct cursor entry =
			window_at(&table, first + i * sizeof(uint64_t), sizeof(uint32_t));
		const uint64_t next = base + (int32_t)cursor_u32(&entry);

		if (next > address)
			return (struct python_extent){ start, start ? next - start : 0 };
		start = next;
	}
	return (struct python_extent){};
}

/*
 * A stripped file has no name for the loop's cold part. It is where most of the conditional jumps
 * that leave the loop lead. Only on x86-64 does gcc split functions.
 */
static struct python_extent find_cold_part(const struct elf_layout *elf,
					   const struct python_interpreter *interpreter)
{
	const struct python_extent *loop = &interpreter->loop[0];
	autowindow struct file_window code = layout_window_at(elf, loop->address);
	ARRAY(uint64_t) targets = {};
	struct python_extent cold = {};

	for (uint64_t at = 0; elf->header.e_machine == EM_X86_64 && at < loop->size; at++) {
		struct cursor jump = window_at(&code, at, JUMP_SIZE);

		if ((cursor_u16(&jump) & JUMP_MASK) != JUMP_OPCODE)
			continue;

		const uint64_t target = loop->address + at + JUMP_SIZE + (int32_t)cursor_u32(&jump);

		if (!python_extent_holds(loop, target) &&
		    python_extent_holds(&interpreter->code, target))
			array_push(&targets, target);
	}
	array_sort_by_key(&targets);
	/* Other bytes look like jumps too, but they do not agree on a function. */
	if (targets.count >= FEWEST_COLD_JUMPS) {
		cold = find_function(elf, targets.items[targets.count / 4]);
		if (!python_extent_holds(&cold, targets.items[targets.count * 3 / 4]))
			cold.size = 0;
	}
	array_free(&targets);
	return cold;
}

static void find_loop(struct python_interpreter *interpreter, struct exports *exports)
{
	GElf_Sym loop;

	if (!exports_find(exports, "_PyEval_EvalFrameDefault", &loop) || loop.st_size > LOOP_LIMIT)
		return;

	const GElf_Phdr *code = layout_segment(exports->layout, loop.st_value);

	if (!code)
		return;
	interpreter->code = (struct python_extent){ code->p_vaddr, code->p_filesz };
	interpreter->loop[0] = (struct python_extent){ loop.st_value, loop.st_size };
	interpreter->loop[1] = find_cold_part(exports->layout, interpreter);
	interpreter->has_tail_calls =
		interpreter->layout.minor >= 14 && loop.st_size < TAIL_CALLING_LOOP_LIMIT;
}

bool python_interpreter_read(struct python_interpreter *interpreter, const struct elf_layout *elf,
			     struct error *error)
{
	autoexports struct exports exports = exports_open(elf);
	GElf_Sym runtime = {};

	if (!read_layout(&interpreter->layout, &exports, error))
		return false;
	exports_find(&exports, "_PyRuntime", &runtime);
	interpreter->runtime = (struct python_extent){ runtime.st_value, runtime.st_size };
	find_loop(interpreter, &exports);
	return true;
}
