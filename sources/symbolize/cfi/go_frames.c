#include "sources/symbolize/cfi/go_frames.h"

#include "core/base/text.h"
#include "sources/symbolize/cfi/signal_stubs.h"
#include "sources/symbolize/elf/eh_encoding.h"

enum {
	SPAN_LIMIT = 1 << 24,
	FRAME_LIMIT = 1 << 28,
	PROLOGUE_LIMIT = 32, /* bytes */
	ARM64_QUANTUM = 4,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_STACK_POINTER = 2,
	FLAG_ASSEMBLY = 4,
	NAME_FIELD = 1, /* among the 32-bit fields of a function's record */
	PCSP_FIELD = 4,
};

enum go_role {
	ROLE_NOT_GO,
	ROLE_OUTERMOST,
	ROLE_SIGRETURN,

	/* These have frame sizes. */
	ROLE_PLAIN,
	ROLE_CALLED_FROM_C,
	ROLE_SWITCHES_STACK,
	ROLE_LEAVES_GOROUTINE,
	ROLE_CALLBACK,
};

struct pcsp_reader {
	struct go_frames *frames;
	struct pclntab_header header;
	struct file_window records, names, pcsp;
};

/* Starts must increase, which also keeps a damaged table from being read over and over. */
static bool add_span(struct go_frames *frames, uint64_t start, enum go_role role, uint32_t size)
{
	const size_t count = frames->spans.count;

	if (start > UINT32_MAX || count == SPAN_LIMIT ||
	    (count && start <= frames->spans.items[count - 1].start))
		return false;
	array_push(&frames->spans, (struct go_span){ start, size, role });
	return true;
}

/* The prologue makes the frame, and saves arm64's link register at its bottom. */
static bool add_sized_span(struct pcsp_reader *reader, uint64_t start, enum go_role role,
			   uint32_t size, uint32_t frame)
{
	if (frame && !size)
		return add_span(reader->frames, start, ROLE_PLAIN, 0);
	if (frame && size != frame && reader->header.quantum == ARM64_QUANTUM)
		return add_span(reader->frames, start, MAX(role, ROLE_SWITCHES_STACK), frame);
	return add_span(reader->frames, start, role, size);
}

/* A pcsp table: pairs of a zigzag-coded size delta and a pc delta. A size delta of 0 ends it. */
static void read_pcsp(struct pcsp_reader *reader, uint64_t position, uint64_t start, uint64_t end,
		      enum go_role role)
{
	const uint64_t entry = start;

	for (uint32_t size = -1, frame = 0; start < end;) {
		struct cursor pair = window_at(&reader->pcsp, position, 10);
		const size_t left = pair.left;
		const uint32_t delta = cursor_leb(&pair, false), length = cursor_leb(&pair, false);

		size += delta & 1 ? ~(delta >> 1) : delta >> 1;
		if (!frame && start - entry <= PROLOGUE_LIMIT)
			frame = size;
		if (!delta || pair.failed || size >= FRAME_LIMIT ||
		    !add_sized_span(reader, start, role, size, frame))
			return;
		position += left - pair.left;
		start += (uint64_t)length * reader->header.quantum;
	}
}

static enum go_role role_of(struct pcsp_reader *reader, uint8_t flags, uint32_t name_offset)
{
	static const struct {
		const char *name;
		enum go_role role;
	} known[] = {
		/* These start the scheduler's stack anew, and never return to the goroutine. */
		{ "runtime.mcall", ROLE_OUTERMOST },
		{ "runtime.morestack", ROLE_OUTERMOST },
		{ "runtime.systemstack", ROLE_LEAVES_GOROUTINE },
		{ "runtime.asmcgocall", ROLE_LEAVES_GOROUTINE },
		{ "runtime.cgocallback", ROLE_CALLBACK },
		{ "crosscall2", ROLE_CALLED_FROM_C },
		/* It is flagged as a top frame, because Go's tracebacks end at a signal. */
		{ "runtime.sigtramp", ROLE_PLAIN },
		{ "runtime.sigreturn", ROLE_SIGRETURN },
		{ "runtime.sigreturn__sigaction", ROLE_SIGRETURN },
	};
	size_t length;
	const char *name =
		flags & (FLAG_TOP_FRAME | FLAG_WRITES_STACK_POINTER | FLAG_ASSEMBLY)
			? window_text(&reader->names, reader->header.names + name_offset, &length)
			: NULL;

	for (size_t i = 0; name && i < COUNT_OF(known); i++)
		if (text_equal(name, known[i].name))
			return known[i].role;
	if (flags & FLAG_TOP_FRAME)
		return ROLE_OUTERMOST;
	return flags & FLAG_WRITES_STACK_POINTER ? ROLE_SWITCHES_STACK : ROLE_PLAIN;
}

static void read_function(struct pcsp_reader *reader, uint32_t offset, uint32_t start, uint32_t end)
{
	const size_t flags_field = reader->header.magic == GO_1_18 ? 9 : 10;
	uint32_t fields[11];
	struct cursor record =
		window_at(&reader->records, reader->header.records + offset, sizeof(fields));

	cursor_copy(&record, fields, (flags_field + 1) * sizeof(*fields));

	const enum go_role role = role_of(reader, fields[flags_field] >> 8, fields[NAME_FIELD]);

	/* A signal stub is returned to at its first byte, and so looked up in the padding before.
	 */
	if (role < ROLE_PLAIN)
		add_span(reader->frames, start - (role == ROLE_SIGRETURN), role, 0);
	else if (fields[PCSP_FIELD])
		read_pcsp(reader, reader->header.pctab + fields[PCSP_FIELD], start, end, role);
	else
		add_span(reader->frames, start, ROLE_NOT_GO, 0);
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
		array_push(&reader->frames->spans, (struct go_span){ end, .role = ROLE_NOT_GO });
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

static struct go_span span_at(const struct go_frames *frames, uint64_t address)
{
	/* The last span only ends the one before it. */
	const struct go_span *span =
		frames->spans.count
			? bsearch(&(uint64_t){ address - frames->text }, frames->spans.items,
				  frames->spans.count - 1, sizeof(*span), compare_with_span)
			: NULL;

	return span ? *span : (struct go_span){ .role = ROLE_NOT_GO };
}

size_t go_frames_next_run(const struct go_frames *frames, size_t first, uint64_t *start,
			  uint64_t *end)
{
	size_t last = first;

	while (frames->spans.items[last].role != ROLE_NOT_GO)
		last++;
	*start = frames->text + frames->spans.items[first].start;
	*end = frames->text + frames->spans.items[last].start;
	return last + 1;
}

/*
 * The link register is saved at the frame's bottom, and the frame pointer just below it. Where that
 * was not copied, the caller's record is taken to be in its usual place.
 */
static void add_arm64_ops(const struct abi_registers *abi, int32_t size,
			  struct cfi_row_builder *row)
{
	cfi_add_cfa(row, abi->stack_pointer, size);
	if (size) {
		cfi_add_op(row, CFI_CFA, 0, -abi->word_size);
		cfi_add_op(row, CFI_SET, abi->frame_pointer, 0);
		cfi_add_op(row, CFI_RESTORE, abi->frame_pointer, -size - abi->word_size);
		cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, -size);
	} else {
		cfi_add_return_register(row, abi->link);
	}
}

/* On arm64, crosscall2 saves both registers at the top of its frame, and sets no frame pointer. */
static void add_crosscall_ops(const struct abi_registers *abi, int32_t size,
			      struct cfi_row_builder *row)
{
	cfi_add_cfa(row, abi->stack_pointer, size);
	cfi_add_op(row, CFI_RESTORE, abi->frame_pointer, -2 * abi->word_size);
	cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, -abi->word_size);
}

/* Returns whether the frame has a record. */
static bool add_ops(enum user_abi abi, int32_t size, struct cfi_row_builder *row)
{
	const struct abi_registers *registers = abi_registers(abi);
	const int32_t word = registers->word_size;
	const bool has_record = size > 0 && abi != ABI_X86_32;

	if (registers->link) {
		add_arm64_ops(registers, size, row);
		return has_record;
	}
	cfi_add_cfa(row, registers->stack_pointer, size + word);
	if (has_record)
		cfi_add_op(row, CFI_RESTORE, registers->frame_pointer, -2 * word);
	cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, -word);
	return has_record;
}

bool go_frames_row(const struct go_frames *frames, enum user_abi abi, uint64_t address,
		   struct cfi_row_builder *row)
{
	static const enum cfi_frame_kind kinds[] = {
		[ROLE_OUTERMOST] = FRAME_OUTERMOST,
		[ROLE_SWITCHES_STACK] = FRAME_SWITCHES_STACK,
		[ROLE_SIGRETURN] = FRAME_SIGNAL,
		[ROLE_PLAIN] = FRAME_PLAIN,
		[ROLE_CALLED_FROM_C] = FRAME_PLAIN,
		[ROLE_LEAVES_GOROUTINE] = FRAME_LEAVES_GOROUTINE,
		[ROLE_CALLBACK] = FRAME_CALLBACK,
	};
	const struct go_span span = span_at(frames, address);

	if (span.role == ROLE_NOT_GO)
		return false;
	row->kind = kinds[span.role];
	if (span.role == ROLE_SIGRETURN)
		rt_sigreturn_row(abi, row);
	else if (span.role == ROLE_CALLED_FROM_C && abi == ABI_ARM64)
		add_crosscall_ops(abi_registers(abi), span.size, row);
	else if (span.role >= ROLE_PLAIN && add_ops(abi, span.size, row) &&
		 row->kind == FRAME_PLAIN)
		row->kind = FRAME_WITH_RECORD;
	return true;
}
