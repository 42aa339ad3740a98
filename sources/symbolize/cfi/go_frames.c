#include "sources/symbolize/cfi/go_frames.h"

#include "core/base/text.h"
#include "sources/symbolize/elf/eh_encoding.h"

enum {
	SPAN_LIMIT = 1 << 24,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_STACK_POINTER = 2,
	NAME_FIELD = 1, /* among the 32-bit fields of a function's record */
	PCSP_FIELD = 4,
};

enum go_span_mark {
	SPAN_NOT_GO = -1,
	SPAN_OUTERMOST = -2,
	SPAN_SWITCHES_STACK = -3,
};

struct pcsp_reader {
	struct go_frames *frames;
	struct pclntab_header header;
	struct file_window records, names, pcsp;
};

/* Starts must increase, which also keeps a damaged table from being read over and over. */
static bool add_span(struct go_frames *frames, uint64_t start, int32_t size)
{
	const size_t count = frames->spans.count;

	if (start > UINT32_MAX || count == SPAN_LIMIT ||
	    (count && start <= frames->spans.items[count - 1].start))
		return false;
	array_push(&frames->spans, (struct go_span){ start, size });
	return true;
}

/* A pcsp table: pairs of a zigzag-coded size delta and a pc delta. A size delta of 0 ends it. */
static void read_pcsp(struct pcsp_reader *reader, uint64_t position, uint64_t start, uint64_t end)
{
	for (uint32_t size = -1; start < end;) {
		struct cursor pair = window_at(&reader->pcsp, position, 10);
		const size_t left = pair.left;
		const uint32_t delta = cursor_leb(&pair, false), length = cursor_leb(&pair, false);

		size += delta & 1 ? ~(delta >> 1) : delta >> 1;
		if (!delta || pair.failed || size > INT32_MAX / 2 ||
		    !add_span(reader->frames, start, size))
			return;
		position += left - pair.left;
		start += (uint64_t)length * reader->header.quantum;
	}
}

/* These two never return to the goroutine, so their frame pointer leads to stale frames. */
static bool begins_scheduler_stack(struct pcsp_reader *reader, uint32_t name_offset)
{
	size_t length;
	const char *name = window_text(&reader->names, reader->header.names + name_offset, &length);

	return text_equal(name, "runtime.mcall") || text_equal(name, "runtime.morestack");
}

static void read_function(struct pcsp_reader *reader, uint32_t offset, uint32_t start, uint32_t end)
{
	const size_t flags_field = reader->header.magic == GO_1_18 ? 9 : 10;
	uint32_t fields[11];
	struct cursor record =
		window_at(&reader->records, reader->header.records + offset, sizeof(fields));

	cursor_copy(&record, fields, (flags_field + 1) * sizeof(*fields));

	const uint8_t flags = fields[flags_field] >> 8;

	if (flags & FLAG_TOP_FRAME)
		add_span(reader->frames, start, SPAN_OUTERMOST);
	else if (flags & FLAG_WRITES_STACK_POINTER)
		add_span(reader->frames, start,
			 begins_scheduler_stack(reader, fields[NAME_FIELD]) ? SPAN_OUTERMOST
									    : SPAN_SWITCHES_STACK);
	else if (fields[PCSP_FIELD])
		read_pcsp(reader, reader->header.pctab + fields[PCSP_FIELD], start, end);
	else
		add_span(reader->frames, start, SPAN_NOT_GO);
}

static void read_functions(struct pcsp_reader *reader, struct file_window *list, uint64_t count)
{
	uint32_t end = 0;

	for (uint64_t i = 0; i < count; i++) {
		struct cursor item = window_at(list, reader->header.records + i * 8, 12);
		const uint32_t start = cursor_u32(&item), offset = cursor_u32(&item);
		const uint32_t next = cursor_u32(&item);

		if (item.failed || next < start)
			break;
		end = next;
		read_function(reader, offset, start, end);
	}
	if (reader->frames->spans.count)
		array_push(&reader->frames->spans, (struct go_span){ end, SPAN_NOT_GO });
}

size_t go_frames_read(void *context, struct file_window *table, uint64_t text)
{
	struct pclntab_header header;

	if (!go_read_header(table, 0, &header) || !go_is_relative(&header))
		return 0;

	struct pcsp_reader reader = {
		.frames = context,
		.header = header,
		.records = window_again(table),
		.names = window_again(table),
		.pcsp = window_again(table),
	};

	reader.frames->text = text;
	read_functions(&reader, table, header.count);
	window_deinit(&reader.records);
	window_deinit(&reader.names);
	window_deinit(&reader.pcsp);
	array_trim(&reader.frames->spans);
	return reader.frames->spans.count;
}

static int compare_with_span(const void *key, const void *item)
{
	const uint64_t offset = *(const uint64_t *)key;
	const struct go_span *span = item;

	return offset < span[0].start ? -1 : offset >= span[1].start;
}

static int32_t frame_size_at(const struct go_frames *frames, uint64_t address)
{
	if (!frames->spans.count)
		return SPAN_NOT_GO;

	/* The last span only ends the one before it. */
	const struct go_span *span =
		bsearch(&(uint64_t){ address - frames->text }, frames->spans.items,
			frames->spans.count - 1, sizeof(*span), compare_with_span);

	return span ? span->size : SPAN_NOT_GO;
}

/* The link register is saved at the frame's bottom, and the frame pointer points just below it. */
static void build_arm64_row(const struct abi_registers *abi, int32_t size,
			    struct cfi_row_builder *row)
{
	cfi_add_cfa(row, abi->stack_pointer, size);
	if (size) {
		cfi_add_op(row, CFI_CFA, 0, -abi->word_size);
		cfi_add_op(row, CFI_SET, abi->frame_pointer, 0);
		cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, -size);
	} else {
		cfi_add_return_register(row, abi->link);
	}
}

bool go_frames_row(const struct go_frames *frames, enum user_abi abi, uint64_t address,
		   struct cfi_row_builder *row)
{
	const struct abi_registers *registers = abi_registers(abi);
	const int32_t size = frame_size_at(frames, address), word = registers->word_size;
	const bool has_record = size > 0 && abi != ABI_X86_32;

	if (size < 0) {
		row->kind = size == SPAN_OUTERMOST ? FRAME_OUTERMOST : FRAME_NO_CFI;
		return size != SPAN_NOT_GO;
	}
	row->kind = has_record ? FRAME_WITH_RECORD : FRAME_PLAIN;
	if (registers->link) {
		build_arm64_row(registers, size, row);
		return true;
	}
	cfi_add_cfa(row, registers->stack_pointer, size + word);
	if (has_record)
		cfi_add_op(row, CFI_RESTORE, registers->frame_pointer, -2 * word);
	cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, -word);
	return true;
}
