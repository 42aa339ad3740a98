#include "sources/symbolize/hotspot/vm_structs.h"

#include "core/base/text.h"
#include "sources/symbolize/flow/code_ops.h"
#include "sources/symbolize/runtime/exports.h"

enum {
	ENTRY_LIMIT = 4096,
	READ_AHEAD = 1024, /* entries */
	STRIDE_LIMIT = 128,
	NAME_LIMIT = 40,
	OFFSET_LIMIT = 4096,
	SYMBOL_LIMIT = 1 << 20,
	NAMES_LIMIT = 32 << 20,

	JDK_11 = 1 << 11,
	JDK_17 = 1 << 17,
	JDK_21 = 1 << 21,
	JDK_25 = 1 << 25,
	TO_17 = JDK_11 | JDK_17,
	TO_21 = TO_17 | JDK_21,
	FROM_21 = JDK_21 | JDK_25,
	FROM_17 = JDK_17 | FROM_21,
	ALL = JDK_11 | FROM_17,
};

static const char *const export_names[VM_TABLE_COUNT][EXPORT_COUNT] = {
	{ "gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride",
	  "gHotSpotVMStructEntryTypeNameOffset", "gHotSpotVMStructEntryOffsetOffset",
	  "gHotSpotVMStructEntryFieldNameOffset", "gHotSpotVMStructEntryAddressOffset" },
	{ "gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride", "gHotSpotVMTypeEntryTypeNameOffset",
	  "gHotSpotVMTypeEntrySizeOffset" },
};

#define AT(member) offsetof(struct vm_structs, member)

/* The version comes first. */
static const struct wanted {
	const char *type, *field; /* no field stands for the type's size */
	size_t member;
	unsigned versions;
	bool is_static;
} wanted[] = {
	{ "Abstract_VM_Version", "_vm_major_version", AT(version), ALL, true },
	{ "AbstractInterpreter", "_code", AT(interpreter), ALL, true },
	{ "CodeCache", "_heaps", AT(heaps), ALL, true },
	{ "CodeCache", "_low_bound", AT(low_bound), ALL, true },
	{ "CodeCache", "_high_bound", AT(high_bound), ALL, true },
	{ "PerfMemory", "_start", AT(perf_data), ALL, true },
	{ "Universe", "_collectedHeap", AT(java_heap), ALL, true },
#define FIELD(type, field, member, versions)                                                       \
	{                                                                                          \
		type, field, AT(member), versions, false                                           \
	}
	FIELD("GenericGrowableArray", "_len", array.length, JDK_11),
	FIELD("GrowableArrayBase", "_len", array.length, FROM_17),
	FIELD("GrowableArray<int>", "_data", array.data, ALL),
	FIELD("CollectedHeap", "_total_collections", collections, ALL),
	FIELD("CodeHeap", "_memory", heap.memory, ALL),
	FIELD("CodeHeap", "_segmap", heap.segment_map, ALL),
	FIELD("CodeHeap", "_log2_segment_size", heap.log2_segment_size, ALL),
	FIELD("HeapBlock::Header", "_used", heap.block_used, ALL),
	FIELD("HeapBlock", NULL, heap.block_size, ALL),
	FIELD("VirtualSpace", "_low", space.low, ALL),
	FIELD("VirtualSpace", "_high", space.high, ALL),
	FIELD("CodeBlob", "_name", blob.name, ALL),
	FIELD("CodeBlob", "_size", blob.size, ALL),
	FIELD("CodeBlob", "_frame_size", blob.frame_size, ALL),
	FIELD("CodeBlob", "_code_begin", blob.code_begin, TO_21),
	FIELD("CodeBlob", "_code_offset", blob.code_begin, JDK_25),
	FIELD("CodeBlob", "_data_offset", blob.code_end, ALL),
	FIELD("CodeBlob", "_mutable_data", blob.mutable_data, JDK_25),
	FIELD("CodeBlob", "_mutable_data_size", blob.mutable_data_size, JDK_25),
	FIELD("CodeBlob", "_relocation_size", blob.relocation_size, JDK_25),
	FIELD("CompiledMethod", "_method", nmethod.method, TO_21),
	FIELD("CompiledMethod", "_deopt_handler_begin", nmethod.deopt_handler, TO_21),
	FIELD("CompiledMethod", "_deopt_mh_handler_begin", nmethod.deopt_mh_handler, TO_21),
	FIELD("CompiledMethod", "_scopes_data_begin", nmethod.scopes, TO_21),
	FIELD("nmethod", "_metadata_offset", nmethod.metadata, TO_21),
	FIELD("nmethod", "_dependencies_offset", nmethod.dependencies, TO_21),
	FIELD("nmethod", "_method", nmethod.method, JDK_25),
	FIELD("nmethod", "_deopt_handler_offset", nmethod.deopt_handler, JDK_25),
	FIELD("nmethod", "_deopt_mh_handler_offset", nmethod.deopt_mh_handler, JDK_25),
	FIELD("nmethod", "_scopes_data_offset", nmethod.scopes, JDK_25),
	FIELD("nmethod", "_immutable_data", nmethod.immutable_data, JDK_25),
	FIELD("nmethod", "_immutable_data_size", nmethod.immutable_data_size, JDK_25),
	FIELD("nmethod", "_scopes_pcs_offset", nmethod.pc_descs, ALL),
	FIELD("nmethod", "_compile_id", nmethod.compile_id, ALL),
	FIELD("nmethod", "_stub_offset", nmethod.stubs, ALL),
	FIELD("nmethod", "_orig_pc_offset", nmethod.orig_pc, ALL),
	FIELD("StubQueue", "_stub_buffer", queue.buffer, ALL),
	FIELD("StubQueue", "_queue_end", queue.end, ALL),
	FIELD("InterpreterCodelet", "_size", codelet.size, ALL),
	FIELD("InterpreterCodelet", "_description", codelet.description, ALL),
	FIELD("InterpreterCodelet", NULL, codelet.header_size, ALL),
	FIELD("Method", "_constMethod", method_const, ALL),
	FIELD("ConstMethod", "_constants", const_method.pool, ALL),
	FIELD("ConstMethod", "_constMethod_size", const_method.size, ALL),
	FIELD("ConstMethod", "_flags", const_method.flags, TO_17),
	FIELD("ConstMethod", "_flags._flags", const_method.flags, FROM_21),
	FIELD("ConstMethod", "_code_size", const_method.code_size, ALL),
	FIELD("ConstMethod", "_name_index", const_method.name_index, ALL),
	FIELD("ConstMethod", NULL, const_method.header_size, ALL),
	FIELD("ConstantPool", "_pool_holder", pool.holder, ALL),
	FIELD("ConstantPool", "_source_file_name_index", pool.source_index, FROM_17),
	FIELD("ConstantPool", NULL, pool.header_size, ALL),
	FIELD("InstanceKlass", "_source_file_name_index", klass.source_index, JDK_11),
	FIELD("Klass", "_name", klass.name, ALL),
	FIELD("Symbol", "_length", symbol.length, ALL),
	FIELD("Symbol", "_body", symbol.body, ALL),
	FIELD("Symbol", "_identity_hash", symbol.hash, JDK_11),
	FIELD("Symbol", "_hash_and_refcount", symbol.hash, FROM_17),
};

struct vm_tables {
	uint64_t values[COUNT_OF(wanted)];
	bool found[COUNT_OF(wanted)];
};

/* The name's place in a table of strings; or 0. */
static uint64_t find_name(struct file_window *names, const char *name)
{
	const size_t size = strlen(name) + 1;

	for (uint64_t at = 0; at < MIN(names->size, NAMES_LIMIT); at += WINDOW_LIMIT - size) {
		const struct cursor part = window_at(names, at, WINDOW_LIMIT);
		const uint8_t *found = part.left ? memmem(part.at, part.left, name, size) : NULL;

		if (found)
			return at + (found - part.at);
	}
	return 0;
}

/* The JDK's builds keep their symbol tables, for the sake of crash reports. */
static uint64_t find_stub_list(const struct elf_layout *layout)
{
	const struct elf_section *table = layout_section_by_type(layout, SHT_SYMTAB);
	autowindow struct file_window symbols = layout_window(layout, table);
	autowindow struct file_window names =
		layout_window(layout, table ? layout_linked(layout, table) : NULL);
	const uint64_t name = find_name(&names, "_ZN12StubCodeDesc5_listE");
	GElf_Sym symbol;

	for (uint64_t i = 0;
	     name && i < SYMBOL_LIMIT && layout_symbol(layout, &symbols, i, &symbol); i++)
		if (symbol.st_name == name)
			return symbol.st_value;
	return 0;
}

bool libjvm_read(struct libjvm *libjvm, const struct elf_layout *layout, struct error *error)
{
	autoexports struct exports exports = exports_open(layout);
	GElf_Sym symbol;

	libjvm->abi = abi_of_elf(&layout->header);
	for (size_t table = 0; table < VM_TABLE_COUNT; table++) {
		for (size_t i = 0; i < EXPORT_COUNT && export_names[table][i]; i++) {
			if (!exports_find(&exports, export_names[table][i], &symbol))
				return error_set(error, "this JVM is not HotSpot");
			libjvm->exports[table][i] = symbol.st_value;
		}
	}
	libjvm->stub_list = find_stub_list(layout);
	return true;
}

static void read_entry(struct jvm_memory *memory, const uint64_t exports[EXPORT_COUNT],
		       enum vm_table table, uint64_t entry, struct vm_tables *tables)
{
	char type[NAME_LIMIT], field[NAME_LIMIT] = "";

	memory_text(memory, memory_u64(memory, entry + exports[EXPORT_TYPE_NAME]), type,
		    sizeof(type));
	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		const struct wanted *row = &wanted[i];

		if (*row->type != *type || !row->field != (table == VM_TYPES) ||
		    !text_equal(row->type, type))
			continue;
		if (row->field && !*field)
			memory_text(memory, memory_u64(memory, entry + exports[EXPORT_FIELD_NAME]),
				    field, sizeof(field));
		if (row->field && !text_equal(row->field, field))
			continue;
		tables->values[i] = memory_u64(
			memory, entry + exports[row->is_static ? EXPORT_ADDRESS : EXPORT_VALUE]);
		tables->found[i] = row->is_static || tables->values[i] < OFFSET_LIMIT;
	}
}

/* An entry with no type ends it. False if it is empty. */
static bool read_table(struct jvm_memory *memory, enum vm_table table, struct vm_tables *tables)
{
	const struct runtime_process *process = memory->process;
	const uint64_t *addresses =
		CONTAINER_OF(process->file, struct libjvm, base)->exports[table];
	uint64_t exports[EXPORT_COUNT] = {};
	size_t missed = 0;

	for (size_t i = 0; i < EXPORT_COUNT && addresses[i]; i++)
		exports[i] = memory_u64(memory, addresses[i] + process->bias);
	if (!exports[EXPORT_STRIDE] || exports[EXPORT_STRIDE] > STRIDE_LIMIT)
		return false;
	for (size_t i = 0; i < ENTRY_LIMIT && missed < READ_AHEAD; i++) {
		const uint64_t entry = exports[EXPORT_START] + i * exports[EXPORT_STRIDE];
		const uint64_t misses = memory->misses;

		if (memory_u64(memory, entry + exports[EXPORT_TYPE_NAME]))
			read_entry(memory, exports, table, entry, tables);
		else if (memory->misses == misses)
			return i > 0;
		else
			missed++;
	}
	return true;
}

/* JDK 8 calls its HotSpot version 25, but lacks many of the fields. */
static bool assign(struct vm_structs *structs, const struct vm_tables *tables, uint32_t version)
{
	if (version >= 31 || !(ALL & 1U << version))
		return false;
	*structs = (struct vm_structs){ .version = version };
	for (size_t i = 1; i < COUNT_OF(wanted); i++) {
		if (!(wanted[i].versions & 1U << version))
			continue;
		if (!tables->found[i])
			return false;
		memcpy((char *)structs + wanted[i].member, &tables->values[i], sizeof(uint64_t));
	}
	if (version > 11) /* the hash is the upper half */
		structs->symbol.hash += sizeof(uint16_t);
	return true;
}

bool vm_structs_read(struct vm_structs *structs, struct runtime_process *process,
		     struct error *error)
{
	CLEANUP(memory_deinit) struct jvm_memory memory = { .process = process };
	struct vm_tables tables;
	uint32_t version;
	bool filled;

	memory_advance(&memory, 0);
	do {
		tables = (struct vm_tables){};
		filled = read_table(&memory, VM_STRUCTS, &tables);
		filled &= read_table(&memory, VM_TYPES, &tables);
		version = memory_u32(&memory, tables.values[0]);
	} while (memory_fetch(&memory));
	if (!filled || memory.unreadable)
		return false;
	return assign(structs, &tables, version) ||
	       error_set(error, "its JVM is not the HotSpot of JDK 11, 17, 21 or 25");
}
