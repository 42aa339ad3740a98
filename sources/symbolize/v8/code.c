#include "sources/symbolize/v8/code.h"

#include "core/base/clock.h"
#include "sources/symbolize/v8/deopt.h"

enum {
	CODE_ALIGNMENT = 32,	/* or a multiple */
	CHUNK_SIZE = 256 << 10, /* V8's pages. Code lies within one, or begins in the first. */
	SEARCH_STEP = 16 << 10,
	CODE_LIMIT = 4 << 20,
	GAP_LIMIT = 4096,
	INLINING_LIMIT = 1024,
	KIND_MASK = 15,
	REGEXP_KIND = 3,
	STREAM_OF_CODE = 32,
	LARGEST_ADDRESS_BITS = 57,
};

/* V8's InliningPosition. */
struct inlining_entry {
	uint64_t position;
	int32_t literal; /* negative for the compiled function itself */
};

static size_t code_bytes(const struct v8_code *code)
{
	return sizeof(*code) + code->size + array_bytes(&code->spans) +
	       array_bytes(&code->inlinings);
}

static void free_code(struct v8_code *code)
{
	free(code->bytes);
	array_free(&code->spans);
	array_free(&code->inlinings);
	free(code);
}

static bool is_header(struct v8_heap *heap, uint64_t address)
{
	const uint8_t *page = v8_heap_page(heap, address);
	uint64_t words[2] = {};

	if (page)
		memcpy(words, page + address % V8_HEAP_PAGE, sizeof(words));
	return v8_is_object(words[0]) && v8_is_object(words[1]) && words[0] > V8_HEAP_PAGE &&
	       words[1] > V8_HEAP_PAGE && !((words[0] | words[1]) >> LARGEST_ADDRESS_BITS) &&
	       v8_map_type(heap, words[0]) == heap->layout->header_type;
}

/* The tagged address of the last header before the instruction; or 0. */
static uint64_t find_header(struct v8_heap *heap, uint64_t address)
{
	const uint64_t size = heap->layout->header_size, chunk = address & -(uint64_t)CHUNK_SIZE;
	uint64_t fetched = address;

	for (uint64_t start = address & -(uint64_t)CODE_ALIGNMENT; start >= chunk + size;
	     start -= CODE_ALIGNMENT) {
		if (start - size < fetched) {
			/* The next page too, which mostly has the rest of the code. */
			fetched = MAX(chunk, (start - MIN(start, SEARCH_STEP / 2)) &
						     -(uint64_t)V8_HEAP_PAGE);
			v8_heap_want(heap, fetched, SEARCH_STEP);
		}
		if (is_header(heap, start - size))
			return start - size + V8_HEAP_TAG;
	}
	return 0;
}

static struct v8_function_id read_wrapped_id(struct v8_heap *heap, uint64_t shared)
{
	const uint32_t wrapper = heap->layout->shared_wrapper_type;

	return v8_read_function_id(heap, wrapper && v8_type(heap, shared) == wrapper
						 ? v8_word(heap, shared, V8_FIRST_FIELD)
						 : shared);
}

static struct inlining_entry inlining_at(const v8_bytes *table, size_t index)
{
	struct inlining_entry entry;

	memcpy(&entry, table->items + index * sizeof(entry), sizeof(entry));
	return entry;
}

static void read_positions(struct v8_code *code, struct v8_heap *heap, uint64_t object,
			   bool is_maglev)
{
	const struct v8_layout *layout = heap->layout;
	const uint64_t header = code->start - layout->header_size + V8_HEAP_TAG;
	const uint64_t holder = layout->relocations == V8_FIRST_FIELD ? object : header;
	const uint64_t relocations =
		v8_want_object(heap, v8_word(heap, holder, layout->relocations));
	v8_bytes bytes = {};
	v8_spans exits = {};

	v8_read_spans(heap, object, layout->code_positions, &code->spans);
	v8_read_bytes(heap, relocations, V8_ARRAY_ITEMS, &bytes);
	v8_exits_decode(&exits, cursor_over(bytes.items, bytes.count), layout);

	/* The safepoints come first in the metadata, which follows the instructions. */
	const uint32_t size = v8_u32(heap, object, layout->code_size + sizeof(size));

	if (is_maglev && !code->spans.count && v8_heap_require(heap, size <= CODE_LIMIT)) {
		array_reserve(&bytes, size + 1);
		v8_heap_copy(heap, code->start + code->size, bytes.items, size);
		v8_spans_of_maglev(&code->spans, v8_code_instructions(code),
				   cursor_over(bytes.items, size), &exits, layout);
	}
	while (exits.count && code->spans.count &&
	       code->spans.items[code->spans.count - 1].offset >= exits.items->offset)
		code->spans.count--;
	array_each(exit, &exits)
		v8_spans_add(&code->spans, exit->offset, exit->position);
	array_free(&exits);
	array_free(&bytes);
}

static void read_optimised(struct v8_code *code, struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = heap->layout;
	const uint64_t data = v8_word(heap, object, layout->code_data);
	v8_bytes table = {};
	const uint64_t shared = v8_want_object(heap, v8_item(heap, data, layout->shared_index));
	const uint64_t literals = v8_want_object(heap, v8_item(heap, data, layout->literals_index));

	read_positions(code, heap, object,
		       (v8_u32(heap, object, layout->code_flags) & KIND_MASK) ==
			       layout->baseline_kind + 1);
	v8_read_bytes(heap, v8_item(heap, data, layout->inlinings_index), V8_ARRAY_ITEMS, &table);

	const size_t count = table.count / sizeof(struct inlining_entry);

	for (size_t i = 0; i < MIN(count, INLINING_LIMIT); i++)
		if (inlining_at(&table, i).literal >= 0)
			v8_want_object(heap,
				       v8_item(heap, literals, inlining_at(&table, i).literal));
	code->function = read_wrapped_id(heap, shared);

	for (size_t i = 0; i < count && v8_heap_require(heap, count <= INLINING_LIMIT); i++) {
		const struct inlining_entry entry = inlining_at(&table, i);
		const struct v8_position call = v8_position_decode(entry.position);

		/* A caller comes before what it calls, so no chain of them is a loop. */
		v8_heap_require(heap, call.inlining <= i);
		array_push(&code->inlinings,
			   (struct v8_inlining){
				   entry.literal < 0
					   ? code->function
					   : v8_read_function_id(
						     heap, v8_item(heap, literals, entry.literal)),
				   call });
	}
	array_free(&table);
}

/* It points only to its bytecode, so a frame has to say whose that is. */
static void read_baseline(struct v8_code *code, struct v8_heap *heap, uint64_t object,
			  const struct v8_bytecode_sizes *sizes,
			  const struct v8_function_id *function)
{
	const struct v8_layout *layout = heap->layout;

	if (!function->script_id)
		return;

	const uint64_t array = v8_read_bytecode(heap, function);
	v8_bytes table = {}, bytecode = {};
	v8_spans spans = {};

	v8_heap_require(heap, v8_word(heap, function->shared, layout->shared_data) == object);
	code->function = *function;
	v8_read_spans(heap, array, layout->bytecode_positions, &spans);
	if (spans.count) {
		v8_read_bytes(heap, array, layout->bytecode_start, &bytecode);
		v8_read_bytes(heap, v8_word(heap, object, layout->code_positions), V8_ARRAY_ITEMS,
			      &table);
	}
	v8_spans_of_baseline(&code->spans, cursor_over(table.items, table.count),
			     cursor_over(bytecode.items, bytecode.count), &spans, sizes);
	array_free(&table);
	array_free(&bytecode);
	array_free(&spans);
}

static enum v8_code_kind kind_of(const struct v8_layout *layout, uint32_t flags)
{
	const uint32_t kind = flags & KIND_MASK;

	if (kind >= layout->baseline_kind)
		return kind == layout->baseline_kind ? V8_CODE_BASELINE : V8_CODE_OPTIMISED;
	return kind == REGEXP_KIND ? V8_CODE_REGEXP : V8_CODE_STUB;
}

static struct v8_heap_read read_identity(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return (struct v8_heap_read){ object - V8_HEAP_TAG + offset, v8_word(heap, object, offset),
				      sizeof(uint64_t) };
}

static struct v8_code *read_code(struct v8_heap *heap, uint64_t header,
				 const struct v8_bytecode_sizes *sizes,
				 const struct v8_sighting *sighting)
{
	const struct v8_layout *layout = heap->layout;
	const bool is_one = v8_code_is_header(layout);
	const uint64_t object = is_one ? header : v8_word(heap, header, V8_FIRST_FIELD);
	struct v8_code *code = NEW(struct v8_code);

	v8_heap_require(heap, v8_type(heap, object) == layout->code_type &&
				      (is_one || v8_word(heap, object, STREAM_OF_CODE) == header));
	*code = (struct v8_code){
		header - V8_HEAP_TAG + layout->header_size,
		v8_u32(heap, object, layout->code_size),
		kind_of(layout, v8_u32(heap, object, layout->code_flags)),
		.identity = { read_identity(heap, header, 0),
			      read_identity(heap, header, V8_FIRST_FIELD),
			      read_identity(heap, object, layout->code_data),
			      read_identity(heap, object, layout->code_positions) },
	};
	if (!v8_heap_require(heap, code->size <= CODE_LIMIT &&
					   sighting->address - code->start < code->size))
		code->size = 0;
	code->bytes = mem_resize(NULL, code->size + V8_SITE_BYTES, 1);
	v8_heap_copy(heap, code->start - V8_SITE_BYTES / 2, code->bytes,
		     code->size + V8_SITE_BYTES);
	v8_want_object(heap, v8_word(heap, object, layout->code_data));
	v8_want_object(heap, v8_word(heap, object, layout->code_positions));
	if (code->kind == V8_CODE_OPTIMISED)
		read_optimised(code, heap, object);
	else if (code->kind == V8_CODE_BASELINE)
		read_baseline(code, heap, object, sizes, &sighting->function);
	array_trim(&code->spans);
	code->last_seen = clock_now();
	if (!v8_heap_confirm(heap)) {
		free_code(code);
		return NULL;
	}
	code->first_seen = code->read_at = code->last_seen;
	return code;
}

/* The index of the first code that ends after the address. */
static size_t first_after(const struct v8_codes *codes, uint64_t address)
{
	return array_bisect(code, &codes->by_address, (*code)->start + (*code)->size <= address);
}

static struct v8_code *code_at(const struct v8_codes *codes, uint64_t start, uint64_t end)
{
	const size_t index = first_after(codes, start);

	return index < codes->by_address.count && codes->by_address.items[index]->start < end
		       ? codes->by_address.items[index]
		       : NULL;
}

void v8_code_forget(struct v8_codes *codes, struct v8_heap *heap, const struct v8_code *code)
{
	const size_t index = first_after(codes, code->start);

	heap->cached_bytes -= code_bytes(code);
	free_code(codes->by_address.items[index]);
	array_remove(&codes->by_address, index, 1);
}

static void add_code(struct v8_codes *codes, struct v8_heap *heap, struct v8_code *code)
{
	for (const struct v8_code *old;
	     (old = code_at(codes, code->start, code->start + code->size));)
		v8_code_forget(codes, heap, old);

	const size_t index = first_after(codes, code->start);
	const size_t following = codes->by_address.count - index;
	struct v8_code **place = array_extend(&codes->by_address, 1) - following;

	memmove(place + 1, place, following * sizeof(struct v8_code *));
	*place = code;
	heap->cached_bytes += code_bytes(code);
}

/* Reads what is at the address now. WebAssembly has no headers, and is not searched over and over.
 */
static struct v8_code *load_code(struct v8_codes *codes, struct v8_heap *heap,
				 const struct v8_bytecode_sizes *sizes,
				 const struct v8_sighting *sighting)
{
	const uint64_t range = sighting->address / SEARCH_STEP;
	const struct idmap_entry *gap = idmap_find(&codes->gaps, range);

	if (gap && sighting->time < gap->number)
		return NULL;

	const uint64_t header = find_header(heap, sighting->address);
	struct v8_code *code = header ? read_code(heap, header, sizes, sighting) : NULL;

	if (code)
		add_code(codes, heap, code);
	if (header)
		return code;
	if (codes->gaps.entries.count == GAP_LIMIT)
		idmap_deinit(&codes->gaps);
	/* Only a frame without a function may stay there for long. */
	idmap_put(&codes->gaps, range)->number =
		clock_now() + (sighting->function.script_id || !gap ? 0 : SECOND);
	return NULL;
}

bool v8_site_differs(const struct v8_sighting *sighting, const uint8_t *place)
{
	__u64 words[2];

	memcpy(words, place - V8_SITE_BYTES / 2, sizeof(words));
	return sighting->code_hash && sighting->code_hash != v8_code_hash(words);
}

static bool has_other_bytes(const struct v8_code *code, const struct v8_sighting *sighting)
{
	return v8_site_differs(sighting,
			       v8_code_instructions(code).at + (sighting->pc - code->start));
}

struct v8_code *v8_code_find(struct v8_codes *codes, struct v8_heap *heap,
			     const struct v8_bytecode_sizes *sizes,
			     const struct v8_sighting *sighting)
{
	struct v8_code *code = code_at(codes, sighting->address, sighting->address + 1);

	if (!code || (has_other_bytes(code, sighting) && code->last_seen < sighting->time))
		code = load_code(codes, heap, sizes, sighting);
	return code && !has_other_bytes(code, sighting) ? code : NULL;
}

static bool is_still_there(struct v8_code *code, struct v8_heap *heap)
{
	const uint64_t now = clock_now();

	for (size_t i = 0; i < COUNT_OF(code->identity); i++)
		v8_heap_expect(heap, code->identity[i]);
	if (!v8_heap_confirm(heap))
		return false;
	code->last_seen = now;
	return true;
}

/*
 * The same function with the same bytes at the same address is proof. So is the same function in
 * code that outlasted the sample, and so is code that was there both before and after it. The bytes
 * alone are not: a like function may have been compiled to that address since.
 */
static bool is_proved(struct v8_code *code, struct v8_heap *heap,
		      const struct v8_sighting *sighting)
{
	const bool needs_function = code->kind >= V8_CODE_BASELINE;
	const bool has_function = needs_function && sighting->function.script_id;

	if (has_other_bytes(code, sighting) ||
	    (has_function && !v8_same_function(&code->function, &sighting->function)))
		return false;
	if (sighting->code_hash && has_function) {
		code->first_seen = MIN(code->first_seen, sighting->time);
		code->last_seen = MAX(code->last_seen, sighting->time);
	}
	if (sighting->code_hash && (has_function || !needs_function))
		return true;
	return (code->last_seen >= sighting->time || is_still_there(code, heap)) &&
	       (has_function || code->first_seen <= sighting->time);
}

struct v8_code *v8_code_prove(struct v8_codes *codes, struct v8_heap *heap,
			      const struct v8_bytecode_sizes *sizes,
			      const struct v8_sighting *sighting)
{
	struct v8_code *code = v8_code_find(codes, heap, sizes, sighting);

	if (!code || is_proved(code, heap, sighting))
		return code;
	if (code->last_seen >= sighting->time &&
	    (code->function.script_id || !sighting->function.script_id))
		return NULL;
	code = load_code(codes, heap, sizes, sighting);
	return code && is_proved(code, heap, sighting) ? code : NULL;
}

void v8_codes_deinit(struct v8_codes *codes)
{
	array_each(code, &codes->by_address)
		free_code(*code);
	array_free(&codes->by_address);
	idmap_deinit(&codes->gaps);
}
