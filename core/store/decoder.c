#include "core/store/decoder.h"

#include "core/base/text.h"
#include "core/store/cell_model.h"
#include "core/store/definition_reader.h"
#include "core/store/fields.h"
#include "core/store/readings.h"
#include "core/store/rows.h"
#include "core/store/schema.h"

#include <math.h>

struct decoder {
	struct decoder_options options;
	struct idmap events; /* by name and traits */
	struct definition_reader definitions;
	uint64_t chunk, next_position;

	/* Of the interval that is being filled. */
	int64_t wall_offset;
	uint64_t gaps;
	ARRAY(struct counts *) counts;
	size_t count_bytes;	    /* of those that came since they were last summed */
	ARRAY(struct cell) pending; /* waits in progress, which a later packet would continue */

	/* Of the packet at hand. They refer to definitions by number until all has been checked. */
	ARRAY(struct interval_event) packet_events;
	ARRAY(struct cell) cells;
	ARRAY(uint32_t) details;
};

struct decoder *decoder_create(const struct decoder_options *options)
{
	struct decoder *decoder = NEW(struct decoder);

	decoder->options = *options;
	definitions_begin_interval(&decoder->definitions);
	return decoder;
}

static void forget_counts(struct decoder *decoder)
{
	array_each(counts, &decoder->counts)
		counts_destroy(*counts);
	array_free(&decoder->counts);
	decoder->count_bytes = 0;
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	definition_reader_deinit(&decoder->definitions);
	array_each(entry, &decoder->events.entries) {
		free((char *)((struct sampled_event *)entry->pointer)->name);
		free(entry->pointer);
	}
	idmap_deinit(&decoder->events);
	forget_counts(decoder);
	array_free(&decoder->pending);
	array_free(&decoder->packet_events);
	array_free(&decoder->cells);
	array_free(&decoder->details);
	free(decoder);
}

static bool is_affordable(struct decoder *decoder, struct error *error)
{
	return definitions_charge(&decoder->definitions, 0) ||
	       error_set(error,
			 "its stacks and names stand for more than %d steps of work for each byte",
			 WORK_A_BYTE);
}

static bool define(struct decoder *decoder, const struct packet *packet,
		   struct message_field *fields, struct error *error)
{
	if (!message_parse(packet->body, fields, INTERVAL_FIELDS))
		return error_set(error, "an interval is malformed");

	const uint64_t position = fields[INTERVAL_POSITION].number;

	if (packet->run != decoder->definitions.run || packet->chunk != decoder->chunk ||
	    position < decoder->next_position)
		definitions_restart(&decoder->definitions, packet->run);
	decoder->chunk = packet->chunk;
	decoder->next_position = position + 1;
	definitions_charge(&decoder->definitions, -(int64_t)packet->frame_size * WORK_A_BYTE);

	const bool ok = definitions_read(&decoder->definitions, packet->body, fields, error);

	return is_affordable(decoder, error) && ok;
}

bool decoder_skip(struct decoder *decoder, const struct packet *packet, struct error *error)
{
	struct message_field fields[INTERVAL_FIELDS];

	return define(decoder, packet, fields, error);
}

/* Queries tell events apart by their address. NULL past the limit. */
static const struct sampled_event *intern_event(struct decoder *decoder,
						const struct message_field *fields)
{
	autofree char *name = field_name(&fields[STORED_EVENT_NAME]);
	const uint64_t traits = fields[STORED_EVENT_TRAITS].number;
	const uint64_t unit = fields[STORED_EVENT_UNIT].number;
	const uint64_t key = hash_text(hash_mix(unit, traits), name);
	struct sampled_event *event = idmap_pointer(&decoder->events, key);

	if (event || !name || decoder->events.entries.count == STORED_EVENT_LIMIT)
		return event;
	event = idmap_put(&decoder->events, key)->pointer = NEW(struct sampled_event);
	*event = (struct sampled_event){
		.name = TAKE(name),
		.unit = unit <= WEIGHT_WAIT_TIME ? (enum weight_unit)unit : WEIGHT_COUNT,
		.has_data_address = traits & TRAIT_DATA_ADDRESS,
		.counts_bytes = traits & TRAIT_BYTES,
		.presume_idle = traits & TRAIT_PRESUME_IDLE,
		.on_request = traits & TRAIT_ON_REQUEST,
	};
	return event;
}

static bool read_events(struct decoder *decoder, const struct packet *packet)
{
	const uint64_t length = packet->mark.end - packet->mark.start;
	struct message_field fields[STORED_EVENT_FIELDS];
	struct cursor body = packet->body;

	decoder->packet_events.count = 0;
	for (struct message_field field; message_next_field(&body, &field);) {
		if (field.tag != INTERVAL_EVENT)
			continue;
		if (!message_parse(field.bytes, fields, STORED_EVENT_FIELDS))
			return false;

		const struct interval_event entry = {
			intern_event(decoder, fields),
			length - MIN(fields[STORED_EVENT_UNSAMPLED_TIME].number, length),
			fields[STORED_EVENT_LOST].number,
			fields[STORED_EVENT_THROTTLED].number,
			fields[STORED_EVENT_SCALED].number,
		};

		if (!entry.event || decoder->packet_events.count == INTERVAL_EVENT_LIMIT)
			return false;
		array_push(&decoder->packet_events, entry);
	}
	return true;
}

/* SIZE_MAX if the table is malformed. */
static size_t count_rows(const struct message_field *field, size_t width)
{
	struct row_reader table;
	size_t count = 0;

	for (rows_open(&table, field, width); rows_next(&table);)
		count++;
	return table.failed ? SIZE_MAX : count;
}

static bool read_cells(struct decoder *decoder, const struct message_field *field, size_t details,
		       int64_t *frames)
{
	struct cell_model model = {};
	struct row_reader table;
	const uint64_t *row = table.row;

	decoder->cells.count = 0;
	for (rows_open(&table, field, CELL_COLUMNS); rows_next(&table);) {
		struct cell *cell = array_extend(&decoder->cells, 1);

		if (row[CELL_COLUMN_DETAIL] > details || row[CELL_COLUMN_CPU] > CPU_LIMIT ||
		    row[CELL_COLUMN_EVENT] >= decoder->packet_events.count ||
		    decoder->cells.count > DEFINITION_LIMIT)
			return false;
		*cell = (struct cell){
			.stack = (uint32_t)column_sum(&table, CELL_COLUMN_STACK_STEP),
			.thread = (uint32_t)row[CELL_COLUMN_THREAD],
			.detail = (uint32_t)row[CELL_COLUMN_DETAIL] - 1,
			.cpu = (int16_t)(row[CELL_COLUMN_CPU] - 1),
			.event = (uint16_t)row[CELL_COLUMN_EVENT],
			.flags = (uint8_t)row[CELL_COLUMN_FLAGS],
			.samples = (uint32_t)row[CELL_COLUMN_SAMPLES],
		};

		const struct cell_precedent last = cell_precedent(&model, cell->cpu);

		cell->weight = predict_weight(&last, cell->samples) +
			       (uint64_t)unzigzag(row[CELL_COLUMN_WEIGHT]);

		const uint32_t bits = predict_seconds(&last, cell->weight) +
				      (uint32_t)unzigzag(row[CELL_COLUMN_SECONDS]);

		memcpy(&cell->cpu_seconds, &bits, sizeof(bits));
		if (!isfinite(cell->cpu_seconds))
			return false;
		cell_model_learn(&model, cell);
		*frames += definitions_stack_frames(&decoder->definitions, cell->stack);
	}
	return !table.failed;
}

static void add_details(struct decoder *decoder, const struct message_field *field)
{
	struct definition_reader *definitions = &decoder->definitions;
	struct row_reader table;
	const uint64_t *row = table.row;
	bool is_cut;

	decoder->details.count = 0;
	for (rows_open(&table, field, DETAIL_COLUMNS); rows_next(&table);) {
		const uint64_t reason = row[DETAIL_COLUMN_REASON];
		struct detail detail = {
			.dso = NO_INDEX,
			.pid = (int)(row[DETAIL_COLUMN_PID] - 1),
			.offset = column_sum(&table, DETAIL_COLUMN_OFFSET_STEP),
			.location = NO_INDEX,
			.level = (char)row[DETAIL_COLUMN_LEVEL],
			.uninterruptible = row[DETAIL_COLUMN_UNINTERRUPTIBLE],
			.reason = reason <= WAIT_GIL ? (enum wait_reason)reason : WAIT_OTHER,
			.waker_stack = NO_INDEX,
			.waker = name_of_number(&definitions->texts, row[DETAIL_COLUMN_WAKER]),
		};

		if (row[DETAIL_COLUMN_DSO])
			detail.dso = definitions_place_dso(definitions, row[DETAIL_COLUMN_DSO]);
		/* A variable is in the file behind the address. */
		if (row[DETAIL_COLUMN_DSO] && row[DETAIL_COLUMN_LOCATION])
			detail.location = definitions_place_location(definitions,
								     row[DETAIL_COLUMN_LOCATION]);
		if (row[DETAIL_COLUMN_WAKER_STACK])
			detail.waker_stack = definitions_place_stack(
				definitions, row[DETAIL_COLUMN_WAKER_STACK], &is_cut);
		array_push(&decoder->details, builder_detail(&definitions->builder, &detail));
	}
}

static void add_pending(struct decoder *decoder, bool continued)
{
	array_each(cell, &decoder->pending) {
		cell->flags ^= continued ? CELL_PENDING | CELL_CONTINUED : 0;
		builder_add(&decoder->definitions.builder, cell);
	}
	decoder->pending.count = 0;
}

static void add_cells(struct decoder *decoder)
{
	struct definition_reader *definitions = &decoder->definitions;
	struct builder *builder = &definitions->builder;
	int events[INTERVAL_EVENT_LIMIT];
	size_t count = 0;
	bool is_cut;

	for (size_t i = 0; i < decoder->packet_events.count; i++)
		events[i] = builder_add_event(builder, &decoder->packet_events.items[i]);
	add_pending(decoder, true);
	array_each(cell, &decoder->cells) {
		if (events[cell->event] < 0)
			continue;
		cell->event = events[cell->event];
		cell->stack = definitions_place_stack(definitions, cell->stack, &is_cut);
		cell->thread = definitions_place_thread(definitions, cell->thread);
		if (cell->detail != NO_INDEX)
			cell->detail = decoder->details.items[cell->detail];
		if (is_cut && cell->flags & CELL_HAS_STACK)
			cell->flags |= CELL_STACK_CUT;
		if (decoder->options.without_cpus)
			cell->cpu = NO_ID;
		if (cell->flags & CELL_PENDING)
			array_push(&decoder->pending, *cell);
		else
			decoder->cells.items[count++] = *cell;
	}
	builder_add_all(builder, decoder->cells.items, count);
}

static void add_short_lives(struct definition_reader *definitions,
			    const struct message_field *field)
{
	struct row_reader table;

	for (rows_open(&table, field, LIFE_COLUMNS); rows_next(&table);)
		idmap_put(&definitions->builder.interval->short_lives,
			  definitions_life(definitions, column_sum(&table, LIFE_COLUMN_LIFE_STEP)))
			->number = table.row[LIFE_COLUMN_ID];
}

static void sum_counts(struct decoder *decoder)
{
	if (decoder->counts.count < 2)
		return;

	struct counts *sum = counts_merge((const struct counts *const *)decoder->counts.items,
					  decoder->counts.count);

	forget_counts(decoder);
	array_push(&decoder->counts, sum);
}

/* They are summed once they outweigh the sum so far, which keeps both memory and copying small. */
static void add_counts(struct decoder *decoder, struct counts *counts)
{
	array_push(&decoder->counts, counts);
	decoder->count_bytes += counts_bytes(counts);
	if (decoder->count_bytes > 8 * counts_bytes(decoder->counts.items[0]))
		sum_counts(decoder);
}

bool decoder_add(struct decoder *decoder, const struct packet *packet, struct error *error)
{
	struct definition_reader *definitions = &decoder->definitions;
	CLEANUP(signal_table_deinit) struct signal_table signals = {};
	struct message_field fields[INTERVAL_FIELDS];
	int64_t frames = 0;

	if (!define(decoder, packet, fields, error))
		return false;

	const size_t details = count_rows(&fields[INTERVAL_DETAILS], DETAIL_COLUMNS);

	if (!read_events(decoder, packet))
		return error_set(error, "an interval's events are malformed, or more than %d",
				 INTERVAL_EVENT_LIMIT);
	if (details > DEFINITION_LIMIT ||
	    !read_cells(decoder, &fields[INTERVAL_CELLS], details, &frames))
		return error_set(error, "an interval's samples are malformed or too many");
	definitions_charge(definitions, frames);
	if (!is_affordable(decoder, error)) {
		definitions_charge(definitions, -frames);
		return false;
	}
	if (fields[INTERVAL_SIGNALS].bytes.at &&
	    !signals_decode(&signals, fields[INTERVAL_SIGNALS].bytes, &definitions->texts))
		return error_set(error, "an interval's signals are malformed or too many");
	if (fields[INTERVAL_COUNTS].bytes.at) {
		struct counts *counts =
			counts_decode(fields[INTERVAL_COUNTS].bytes, &definitions->texts);

		if (!counts)
			return error_set(error, "an interval's counts are malformed or too many");
		add_counts(decoder, counts);
	}
	signal_table_add_all(&definitions->builder.interval->signals, &signals);
	add_details(decoder, &fields[INTERVAL_DETAILS]);
	add_cells(decoder);
	add_short_lives(definitions, &fields[INTERVAL_SHORT_LIVES]);
	decoder->gaps += fields[INTERVAL_GAPS].number;
	decoder->wall_offset = packet->mark.wall_offset;
	return true;
}

struct interval *decoder_seal(struct decoder *decoder, uint64_t start, uint64_t end,
			      const struct topology *topology)
{
	add_pending(decoder, false);

	struct interval *interval =
		definitions_seal_interval(&decoder->definitions, start, end, topology);

	interval->wall_offset = decoder->wall_offset;
	interval->gaps = MIN(decoder->gaps, end - start);
	decoder->gaps = 0;
	sum_counts(decoder);
	if (decoder->counts.count)
		interval->counts = decoder->counts.items[--decoder->counts.count];
	forget_counts(decoder);
	definitions_begin_interval(&decoder->definitions);
	return interval;
}

struct dso *decoder_take_changed(struct decoder *decoder)
{
	struct stored_dsos *dsos = &decoder->definitions.stored;

	return dsos->changed.count ? dsos->changed.items[--dsos->changed.count] : NULL;
}
