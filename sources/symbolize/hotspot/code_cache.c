#include "sources/symbolize/hotspot/code_cache.h"

#include "core/base/text.h"

enum {
	HOP_LIMIT = 1024,
	SEGMENT_BITS_LIMIT = 16,
	PART_SIZE_LIMIT = 4 << 20,
	CACHE_HARD_LIMIT = 64 << 20,
	FRAME_WORDS_LIMIT = 1 << 17,
	CODELET_LIMIT = 1024,
	DESCRIPTION_LIMIT = 32,
	STUB_LIMIT = 2048,
};

/* HotSpot's StubCodeDesc, which its tables do not describe. */
struct stub_desc {
	uint64_t next, group, name, start, end;
};

struct heap_span {
	uint64_t start, end;
};

/* What a blob's header points to. */
struct blob_parts {
	uint64_t end;
	struct heap_span code, pc_descs, scopes, metadata;
};

bool code_cache_contains(struct jvm *jvm, uint64_t address)
{
	struct jvm_memory *memory = &jvm->memory;

	if (address >= jvm->code_start && address < jvm->code_end)
		return true;
	/* The JVM may not have had all its heaps when it was last asked. */
	do {
		const uint64_t misses = memory->misses;
		const uint64_t start = memory_u64(memory, jvm->structs.low_bound);
		const uint64_t end = memory_u64(memory, jvm->structs.high_bound);

		if (memory->misses == misses) {
			jvm->code_start = start;
			jvm->code_end = end;
		}
	} while (memory_fetch(memory));
	return address >= jvm->code_start && address < jvm->code_end;
}

/* Each segment of a heap has a byte in the map, which says how far to go back to find its block. */
static uint64_t locate_in_heap(struct jvm *jvm, uint64_t heap, uint64_t address)
{
	const struct vm_structs *structs = &jvm->structs;
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t low = memory_u64(memory, heap + structs->heap.memory + structs->space.low);
	const uint64_t high = memory_u64(memory, heap + structs->heap.memory + structs->space.high);
	const uint64_t map =
		memory_u64(memory, heap + structs->heap.segment_map + structs->space.low);
	const uint32_t bits = memory_u32(memory, heap + structs->heap.log2_segment_size);

	if (address < low || address >= high || bits > SEGMENT_BITS_LIMIT)
		return 0;

	uint64_t segment = (address - low) >> bits;
	uint8_t hop;

	for (int i = 0; i < HOP_LIMIT && memory_read(memory, map + segment, &hop, 1); i++) {
		if (hop == FREE_SEGMENT || hop > segment)
			break;
		if (!hop)
			return low + (segment << bits) + structs->heap.block_size;
		segment -= hop;
	}
	return 0;
}

static uint64_t locate(struct jvm *jvm, uint64_t address)
{
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t array = memory_u64(memory, jvm->structs.heaps);
	const uint64_t heaps = memory_u64(memory, array + jvm->structs.array.data);
	const uint32_t count = memory_u32(memory, array + jvm->structs.array.length);
	uint64_t blob = 0;

	for (uint32_t i = 0; i < MIN(count, CODE_HEAP_LIMIT) && !blob; i++)
		blob = locate_in_heap(jvm, memory_u64(memory, heaps + i * sizeof(uint64_t)),
				      address);
	return blob;
}

/* 0 for a block that is free. No two compilations have the same id. */
static uint64_t read_identity(struct jvm *jvm, uint64_t address, enum blob_kind kind)
{
	const struct vm_structs *structs = &jvm->structs;
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t name = memory_u64(memory, address + structs->blob.name);
	const uint64_t size = memory_u32(memory, address + structs->blob.size);
	const uint32_t id = kind == BLOB_NMETHOD
				    ? memory_u32(memory, address + structs->nmethod.compile_id)
				    : 0;

	return memory_u8(memory, address - structs->heap.block_size + structs->heap.block_used)
		       ? hash_mix(name, size << 32 | id) | 1
		       : 0;
}

static enum blob_kind kind_of(const char *name)
{
	if (text_equal(name, "nmethod") || text_equal(name, "native nmethod"))
		return BLOB_NMETHOD;
	if (text_equal(name, "Interpreter"))
		return BLOB_INTERPRETER;
	if (text_ends_with(name, " adapters"))
		return BLOB_ADAPTERS;
	if (text_equal(name, "vtable chunks") || text_equal(name, "InlineCacheBuffer"))
		return BLOB_DISPATCH_STUBS;
	return BLOB_STUB;
}

static uint64_t read_offset(struct jvm *jvm, uint64_t blob, uint64_t field)
{
	return blob + memory_u32(&jvm->memory, blob + field);
}

/* Of a field that was a pointer and has become an offset. */
static uint64_t read_pointer(struct jvm *jvm, uint64_t blob, uint64_t field)
{
	return jvm->structs.nmethod.immutable_data ? read_offset(jvm, blob, field)
						   : memory_u64(&jvm->memory, blob + field);
}

static void read_nmethod(struct jvm *jvm, struct code_blob *blob, struct blob_parts *parts)
{
	const struct vm_structs *structs = &jvm->structs;
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t at = blob->address;

	blob->method = memory_u64(memory, at + structs->nmethod.method);
	blob->compile_id = memory_u32(memory, at + structs->nmethod.compile_id);
	blob->stubs = read_offset(jvm, at, structs->nmethod.stubs) - parts->code.start;
	blob->orig_pc = (int32_t)memory_u32(memory, at + structs->nmethod.orig_pc);
	blob->deopt_handlers[0] = read_pointer(jvm, at, structs->nmethod.deopt_handler);
	blob->deopt_handlers[1] = read_pointer(jvm, at, structs->nmethod.deopt_mh_handler);
	if (!structs->nmethod.immutable_data) {
		const uint64_t scopes = memory_u64(memory, at + structs->nmethod.scopes);
		const uint64_t pc_descs = read_offset(jvm, at, structs->nmethod.pc_descs);

		parts->metadata =
			(struct heap_span){ read_offset(jvm, at, structs->nmethod.metadata),
					    scopes };
		parts->scopes = (struct heap_span){ scopes, pc_descs };
		parts->pc_descs =
			(struct heap_span){ pc_descs,
					    read_offset(jvm, at, structs->nmethod.dependencies) };
		return;
	}
	/* They have moved out of the code cache. */
	const uint64_t fixed = memory_u64(memory, at + structs->nmethod.immutable_data);
	const uint64_t changing = memory_u64(memory, at + structs->blob.mutable_data);
	const uint64_t scopes = fixed + memory_u32(memory, at + structs->nmethod.scopes);

	parts->pc_descs =
		(struct heap_span){ fixed + memory_u32(memory, at + structs->nmethod.pc_descs),
				    scopes };
	parts->scopes = (struct heap_span){
		scopes, fixed + memory_u32(memory, at + structs->nmethod.immutable_data_size)
	};
	parts->metadata = (struct heap_span){
		changing + memory_u32(memory, at + structs->blob.relocation_size),
		changing + memory_u32(memory, at + structs->blob.mutable_data_size),
	};
}

/* Fills in all that is not allocated. */
static void read_header(struct jvm *jvm, uint64_t at, struct code_blob *blob,
			struct blob_parts *parts)
{
	const struct vm_structs *structs = &jvm->structs;
	struct jvm_memory *memory = &jvm->memory;
	const uint32_t words = memory_u32(memory, at + structs->blob.frame_size);

	*blob = (struct code_blob){ .address = at };
	*parts = (struct blob_parts){
		.end = read_offset(jvm, at, structs->blob.size),
		.code = { read_pointer(jvm, at, structs->blob.code_begin),
			  read_offset(jvm, at, structs->blob.code_end) },
	};
	memory_text(memory, memory_u64(memory, at + structs->blob.name), blob->name,
		    sizeof(blob->name));
	blob->kind = kind_of(blob->name);
	blob->frame_size = words < FRAME_WORDS_LIMIT ? (int32_t)(words * sizeof(uint64_t)) : 0;
	/* Until its name has come, this asks for all that an nmethod would need. */
	if (blob->kind == BLOB_NMETHOD || !*blob->name)
		read_nmethod(jvm, blob, parts);
	blob->identity = read_identity(jvm, at, blob->kind);
}

static void read_codelets(struct jvm *jvm, struct code_blob *blob)
{
	const struct vm_structs *structs = &jvm->structs;
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t queue = memory_u64(memory, structs->interpreter);
	uint64_t start = memory_u64(memory, queue + structs->queue.buffer) - blob->code_start;
	const uint64_t end = start + memory_u32(memory, queue + structs->queue.end);

	blob->codelets.count = 0;
	while (start < end && end <= blob->code_size && blob->codelets.count < CODELET_LIMIT) {
		struct cursor sizes = cursor_over(blob->code + start, end - start), names = sizes;
		char description[DESCRIPTION_LIMIT];

		cursor_bytes(&sizes, structs->codelet.size);
		cursor_bytes(&names, structs->codelet.description);

		const uint32_t size = cursor_u32(&sizes);

		if (size <= structs->codelet.header_size || size > end - start)
			return;
		memory_text(memory, cursor_u64(&names), description, sizeof(description));
		array_push(&blob->codelets,
			   (struct codelet){ start + structs->codelet.header_size, start + size,
					     strstr(description, "method entry point") });
		start += size;
	}
}

static void destroy(struct code_blob *blob)
{
	free(blob->code);
	debug_info_deinit(&blob->info);
	array_free(&blob->codelets);
	array_free(&blob->sites);
	free(blob);
}

/* Copies its code and debug information. */
static bool read_parts(struct jvm *jvm, struct code_blob *blob, const struct blob_parts *parts)
{
	const struct heap_span spans[] = { parts->code, parts->pc_descs, parts->scopes,
					   parts->metadata };
	struct remote_range ranges[COUNT_OF(spans)];

	for (size_t i = 0; i < COUNT_OF(spans); i++)
		if (spans[i].end - spans[i].start > PART_SIZE_LIMIT)
			return false;
	for (size_t i = 0; i < COUNT_OF(spans); i++) {
		const size_t size = spans[i].end - spans[i].start;

		ranges[i] = (struct remote_range){ spans[i].start, mem_resize(NULL, size + 1, 1),
						   .size = size };
		blob->bytes += size;
	}
	blob->code_start = parts->code.start;
	blob->code = ranges[0].to;
	blob->code_size = ranges[0].size;
	blob->info = (struct nmethod_info){
		.pc_descs = ranges[1].to,
		.pc_desc_count = ranges[1].size / sizeof(struct pc_desc),
		.scopes = ranges[2].to,
		.scopes_size = ranges[2].size,
		.metadata = ranges[3].to,
		.metadata_count = ranges[3].size / sizeof(uint64_t),
	};
	if (!memory_read_once(&jvm->memory, ranges, COUNT_OF(ranges)))
		return false;
	if (blob->kind != BLOB_INTERPRETER)
		return true;
	do
		read_codelets(jvm, blob);
	while (memory_fetch(&jvm->memory));
	return blob->codelets.count && !jvm->memory.unreadable;
}

/* The first whose end lies past the address. */
static size_t search(const struct jvm *jvm, uint64_t address)
{
	size_t low = 0, high = jvm->blobs.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (jvm->blobs.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void forget(struct jvm *jvm, struct code_blob *blob)
{
	array_each(key, &blob->sites) {
		free(idmap_pointer(&jvm->sites, *key));
		idmap_remove(&jvm->sites, *key);
	}
	jvm->bytes -= blob->bytes;
	destroy(blob);
}

static enum verdict judge(struct jvm *jvm, struct code_blob *blob)
{
	enum verdict verdict;
	uint64_t misses;

	if (blob_is_current(jvm, blob))
		return VERDICT_VALID;
	if (lifetime_is_known(&blob->life, jvm->time))
		return VERDICT_UNKNOWN;
	do {
		misses = jvm->memory.misses;
		verdict = lifetime_judge(&blob->life, &jvm->memory, jvm->time, misses,
					 read_identity(jvm, blob->address, blob->kind) ==
						 blob->identity);
	} while (jvm->memory.misses != misses && memory_fetch(&jvm->memory));
	return verdict;
}

/* Forgets the blobs that were there before. False if the sample may have been in one of them. */
static bool make_room(struct jvm *jvm, struct heap_span span)
{
	const size_t index = search(jvm, span.start);

	while (index < jvm->blobs.count && jvm->blobs.items[index].start < span.end) {
		if (judge(jvm, jvm->blobs.items[index].blob) != VERDICT_REPLACED)
			return false;
		forget(jvm, jvm->blobs.items[index].blob);
		array_remove(&jvm->blobs, index, 1);
	}
	return true;
}

static struct code_blob *load(struct jvm *jvm, uint64_t address)
{
	struct jvm_memory *memory = &jvm->memory;
	struct code_blob header;
	struct blob_parts parts;
	uint64_t misses;

	do {
		misses = memory->misses;
		read_header(jvm, locate(jvm, address), &header, &parts);
	} while (memory_fetch(memory));
	if (memory->misses != misses || !header.identity || !*header.name ||
	    parts.code.start < header.address || address < parts.code.start ||
	    address >= parts.code.end || parts.code.end > parts.end ||
	    jvm->bytes > CACHE_HARD_LIMIT ||
	    !make_room(jvm, (struct heap_span){ header.address, parts.end }))
		return NULL;

	struct code_blob *blob = mem_copy(&header, sizeof(header));

	blob->loaded = memory->round_time;
	blob->life = lifetime_begin(memory);
	if (blob->kind == BLOB_INTERPRETER) /* it is never freed */
		blob->life.seen = UINT64_MAX;
	blob->bytes = sizeof(*blob);
	if (!read_parts(jvm, blob, &parts)) {
		destroy(blob);
		return NULL;
	}

	const size_t index = search(jvm, blob->address);

	array_extend(&jvm->blobs, 1);
	memmove(&jvm->blobs.items[index + 1], &jvm->blobs.items[index],
		(jvm->blobs.count - 1 - index) * sizeof(*jvm->blobs.items));
	jvm->blobs.items[index] = (struct blob_extent){ blob->address, parts.end, blob };
	jvm->bytes += blob->bytes;
	return blob;
}

struct code_blob *blob_find(struct jvm *jvm, uint64_t address)
{
	const size_t index = search(jvm, address);
	struct code_blob *blob =
		index < jvm->blobs.count && jvm->blobs.items[index].start <= address
			? jvm->blobs.items[index].blob
			: NULL;
	const enum verdict verdict = blob ? judge(jvm, blob) : VERDICT_REPLACED;

	if (verdict == VERDICT_UNKNOWN)
		return NULL;
	if (verdict == VERDICT_REPLACED) {
		if (blob) {
			forget(jvm, blob);
			array_remove(&jvm->blobs, index, 1);
		}
		blob = load(jvm, address);
	}
	if (!blob || address - blob->code_start >= blob->code_size)
		return NULL;
	/* BPF has seen which blob the leaf was in. */
	if (jvm->leaf.blob && address == jvm->leaf.pc &&
	    (jvm->leaf.blob != blob->address ||
	     (blob->kind == BLOB_NMETHOD && jvm->leaf.compile_id != blob->compile_id)))
		return NULL;
	blob->life.used = MAX(blob->life.used, jvm->time);
	return blob;
}

bool blob_holds_methods(struct jvm *jvm, const struct code_blob *blob)
{
	const uint64_t misses = jvm->memory.misses;
	/* Until JDK 20 an unloaded nmethod stays for a while, with no method. */
	const uint64_t method =
		memory_u64(&jvm->memory, blob->address + jvm->structs.nmethod.method);
	const bool holds =
		read_identity(jvm, blob->address, blob->kind) == blob->identity && method;

	/* While the JVM cannot be read, only methods that were read before can be named. */
	return jvm->memory.misses == misses ? holds : jvm->memory.unreadable;
}

void blobs_sweep(struct jvm *jvm, uint64_t since)
{
	size_t kept = 0;

	array_each(extent, &jvm->blobs) {
		if (extent->blob->life.used < since)
			forget(jvm, extent->blob);
		else
			jvm->blobs.items[kept++] = *extent;
	}
	jvm->blobs.count = kept;
}

/* New stubs go to the front of the list, and none is ever removed. */
static void read_stub_list(struct jvm *jvm)
{
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t list = libjvm_of(jvm)->stub_list, misses = memory->misses;
	const uint64_t newest = list ? memory_u64(memory, list + jvm->process.bias) : 0;
	const size_t known = jvm->stubs.count;
	struct stub_desc desc = { .next = newest };

	if (memory->misses != misses)
		return;
	while (desc.next && desc.next != jvm->newest_stub && jvm->stubs.count < STUB_LIMIT) {
		const uint64_t address = desc.next;

		if (!memory_read(memory, address, &desc, sizeof(desc)) &&
		    !(memory_fetch(memory) && memory_read(memory, address, &desc, sizeof(desc)))) {
			jvm->stubs.count = known;
			return;
		}
		array_push(&jvm->stubs, (struct stub_name){ desc.start, desc.end, desc.name });
	}
	jvm->newest_stub = newest;
}

void blob_stub_name(struct jvm *jvm, const struct code_blob *blob, uint64_t address, char *name,
		    size_t size)
{
	*name = '\0';
	read_stub_list(jvm);
	array_each(stub, &jvm->stubs)
		if (!*name && stub->start >= blob->code_start && address >= stub->start &&
		    address < stub->end)
			memory_text(&jvm->memory, stub->name, name, size);
	if (!*name)
		snprintf(name, size, "%s", blob->name);
}
