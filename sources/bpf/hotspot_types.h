/* What hotspot.bpf.h and user space share. */
#pragma once

#include <linux/types.h>

enum {
	CODE_HEAP_LIMIT = 3,
	FREE_SEGMENT = 0xff,
	/* From the frame pointer of an interpreted frame. The bcp points to the current bytecode.
	 */
	SENDER_SP_SLOT = -8,
	METHOD_SLOT = -24,
	X86_BCP_SLOT = -64,
	ARM64_BCP_SLOT = -72,
};

/* All zeros until the JVM's tables have been read. */
struct hotspot_config {
	__u64 code_start, code_end;
	__u64 heaps,
		interpreter; /* the addresses of CodeCache::_heaps and AbstractInterpreter::_code */
	/* Offsets of fields. */
	__u16 array_length, array_data;
	__u16 heap_low, heap_high, heap_map, heap_segment_bits, block_size, compile_id;
	__u16 queue_buffer, queue_end;
	__u16 method_const, const_pool, pool_holder, klass_name, symbol_hash;
	__u16 unused;
};

/* Which code a thread was in. By the time that user space looks, other code may have its place. */
struct hotspot_leaf {
	__u64 pc, blob;
	__u64 method;	  /* of an interpreted frame; or 0 */
	__u32 compile_id; /* if the blob is an nmethod */
	__u32 class_hash; /* the random number in the Symbol that names the method's class */
};
