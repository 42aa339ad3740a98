/* Where a JVM keeps things, from the tables that it exports for debuggers. */
#pragma once

#include "sources/symbolize/hotspot/memory.h"

enum vm_table {
	VM_STRUCTS,
	VM_TYPES,
	VM_TABLE_COUNT
};

/* The variables that describe one table. */
enum vm_export {
	EXPORT_START,
	EXPORT_STRIDE,
	EXPORT_TYPE_NAME,
	EXPORT_VALUE, /* a field's offset, or a type's size */
	EXPORT_FIELD_NAME,
	EXPORT_ADDRESS,
	EXPORT_COUNT
};

/* What a libjvm says before it runs. The addresses are those in the file. */
struct libjvm {
	struct runtime_file base;
	enum user_abi abi;
	uint64_t exports[VM_TABLE_COUNT][EXPORT_COUNT];
	uint64_t stub_list; /* StubCodeDesc::_list; 0 if the file is stripped */
};

/* Offsets of fields, sizes of types, and addresses of static fields. 0 where a version has none. */
struct vm_structs {
	uint64_t version;
	uint64_t heaps, low_bound, high_bound, interpreter, perf_data;
	uint64_t java_heap, collections;
	struct {
		uint64_t length, data;
	} array;
	struct {
		uint64_t memory, segment_map, log2_segment_size, block_used, block_size;
	} heap;
	struct {
		uint64_t low, high;
	} space;
	struct {
		uint64_t name, size, frame_size, code_begin, code_end;
		uint64_t mutable_data, mutable_data_size, relocation_size;
	} blob;
	struct {
		uint64_t method, compile_id, stubs, orig_pc, deopt_handler, deopt_mh_handler;
		uint64_t metadata, scopes, pc_descs, dependencies;
		uint64_t immutable_data, immutable_data_size;
	} nmethod;
	struct {
		uint64_t buffer, end;
	} queue;
	struct {
		uint64_t size, description, header_size;
	} codelet;
	uint64_t method_const;
	struct {
		uint64_t pool, size, flags, code_size, name_index, header_size;
	} const_method;
	struct {
		uint64_t holder, source_index, header_size;
	} pool;
	struct {
		uint64_t name, source_index;
	} klass;
	struct {
		uint64_t length, body, hash;
	} symbol;
};

bool libjvm_read(struct libjvm *libjvm, const struct elf_layout *layout, struct error *error);
/*
 * Constructors fill in the tables as the library is loaded, so the file does not have them. Nor can
 * one process speak for another, which may be another user's. The error is left empty if the
 * process cannot be read, or has not got that far.
 */
bool vm_structs_read(struct vm_structs *structs, struct runtime_process *process,
		     struct error *error);
