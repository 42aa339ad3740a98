/* Intervals go through the encoder and the decoder, and come out the same. */
#include "core/base/text.h"
#include "core/model/builder.h"
#include "core/model/dso_symbols.h"
#include "core/model/stack.h"
#include "core/store/decoder.h"
#include "core/store/encoder.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

#include <assert.h>
#include <inttypes.h>

enum {
	FUNCTIONS = 40,
	LINES = 4,
	INTERVALS = 12
};

#define LENGTH (10 * SECOND)

static const struct sampled_event cycles = { "cycles", .unit = WEIGHT_CYCLES };
static const struct sampled_event waits = { "off-cpu", WEIGHT_WAIT_TIME, .on_request = true };

static void keep_frames(UNUSED struct symbolizer *symbolizer,
			UNUSED const struct location *locations, UNUSED const struct frame **frames,
			UNUSED size_t count)
{
}

static void keep_open(UNUSED struct symbolizer *symbolizer)
{
}

static const struct symbolizer_ops given_ops = { keep_frames, .close = keep_open };
static struct symbolizer given = { &given_ops };

/* One DSO whose odd lines are in an inlined function, and the stream that it goes to. */
struct recording {
	struct dso *dso;
	char names[FUNCTIONS][16];
	struct frame compiled[FUNCTIONS][LINES], inlined[FUNCTIONS][LINES];
	uint64_t base;
	struct topology topology;
	struct encoder *encoder;
	struct span span;
	struct message bytes;
	unsigned seed;
};

static struct recording *recording_create(enum dso_kind kind, uint64_t base, bool with_cmdlines)
{
	struct recording *self = NEW(struct recording);

	self->dso = dso_create(kind, kind == DSO_FILE ? "/app" : "[kernel]", &(struct file_id){},
			       NO_ID);
	self->dso->symbolizer = &given;
	self->dso->symbols->generation = 1;
	self->base = base;
	self->encoder = encoder_create(with_cmdlines);
	for (unsigned i = 0; i < FUNCTIONS; i++) {
		const uint64_t start = base + (uint64_t)i * FUNCTION_SIZE;

		snprintf(self->names[i], sizeof(self->names[i]), "f%u", i);
		for (unsigned line = 0; line < LINES; line++) {
			self->compiled[i][line] = (struct frame){ .id = i + 1,
								  .start = start,
								  .end = start + FUNCTION_SIZE,
								  .name = self->names[i],
								  .file = "app.c",
								  .line = 10 * i + line + 1 };
			self->inlined[i][line] =
				(struct frame){ &self->compiled[i][line],
						.id = (uint64_t)(i % 2) << 60, .name = "helper",
						.file = "app.h", .line = line };
		}
	}
	return self;
}

static void recording_cleanup(struct recording **self)
{
	encoder_destroy((*self)->encoder);
	span_deinit(&(*self)->span);
	dso_release((*self)->dso);
	message_deinit(&(*self)->bytes);
	free(*self);
}

#define RECORDING(name, ...)                                                                       \
	CLEANUP(recording_cleanup) struct recording *name = recording_create(__VA_ARGS__) // NOLINT

static unsigned draw(struct recording *self, unsigned below)
{
	return (unsigned)rand_r(&self->seed) % below;
}

static uint32_t random_stack(struct recording *self, struct builder *builder)
{
	uint32_t stack = NO_INDEX;

	for (unsigned depth = 0, most = 1 + draw(self, 5); depth < most; depth++) {
		const uint64_t offset =
			self->base + (uint64_t)draw(self, depth ? FUNCTIONS : 2) * FUNCTION_SIZE +
			draw(self, LINES);

		stack = builder_stack(builder, stack,
				      builder_location(builder, self->dso,
						       (struct location){ .offset = offset }));
	}
	return stack;
}

static void add_random_cell(struct recording *self, struct builder *builder)
{
	const int tid = 10 + (int)draw(self, 30);
	const bool is_wait = draw(self, 4) == 0;
	const struct thread thread = { 10,	 tid,	   1000, 7,
				       "worker", "server", "/a", .cmdline = "server --password=x" };
	struct cell cell = { .thread = builder_thread(builder, &thread),
			     .detail = NO_INDEX,
			     .event = builder_event(builder, is_wait ? &waits : &cycles),
			     .flags = CELL_HAS_STACK | (is_wait ? CELL_WAIT : 0) };

	cell.stack = random_stack(self, builder);
	cell.cpu = (int16_t)((int)draw(self, 300) - 1);
	cell.samples = 1 + draw(self, 3);
	cell.weight = (uint64_t)draw(self, 1 << 30) << 8;
	cell.cpu_seconds = (float)draw(self, 1000) / 777;
	if (is_wait)
		cell.detail = builder_detail(
			builder, &(struct detail){ NO_INDEX, NO_ID, .location = NO_INDEX,
						   .reason = WAIT_LOCK, .waker = "holder",
						   .waker_stack = random_stack(self, builder) });
	builder_add(builder, &cell);
}

static void give_frames(const struct recording *self, struct interval *interval)
{
	const struct frame **frames = mem_alloc(interval->locations.count, sizeof(*frames));

	for (size_t i = 0; i < interval->locations.count; i++) {
		const uint64_t offset = interval->locations.items[i].offset - self->base;

		frames[i] = &(offset % 2 ? self->inlined
					 : self->compiled)[offset / FUNCTION_SIZE][offset % LINES];
	}
	interval->answers->frames = frames;
}

static void record(struct recording *self, size_t intervals)
{
	static const struct sampled_event *const events[] = { &cycles, &waits };
	const struct header_contents header = { .capture = &(struct capture){},
						.notices = &(struct notice_list){},
						.events = events,
						.event_count = COUNT_OF(events) };

	while (intervals--) {
		const uint64_t start = self->span.intervals.count * LENGTH;
		struct builder builder;

		builder_init(&builder, start);
		for (int i = 0; i < 200; i++)
			add_random_cell(self, &builder);

		struct interval *interval = builder_seal(&builder, start + LENGTH, &self->topology);

		array_each(entry, &interval->events)
			*entry = (struct interval_event){ entry->event, LENGTH - 5, 3,
							  .throttled = 2 };
		give_frames(self, interval);
		array_push(&self->span.intervals, interval);
		encoder_add(self->encoder, &header, interval, &self->bytes);
	}
	encoder_end_file(self->encoder, &self->bytes);
}

struct replay {
	struct decoder *decoder;
	struct span span;
	struct packet_index index;
	size_t index_offset;
};

static void replay_deinit(struct replay *self)
{
	span_deinit(&self->span);
	decoder_destroy(self->decoder);
	packet_index_deinit(&self->index);
}

/* Leaves out the intervals whose bits are set. With join, the rest become one. */
static void replay(struct replay *self, const struct recording *from, uint32_t lost, bool join)
{
	CLEANUP(packet_reader_deinit) struct packet_reader reader = {};
	struct cursor bytes = cursor_over(from->bytes.bytes.items, from->bytes.bytes.count);
	struct packet packet;
	struct error error;

	self->decoder = self->decoder ?: decoder_create(&(struct decoder_options){});
	for (size_t size, number = 0; bytes.left; cursor_bytes(&bytes, size)) {
		assert_int_equal(packet_read(&reader, bytes, &packet, &size, &error), PACKET_READ);
		if (packet.kind == PACKET_INDEX) {
			packet_index_deinit(&self->index);
			assert_true(packet_index_decode(&self->index, packet.body));
			self->index_offset = from->bytes.bytes.count - bytes.left;
		}
		if (packet.kind != PACKET_INTERVAL || lost >> number++ & 1)
			continue;
		assert_true(decoder_add(self->decoder, &packet, &error));
		if (!join || number == from->span.intervals.count)
			array_push(&self->span.intervals,
				   decoder_seal(self->decoder, join ? 0 : packet.mark.start,
						packet.mark.end, &from->topology));
	}
	assert(self->span.intervals.items);
}

static void print_stack(const struct interval *interval, uint32_t stack, FILE *out)
{
	for (; stack != NO_INDEX; stack = interval->stacks.items[stack].parent) {
		const uint32_t location = interval->stacks.items[stack].location;

		fprintf(out, " %s+%" PRIx64, interval_dso(interval, location)->name,
			interval->locations.items[location].offset);
		for (const struct frame *frame = interval->answers->frames[location]; frame;
		     frame = frame->caller)
			fprintf(out, "/%s:%s:%u:%" PRIx64, frame->name, frame->file, frame->line,
				frame->end);
	}
}

/* All that a cell says, to be freed. */
static char *cell_text(const struct interval *interval, const struct cell *cell)
{
	const struct thread *thread = &interval->threads.items[cell->thread];
	const struct interval_event *event = &interval->events.items[cell->event];
	const struct detail *detail = cell_detail(interval, cell);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 " cpu%d %u %" PRIu64 " %a %x",
		event->event->name, event->duration, event->lost, event->throttled, cell->cpu,
		cell->samples, cell->weight, cell->cpu_seconds, cell->flags);
	fprintf(out, " %d %d %d %s %s %s %s", thread->pid, thread->tid, thread->uid, thread->comm,
		thread->process_comm, thread->cgroup ?: "-", thread->cmdline ?: "-");
	print_stack(interval, cell->stack, out);
	if (detail) {
		fprintf(out, " for %d by %s", detail->reason, detail->waker ?: "-");
		print_stack(interval, detail->waker_stack, out);
	}
	fclose(out);
	return text;
}

/* Each cell must be one of the original's, or say that it is damaged. Returns how many do. */
static size_t compare_cells(const struct interval *original, const struct interval *read)
{
	CLEANUP(stringset_deinit) struct stringset known = {};
	uint64_t missing = 0;
	size_t damaged = 0;
	uint32_t number;

	array_each(cell, &original->cells) {
		autofree char *text = cell_text(original, cell);

		stringset_add(&known, text);
		missing += cell->weight;
	}
	array_each(cell, &read->cells) {
		autofree char *text = cell_text(read, cell);

		if (strstr(text, "[damaged]"))
			damaged++;
		else if (!stringset_find(&known, text, &number))
			fail_msg("not in the original: %s", text);
		missing -= cell->weight;
	}
	assert_int_equal(missing, 0);
	return damaged;
}

static char *rows_of(const struct span *span, unsigned keys)
{
	const struct sampled_event *event = span->intervals.items[0]->events.items[0].event;
	CLEANUP(table_deinit) struct table table;

	table_init(&table, &(struct query){ span, event, &(struct scope){}, .keys = keys });
	return mem_printf("%zu rows, %" PRIu64 " samples", table.rows.count, table.total.samples);
}

TEST(every_cell_comes_back_exactly)
{
	RECORDING(recording, DSO_FILE, 0x1000, true);
	CLEANUP(replay_deinit) struct replay read = {};

	record(recording, INTERVALS);
	replay(&read, recording, 0, false);
	assert_int_equal(read.span.intervals.count, INTERVALS);
	for (size_t i = 0; i < INTERVALS; i++) {
		const struct interval *interval = read.span.intervals.items[i];

		assert_int_equal(compare_cells(recording->span.intervals.items[i], interval), 0);
		assert_string_equal(interval->events.items[0].event->name, "cycles");
		assert_true(interval->events.items[1].event->on_request);
		assert_int_equal(read.index.marks.all.items[i].end, interval->end);
	}
	assert_int_equal(read.index.size, read.index_offset);
}

TEST(a_lost_packet_costs_only_what_it_defined)
{
	RECORDING(recording, DSO_FILE, 0x1000, true);
	CLEANUP(replay_deinit) struct replay read = {};
	size_t damaged = 0, cells = 0;

	record(recording, INTERVALS);
	replay(&read, recording, 1 << 4 | 1 << 7, false);
	array_each(interval, &read.span.intervals) {
		damaged += compare_cells(
			recording->span.intervals.items[(*interval)->start / LENGTH], *interval);
		cells += (*interval)->cells.count;
	}
	assert_in_range(damaged, 1, cells / 10);
}

TEST(without_the_first_packet_totals_stay_and_no_name_is_wrong)
{
	RECORDING(recording, DSO_FILE, 0x1000, true);
	CLEANUP(replay_deinit) struct replay read = {};

	record(recording, 3);
	replay(&read, recording, 1, false);
	assert_true(
		compare_cells(recording->span.intervals.items[1], read.span.intervals.items[0]));
}

TEST(joined_intervals_give_the_rows_of_their_parts)
{
	RECORDING(recording, DSO_FILE, 0x1000, true);
	CLEANUP(replay_deinit) struct replay parts = {}, joined = {};

	record(recording, INTERVALS);
	replay(&parts, recording, 0, false);
	replay(&joined, recording, 0, true);

	const unsigned keys = KEY_BIT(KEY_SRCLINE) | KEY_BIT(KEY_TID);
	autofree char *expected = rows_of(&parts.span, keys), *found = rows_of(&joined.span, keys);

	assert_string_equal(found, expected);
	assert_int_equal(joined.span.intervals.items[0]->events.items[0].lost, 3 * INTERVALS);
}

TEST(inlined_namesakes_stay_apart)
{
	RECORDING(recording, DSO_FILE, 0x1000, true);
	CLEANUP(replay_deinit) struct replay read = {};

	record(recording, INTERVALS);
	replay(&read, recording, 0, true);

	autofree char *rows = rows_of(&read.span, KEY_BIT(KEY_FUNCTION));

	assert_non_null(text_after(rows, "42 rows"));
}

/* After the reboot, each address of the first boot lies in another function. */
TEST(a_kernel_function_is_one_row_across_a_reboot)
{
	RECORDING(before, DSO_KERNEL, KERNEL_BASE, true);
	RECORDING(after, DSO_KERNEL, KERNEL_BASE + 0x1000, true);
	CLEANUP(replay_deinit) struct replay read = {};

	record(before, INTERVALS);
	record(after, INTERVALS);
	replay(&read, before, 0, true);
	replay(&read, after, 0, true);

	struct interval **both = read.span.intervals.items;
	struct interval *merged = interval_merge(both[0], both[1], SIZE_MAX);
	autofree char *apart = rows_of(&read.span, KEY_BIT(KEY_SRCLINE));
	autofree char *together =
		rows_of(&(struct span){ { &merged, 1, 1 } }, KEY_BIT(KEY_SRCLINE));
	autofree char *functions = rows_of(&read.span, KEY_BIT(KEY_SYMBOL));

	assert_non_null(text_after(functions, "40 rows"));
	assert_string_equal(together, apart);
	assert_true(merged->locations.count == both[0]->locations.count + both[1]->locations.count);
	interval_release(merged);
}

TEST(arguments_are_left_out_unless_asked_for)
{
	RECORDING(recording, DSO_FILE, 0x1000, false);
	CLEANUP(replay_deinit) struct replay read = {};

	record(recording, 1);
	replay(&read, recording, 0, false);
	array_each(thread, &read.span.intervals.items[0]->threads)
		assert_null(thread->cmdline);
}

TEST(a_packet_of_zeros_is_within_the_limit_on_expansion)
{
	enum {
		SIZE = 8 << 20
	};
	autofree uint8_t *zeros = mem_alloc(SIZE, 1);
	CLEANUP(packet_writer_deinit) struct packet_writer writer = {};
	CLEANUP(packet_reader_deinit) struct packet_reader reader = {};
	CLEANUP(message_deinit) struct message out = {};
	struct packet packet = { PACKET_HEADER, .body = cursor_over(zeros, SIZE) };
	struct error error;
	size_t size;

	packet_write(&writer, &packet, &out);
	assert_int_equal(packet_read(&reader, cursor_over(out.bytes.items, out.bytes.count),
				     &packet, &size, &error),
			 PACKET_READ);
	assert_int_equal(packet.body.left, SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cell_comes_back_exactly),
		cmocka_unit_test(a_lost_packet_costs_only_what_it_defined),
		cmocka_unit_test(without_the_first_packet_totals_stay_and_no_name_is_wrong),
		cmocka_unit_test(joined_intervals_give_the_rows_of_their_parts),
		cmocka_unit_test(inlined_namesakes_stay_apart),
		cmocka_unit_test(a_kernel_function_is_one_row_across_a_reboot),
		cmocka_unit_test(arguments_are_left_out_unless_asked_for),
		cmocka_unit_test(a_packet_of_zeros_is_within_the_limit_on_expansion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
