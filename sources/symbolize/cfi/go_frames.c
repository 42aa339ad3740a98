#include "sources/symbolize/cfi/go_frames.h"

#include "core/base/text.h"

#define GO_1_18 0xfffffff0U
#define GO_1_20 0xfffffff1U

enum {
	SPAN_LIMIT = 1 << 24,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_STACK_POINTER = 2,
};

enum span_mark {
	SPAN_NOT_GO = -1,
	SPAN_OUTERMOST = -2,
	SPAN_SWITCHES_STACK = -3,
};

struct reading {
	struct go_frames *frames;
	struct window records, names, sizes;
	uint64_t names_at, sizes_at, records_at;
	size_t flags_field;
	uint8_t quantum; /* the unit of steps through the code */
};

/* Spans must rise, which also keeps a damaged table from being read over and over. */
static bool add_span(struct go_frames *frames, uint64_t start, int32_t size)
{
	const size_t count = frames->spans.count;

	if (start > UINT32_MAX || count == SPAN_LIMIT ||
	    (count && start <= frames->spans.items[count - 1].start))
		return false;
	array_push(&frames->spans, (struct go_span){ start, size });
	return true;
}

static uint32_t read_varint(struct cursor *cursor)
{
	uint32_t value = 0;

	for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 32; shift += 7) {
		byte = cursor_u8(cursor);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

/* Pairs of a change in size, zigzag coded, and a length of code. No change ends the list. */
static void read_sizes(struct reading *reading, uint64_t position, uint64_t start, uint64_t end)
{
	for (uint32_t size = -1; start < end;) {
		struct cursor pair = window_at(&reading->sizes, position, 10);
		const size_t left = pair.left;
		const uint32_t change = read_varint(&pair), length = read_varint(&pair);

		size += change & 1 ? ~(change >> 1) : change >> 1;
		if (!change || pair.failed || size > INT32_MAX / 2 ||
		    !add_span(reading->frames, start, size))
			return;
		position += left - pair.left;
		start += (uint64_t)length * reading->quantum;
	}
}

/*
 * These two leave a goroutine for good, so the frame pointer that they find leads to stale frames.
 */
static bool begins_scheduler_stack(struct reading *reading, uint32_t name_offset)
{
	size_t length;
	const char *name = window_text(&reading->names, reading->names_at + name_offset, &length);

	return text_equal(name, "runtime.mcall") || text_equal(name, "runtime.morestack");
}

static void read_function(struct reading *reading, uint32_t place, uint32_t start, uint32_t end)
{
	enum {
		NAME_FIELD = 1,
		SIZES_FIELD = 4
	};
	uint32_t fields[11];
	struct cursor record =
		window_at(&reading->records, reading->records_at + place, sizeof(fields));

	cursor_copy(&record, fields, (reading->flags_field + 1) * sizeof(*fields));

	const uint8_t flags = fields[reading->flags_field] >> 8;

	if (flags & FLAG_TOP_FRAME)
		add_span(reading->frames, start, SPAN_OUTERMOST);
	else if (flags & FLAG_WRITES_STACK_POINTER)
		add_span(reading->frames, start,
			 begins_scheduler_stack(reading, fields[NAME_FIELD]) ? SPAN_OUTERMOST
									     : SPAN_SWITCHES_STACK);
	else if (fields[SIZES_FIELD])
		read_sizes(reading, reading->sizes_at + fields[SIZES_FIELD], start, end);
	else
		add_span(reading->frames, start, SPAN_NOT_GO);
}

static void read_functions(struct reading *reading, struct window *list, uint64_t count)
{
	uint32_t end = 0;

	for (uint64_t i = 0; i < count; i++) {
		struct cursor item = window_at(list, reading->records_at + i * 8, 12);
		const uint32_t start = cursor_u32(&item), place = cursor_u32(&item);
		const uint32_t next = cursor_u32(&item);

		if (item.failed || next < start)
			break;
		end = next;
		read_function(reading, place, start, end);
	}
	if (reading->frames->spans.count)
		array_push(&reading->frames->spans, (struct go_span){ end, SPAN_NOT_GO });
}

size_t go_frames_read(void *context, struct window *table, uint64_t text)
{
	struct cursor header = window_at(table, 0, 8 + 8 * sizeof(uint64_t));
	const uint32_t magic = cursor_u32(&header), sizes = cursor_u32(&header);
	uint64_t words[8];

	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] =
			sizes >> 24 == sizeof(uint64_t) ? cursor_u64(&header) : cursor_u32(&header);
	if (header.failed || (magic != GO_1_18 && magic != GO_1_20))
		return 0;

	struct reading reading = {
		.frames = context,
		.records = window_again(table),
		.names = window_again(table),
		.sizes = window_again(table),
		.sizes_at = words[6],
		.names_at = words[3],
		.records_at = words[7],
		.flags_field = magic == GO_1_18 ? 9 : 10,
		.quantum = sizes >> 16,
	};

	reading.frames->text = text;
	read_functions(&reading, table, MIN(words[0], SPAN_LIMIT));
	window_deinit(&reading.records);
	window_deinit(&reading.names);
	window_deinit(&reading.sizes);
	array_trim(&reading.frames->spans);
	return reading.frames->spans.count;
}

static int32_t size_at(const struct go_frames *frames, uint64_t address)
{
	size_t low = 0, high = frames->spans.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (frames->spans.items[middle].start <= address - frames->text)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? frames->spans.items[low - 1].size : SPAN_NOT_GO;
}

/* The link register is saved at the frame's bottom, and the frame pointer points just below it. */
static void describe_arm64(const struct abi_registers *abi, int32_t size,
			   struct cfi_row_builder *rule)
{
	cfi_add_op(rule, CFI_REGISTER, abi->stack_pointer, size);
	cfi_add_op(rule, CFI_SET_CFA, 0, 0);
	if (size) {
		cfi_add_op(rule, CFI_CFA, 0, -abi->word_size);
		cfi_add_op(rule, CFI_SET, abi->frame_pointer, 0);
		cfi_add_op(rule, CFI_RESTORE, RETURN_ADDRESS, -size);
	} else {
		cfi_add_op(rule, CFI_REGISTER, abi->link, 0);
		cfi_add_op(rule, CFI_SET, RETURN_ADDRESS, 0);
	}
}

bool go_frames_rule(const struct go_frames *frames, enum user_abi abi, uint64_t address,
		    struct cfi_row_builder *rule)
{
	const struct abi_registers *registers = abi_registers(abi);
	const int32_t size = size_at(frames, address), word = registers->word_size;
	const bool linked = size > 0 && abi != ABI_X86_32;

	if (size < 0) {
		rule->kind = size == SPAN_OUTERMOST ? FRAME_OUTERMOST : FRAME_UNDESCRIBED;
		return size != SPAN_NOT_GO;
	}
	rule->kind = linked ? FRAME_LINKED : FRAME_PLAIN;
	if (registers->link) {
		describe_arm64(registers, size, rule);
		return true;
	}
	cfi_add_op(rule, CFI_REGISTER, registers->stack_pointer, size + word);
	cfi_add_op(rule, CFI_SET_CFA, 0, 0);
	if (linked)
		cfi_add_op(rule, CFI_RESTORE, registers->frame_pointer, -2 * word);
	cfi_add_op(rule, CFI_RESTORE, RETURN_ADDRESS, -word);
	return true;
}
