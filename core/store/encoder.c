#include "core/store/encoder.h"

#include "core/base/sort.h"
#include "core/findings/findings.h"
#include "core/model/builder.h"
#include "core/store/cell_model.h"
#include "core/store/definition_writer.h"
#include "core/store/readings.h"
#include "core/store/schema.h"

/* Shorter intervals than this are no recorder's, and their chunks start short. */
#define LONG_INTERVAL (5 * SECOND)

enum {
	CHUNK_INTERVALS = 180,
	/* These bound the encoder's memory, and what a reader goes through to reach an interval. */
	CHUNK_DEFINITIONS = 128 << 10,
	CHUNK_DEFINITIONS_A_CPU = 16 << 10,
};

struct encoder {
	uint64_t run, chunk;
	uint64_t added;	   /* intervals of the run */
	uint64_t position; /* of the next interval in its chunk */
	enum gap_cause gap;
	struct packet_writer packets;
	struct packet_index index;
	struct message header; /* as it was last written */
	struct definition_writer definitions;
	struct span last_second;
	struct idmap open_lives; /* when each was last written, if it may yet prove short */
};

struct encoder *encoder_create(bool with_cmdlines)
{
	struct encoder *encoder = NEW(struct encoder);
	static uint64_t encoders;

	encoder->run = hash_mix(++encoders, wall_now());
	encoder->definitions.texts.with_cmdlines = with_cmdlines;
	return encoder;
}

void encoder_destroy(struct encoder *encoder)
{
	if (!encoder)
		return;
	packet_writer_deinit(&encoder->packets);
	packet_index_deinit(&encoder->index);
	message_deinit(&encoder->header);
	definition_writer_deinit(&encoder->definitions);
	span_deinit(&encoder->last_second);
	idmap_deinit(&encoder->open_lives);
	free(encoder);
}

static void write_event(const struct interval *interval, const struct interval_event *entry,
			struct message *out)
{
	const struct sampled_event *event = entry->event;
	const uint64_t length = interval->end - interval->start;
	struct message fields = {};

	message_add_text(&fields, STORED_EVENT_NAME, event->name);
	message_add_number(&fields, STORED_EVENT_UNIT, event->unit);
	message_add_number(&fields, STORED_EVENT_TRAITS,
			   event->has_data_address * TRAIT_DATA_ADDRESS |
				   event->counts_bytes * TRAIT_BYTES |
				   event->presume_idle * TRAIT_PRESUME_IDLE |
				   event->on_request * TRAIT_ON_REQUEST);
	message_add_number(&fields, STORED_EVENT_UNSAMPLED_TIME,
			   length - MIN(entry->duration, length));
	message_add_number(&fields, STORED_EVENT_LOST, entry->lost);
	message_add_number(&fields, STORED_EVENT_THROTTLED, entry->throttled);
	message_add_number(&fields, STORED_EVENT_SCALED, entry->scaled);
	message_nest(out, INTERVAL_EVENT, &fields);
}

/* An interval has its events in the order of their first samples. Sets each one's new place. */
static void write_events(const struct header_contents *header, const struct interval *interval,
			 uint16_t *places, struct message *out)
{
	bool written[INTERVAL_EVENT_LIMIT] = {};
	uint16_t count = 0;

	for (size_t i = 0; i < header->event_count + interval->events.count; i++) {
		const int index = i < header->event_count
					  ? interval_find_event(interval, header->events[i])
					  : (int)(i - header->event_count);

		if (index < 0 || written[index])
			continue;
		written[index] = true;
		places[index] = count++;
		write_event(interval, &interval->events.items[index], out);
	}
}

static uint32_t number_at(const uint32_t *numbers, uint32_t index)
{
	return index == NO_INDEX ? 0 : numbers[index];
}

static void write_details(struct text_writer *texts, const struct interval *interval,
			  const struct interval_numbers *numbers, struct message *out)
{
	struct row_writer rows = {};

	array_each(detail, &interval->details) {
		const uint64_t row[DETAIL_COLUMNS] = {
			[DETAIL_COLUMN_REASON] = detail->reason,
			[DETAIL_COLUMN_UNINTERRUPTIBLE] = detail->uninterruptible,
			[DETAIL_COLUMN_WAKER] = text_number(texts, detail->waker),
			[DETAIL_COLUMN_WAKER_STACK] =
				detail->reason ? number_at(numbers->stacks, detail->waker_stack)
					       : 0,
			[DETAIL_COLUMN_LEVEL] = (uint8_t)detail->level,
			[DETAIL_COLUMN_DSO] = number_at(numbers->dsos, detail->dso),
			[DETAIL_COLUMN_PID] = (uint32_t)detail->pid + 1,
			[DETAIL_COLUMN_OFFSET_STEP] =
				column_step(&rows, DETAIL_COLUMN_OFFSET_STEP, detail->offset),
			[DETAIL_COLUMN_LOCATION] = number_at(numbers->locations, detail->location),
		};

		rows_add(&rows, row, COUNT_OF(row));
	}
	rows_flush(&rows, INTERVAL_DETAILS, out);
}

/* By event and stack, so that the steps between stacks are small. */
static void write_cells(const struct interval *interval, const struct interval_numbers *numbers,
			const uint16_t *events, struct message *out)
{
	autofree struct {
		uint64_t key, index;
	} *order = mem_resize(NULL, interval->cells.count, sizeof(*order));
	const struct cell *cells = interval->cells.items;
	struct row_writer rows = {};
	struct cell_model model = {};

	for (size_t i = 0; i < interval->cells.count; i++) {
		order[i].key =
			(uint64_t)events[cells[i].event] << 32 | numbers->stacks[cells[i].stack];
		order[i].index = i;
	}
	sort_by_key(order, interval->cells.count, sizeof(*order));
	for (size_t i = 0; i < interval->cells.count; i++) {
		const struct cell *cell = &cells[order[i].index];
		const struct cell_precedent last = cell_precedent(&model, cell->cpu);
		const uint64_t row[CELL_COLUMNS] = {
			[CELL_COLUMN_STACK_STEP] = column_step(&rows, CELL_COLUMN_STACK_STEP,
							       numbers->stacks[cell->stack]),
			[CELL_COLUMN_THREAD] = numbers->threads[cell->thread],
			[CELL_COLUMN_DETAIL] = cell->detail + 1,
			[CELL_COLUMN_CPU] = cell->cpu + 1,
			[CELL_COLUMN_EVENT] = events[cell->event],
			[CELL_COLUMN_FLAGS] = cell->flags,
			[CELL_COLUMN_SAMPLES] = cell->samples,
			[CELL_COLUMN_WEIGHT] = zigzag(
				(int64_t)(cell->weight - predict_weight(&last, cell->samples))),
			[CELL_COLUMN_SECONDS] =
				zigzag((int32_t)(bits_of_float(cell->cpu_seconds) -
						 predict_seconds(&last, cell->weight))),
		};

		rows_add(&rows, row, COUNT_OF(row));
		cell_model_learn(&model, cell);
	}
	rows_flush(&rows, INTERVAL_CELLS, out);
}

/* Only those whose threads were written before they were known to be short-lived. */
static void write_short_lives(struct encoder *encoder, const struct interval *interval,
			      struct message *out)
{
	struct idmap *open = &encoder->open_lives;
	struct row_writer rows = {};

	array_each(life, &interval->short_lives.entries)
		if (idmap_find(open, life->key))
			rows_add(&rows,
				 (uint64_t[]){ column_step(&rows, LIFE_COLUMN_LIFE_STEP, life->key),
					       life->number },
				 LIFE_COLUMNS);
	rows_flush(&rows, INTERVAL_SHORT_LIVES, out);
	for (size_t i = open->entries.count; i--;)
		if (open->entries.items[i].number + SHORT_LIFE < interval->end)
			idmap_remove(open, open->entries.items[i].key);
	array_each(thread, &interval->threads)
		if (!thread->short_lived)
			idmap_put(open, thread->life)->number = interval->end;
}

static void encode_interval(struct encoder *encoder, const struct header_contents *header,
			    const struct interval *interval, struct message *body)
{
	struct text_writer *texts = &encoder->definitions.texts;
	CLEANUP(interval_numbers_deinit) struct interval_numbers numbers;
	struct message readings = {};
	uint16_t events[INTERVAL_EVENT_LIMIT] = {};

	definitions_add(&encoder->definitions, interval, &numbers);
	message_add_number(body, INTERVAL_POSITION, encoder->position);
	write_events(header, interval, events, body);
	write_details(texts, interval, &numbers, body);
	write_cells(interval, &numbers, events, body);
	write_short_lives(encoder, interval, body);
	if (interval->counts) {
		counts_encode(interval->counts, texts, &readings);
		message_nest(body, INTERVAL_COUNTS, &readings);
	}
	if (interval->signals.rows.count) {
		signals_encode(&interval->signals, texts, &readings);
		message_nest(body, INTERVAL_SIGNALS, &readings);
	}
	message_add_number(body, INTERVAL_GAPS, interval->gaps);
	definitions_flush(&encoder->definitions, body);
}

static void write_packet(struct encoder *encoder, enum packet_kind kind, const struct mark *mark,
			 const struct message *body, struct message *out)
{
	const struct packet packet = { kind, encoder->run, encoder->chunk, *mark,
				       .body = cursor_over(body->bytes.items, body->bytes.count) };
	const size_t before = out->bytes.count;

	packet_write(&encoder->packets, &packet, out);
	encoder->index.size += out->bytes.count - before;
}

static void write_header(struct encoder *encoder, const struct header_contents *contents,
			 struct message *out)
{
	struct message *last = &encoder->header;
	struct message body = {};

	header_encode(contents, &body);
	if (!encoder->position || body.bytes.count != last->bytes.count ||
	    (body.bytes.count &&
	     memcmp(body.bytes.items, last->bytes.items, body.bytes.count) != 0))
		write_packet(encoder, PACKET_HEADER, &(struct mark){}, &body, out);
	message_deinit(last);
	*last = body;
}

static void end_chunk(struct encoder *encoder)
{
	encoder->chunk += encoder->position > 0;
	encoder->position = 0;
	definition_writer_deinit(&encoder->definitions);
}

/* Damage costs names until the end of its chunk, so a short file has short chunks. */
static bool chunk_is_full(const struct encoder *encoder, const struct interval *last)
{
	const size_t cpus = (size_t)cpuset_count(&last->topology->cpus);

	return encoder->position >= CHUNK_INTERVALS ||
	       (last->end - last->start < LONG_INTERVAL &&
		encoder->position >= encoder->added / 8) ||
	       definitions_count(&encoder->definitions) >
		       MAX(CHUNK_DEFINITIONS, cpus * CHUNK_DEFINITIONS_A_CPU);
}

void encoder_add(struct encoder *encoder, const struct header_contents *header,
		 struct interval *interval, struct message *out)
{
	struct packet_index *index = &encoder->index;
	struct header_contents contents = *header;
	CLEANUP(message_deinit) struct message body = {};

	span_slide(&encoder->last_second, interval, SECOND);

	struct mark mark = findings_mark(&encoder->last_second);

	mark.gap = encoder->gap ?: interval->gap;
	encoder->gap = GAP_NONE;
	contents.topology = interval->topology;
	if (!encoder->position)
		array_push(&index->chunks, (struct indexed_chunk){ index->size, encoder->chunk,
								   index->marks.all.count });
	array_push(&index->marks.all, mark);
	write_header(encoder, &contents, out);
	encode_interval(encoder, header, interval, &body);
	write_packet(encoder, PACKET_INTERVAL, &mark, &body, out);
	encoder->position++;
	encoder->added++;
	if (chunk_is_full(encoder, interval))
		end_chunk(encoder);
}

void encoder_end_file(struct encoder *encoder, struct message *out)
{
	CLEANUP(message_deinit) struct message body = {};

	packet_index_encode(&encoder->index, &body);
	write_packet(encoder, PACKET_INDEX, &(struct mark){}, &body, out);
	encoder_abandon_file(encoder, encoder->gap);
}

void encoder_abandon_file(struct encoder *encoder, enum gap_cause cause)
{
	end_chunk(encoder);
	packet_index_deinit(&encoder->index);
	encoder_note_gap(encoder, cause);
}

void encoder_note_gap(struct encoder *encoder, enum gap_cause cause)
{
	encoder->gap = cause;
}
