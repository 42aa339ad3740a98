/*
 * V8 exports some of these numbers as v8dbg_* variables, though never all, and in some builds none.
 * So the table has them all, and the exports that are there must agree with it.
 */
#include "sources/symbolize/v8/layout.h"

#include "core/base/text.h"
#include "sources/symbolize/flow/code_ops.h"

enum {
	ARM64_CODE_HEADER = 96, /* where the Code is the header, padded to 32 bytes and not 64 */
};

static const struct v8_layout layouts[] = {
	{
		10,
		2, /* node 18 */
		{ .function_shared = 24,
		  .shared_script = 32,
		  .shared_literal_id = 52,
		  .shared_builtin_id = 8,
		  .shared_type = 257,
		  .script_type = 170,
		  .debug_info_type = 156,
		  .bytecode_type = 195,
		  .builtin_exit_frame = 22 },
		.shared_data = 8,
		.shared_name = 16,
		.scope_flags = 12,
		.scope_variables = 32,
		.bytecode_positions = 32,
		.bytecode_start = 56,
		.header_size = 128,
		.header_type = 240,
		.code_data = 16,
		.code_positions = 24,
		.code_flags = 48,
		.code_size = 40,
		.baseline_kind = 11,
		.literals_index = 2,
		.shared_index = 6,
		.inlinings_index = 7,
		.relocations = 8,
		.script_offset_mode = 15,
		.pc_jump_mode = 21,
		.code_type = 240,
		.scope_type = 256,
		.interpreter_data_type = 162,
		.byte_array_type = 194,
		.builtin_layout_size = 28,
	},
	{
		11,
		3, /* node 20 */
		{ .function_shared = 24,
		  .shared_script = 32,
		  .shared_literal_id = 52,
		  .shared_builtin_id = 8,
		  .shared_type = 262,
		  .script_type = 167,
		  .debug_info_type = 153,
		  .bytecode_type = 191,
		  .builtin_exit_frame = 25 },
		.shared_data = 8,
		.shared_name = 16,
		.scope_flags = 12,
		.scope_variables = 32,
		.bytecode_positions = 32,
		.bytecode_start = 54,
		.header_size = 16,
		.header_type = 252,
		.code_data = 16,
		.code_positions = 24,
		.code_flags = 48,
		.code_size = 56,
		.baseline_kind = 11,
		.literals_index = 2,
		.shared_index = 6,
		.inlinings_index = 7,
		.relocations = 8,
		.script_offset_mode = 14,
		.pc_jump_mode = 20,
		.code_type = 245,
		.scope_type = 261,
		.interpreter_data_type = 159,
		.byte_array_type = 190,
		.builtin_layout_size = 32,
	},
	{
		12,
		4, /* node 22 */
		{ .function_shared = 32,
		  .shared_script = 32,
		  .shared_literal_id = 52,
		  .shared_builtin_id = 8,
		  .shared_type = 274,
		  .script_type = 167,
		  .debug_info_type = 154,
		  .bytecode_type = 205,
		  .builtin_exit_frame = 26 },
		.shared_data = 8,
		.shared_name = 16,
		.scope_flags = 12,
		.scope_variables = 32,
		.bytecode_positions = 24,
		.bytecode_start = 64,
		.header_size = 32,
		.header_type = 210,
		.code_data = 8,
		.code_positions = 16,
		.code_flags = 48,
		.code_size = 52,
		.baseline_kind = 10,
		.literals_index = 2,
		.shared_index = 6,
		.inlinings_index = 7,
		.relocations = 16,
		.script_offset_mode = 15,
		.pc_jump_mode = 20,
		.code_type = 206,
		.scope_type = 272,
		.interpreter_data_type = 207,
		.byte_array_type = 212,
		.builtin_layout_size = 12,
	},
	{
		13,
		6, /* node 24 */
		{ .function_shared = 32,
		  .shared_script = 40,
		  .shared_literal_id = 60,
		  .shared_builtin_id = 16,
		  .shared_type = 282,
		  .script_type = 167,
		  .debug_info_type = 154,
		  .bytecode_type = 186,
		  .builtin_exit_frame = 27 },
		.shared_data = 8,
		.shared_name = 24,
		.scope_flags = 8,
		.scope_variables = 48,
		.bytecode_positions = 24,
		.bytecode_start = 64,
		.header_size = 32,
		.header_type = 192,
		.code_data = 8,
		.code_positions = 16,
		.code_flags = 52,
		.code_size = 56,
		.baseline_kind = 10,
		.literals_index = 3,
		.shared_index = 7,
		.inlinings_index = 8,
		.relocations = 16,
		.script_offset_mode = 17,
		.pc_jump_mode = 22,
		.safepoint_count = 4,
		.code_type = 187,
		.scope_type = 280,
		.interpreter_data_type = 188,
		.shared_wrapper_type = 195,
		.byte_array_type = 196,
		.builtin_layout_size = 12,
	},
};

const struct v8_layout *v8_layout_of(uint32_t major, uint32_t minor)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].major == major && layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}

static bool read_constant(struct exports *exports, const char *name, uint32_t *value)
{
	autofree char *symbol = mem_printf("v8dbg_%s", name);

	return exports_read(exports, symbol, value, sizeof(*value));
}

/* These numbers depend on which features were built. Where two share a field, the later wins. */
static void read_types(struct v8_layout *layout, struct exports *exports)
{
	const struct {
		const char *name;
		uint32_t *value;
	} types[] = {
		{ "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
		  &layout->config.shared_type },
		{ "type_Script__SCRIPT_TYPE", &layout->config.script_type },
		{ "type_DebugInfo__DEBUG_INFO_TYPE", &layout->config.debug_info_type },
		{ "type_BytecodeArray__BYTECODE_ARRAY_TYPE", &layout->config.bytecode_type },
		{ "frametype_BuiltinExitFrame", &layout->config.builtin_exit_frame },
		{ "type_Code__CODE_TYPE", &layout->code_type },
		{ "type_Code__CODE_TYPE", &layout->header_type },
		{ "type_InstructionStream__INSTRUCTION_STREAM_TYPE", &layout->header_type },
		{ "type_ScopeInfo__SCOPE_INFO_TYPE", &layout->scope_type },
		{ "type_InterpreterData__INTERPRETER_DATA_TYPE", &layout->interpreter_data_type },
		{ "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
		  &layout->shared_wrapper_type },
		{ "type_ByteArray__BYTE_ARRAY_TYPE", &layout->byte_array_type },
		{ "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", &layout->byte_array_type },
	};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		read_constant(exports, types[i].name, types[i].value);
}

/* The name of an export that contradicts the layout; or NULL. */
static const char *find_contradiction(const struct v8_layout *layout, struct exports *exports)
{
	const struct {
		const char *name;
		uint32_t value;
	} facts[] = {
		{ "TaggedSize", sizeof(uint64_t) },
		{ "off_fp_function", V8_FRAME_FUNCTION },
		{ "off_fp_bytecode_offset", V8_FRAME_BYTECODE_OFFSET },
		{ "class_Map__instance_type__uint16_t", V8_MAP_TYPE },
		{ "class_JSFunction__shared__SharedFunctionInfo", layout->config.function_shared },
		{ "class_SharedFunctionInfo__flags__int",
		  layout->config.shared_literal_id - sizeof(uint32_t) },
		{ "class_Script__line_ends__Object", V8_SCRIPT_ID - sizeof(uint64_t) },
		{ "class_BytecodeArray__data__uintptr_t", layout->bytecode_start },
		{ "class_Code__flags__uint32_t", layout->code_flags },
		{ "class_Code__instruction_size__int", layout->code_size },
		{ "class_Code__instruction_start__uintptr_t", layout->header_size },
		{ "class_InstructionStream__instruction_start__uintptr_t", layout->header_size },
		{ "scopeinfo_idx_first_vars", layout->scope_variables / sizeof(uint64_t) - 1 },
		{ "CodeKindBaseline", layout->baseline_kind },
		{ "DeoptimizationDataLiteralArrayIndex", layout->literals_index },
		{ "DeoptimizationDataInliningPositionsIndex", layout->inlinings_index },
	};

	for (size_t i = 0; i < COUNT_OF(facts); i++) {
		uint32_t value;

		if (read_constant(exports, facts[i].name, &value) && value != facts[i].value)
			return facts[i].name;
	}
	return NULL;
}

bool v8_layout_read(struct v8_layout *layout, struct exports *exports, struct error *error)
{

	uint32_t major = 0, minor = 0;
	GElf_Sym symbol;

	exports_read(exports, V8_MAJOR_VERSION, &major, sizeof(major));
	exports_read(exports, "_ZN2v88internal7Version6minor_E", &minor, sizeof(minor));

	const struct v8_layout *known = v8_layout_of(major, minor);

	if (!known || !exports_find(exports, "node_module_register", &symbol))
		return error_set(error, "this V8 %u.%u is not that of node 18, 20, 22 or 24", major,
				 minor);
	*layout = *known;
	layout->abi = abi_of_elf(&exports->layout->header);
	if (layout->abi == ABI_ARM64 && v8_code_is_header(layout))
		layout->header_size = ARM64_CODE_HEADER;
	read_types(layout, exports);

	const char *contradiction = find_contradiction(layout, exports);

	if (text_equal(contradiction, "TaggedSize"))
		return error_set(error, "this node is built with pointer compression");
	if (contradiction)
		return error_set(error, "this V8 %u.%u has an unknown layout (v8dbg_%s)", major,
				 minor, contradiction);
	return true;
}
