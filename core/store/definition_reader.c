#include "core/store/definition_reader.h"

#include "core/store/fields.h"
#include "core/store/rows.h"
#include "core/store/schema.h"

/* The place of the definition with that number, or SIZE_MAX. */
#define place_of(table, number) numbering_find(&(table)->numbering, (table)->all.count, number)

/* A pointer to it, or NULL. */
#define find(table, number)                                                                        \
	({                                                                                         \
		const size_t place_ = place_of(table, number);                                     \
		place_ == SIZE_MAX ? NULL : &(table)->all.items[place_];                           \
	})

enum {
	DSO_WORK = 1 << 15,
	STACK_WORK = 8,
	NAME_BYTES_A_STEP = 2,
};

#define forget(table) (array_free(&(table)->all), array_free(&(table)->numbering.jumps))

static void forget_all(struct definition_reader *reader)
{
	array_each(text, &reader->texts.defined)
		free(*text);
	array_free(&reader->texts.defined);
	array_free(&reader->texts.numbering.jumps);
	forget(&reader->dsos);
	forget(&reader->functions);
	forget(&reader->frames);
	forget(&reader->locations);
	forget(&reader->stacks);
	forget(&reader->threads);
}

void definitions_restart(struct definition_reader *reader, uint64_t run)
{
	forget_all(reader);
	stored_dsos_sweep(&reader->stored);
	reader->run = run;
}

void definition_reader_deinit(struct definition_reader *reader)
{
	if (reader->builder.interval)
		interval_release(definitions_seal_interval(reader, 0, 0, NULL));
	forget_all(reader);
	stored_dsos_deinit(&reader->stored);
	array_free(&reader->path);
}

static bool read_texts(struct text_reader *texts, const struct message_field *fields)
{
	struct cursor bytes = fields[INTERVAL_TEXTS].bytes;

	if (bytes.left && !numbering_continue(&texts->numbering, texts->defined.count,
					      fields[INTERVAL_FIRST_TEXT].number))
		return false;
	for (const char *text; bytes.left && (text = cursor_text(&bytes));) {
		if (texts->defined.count == DEFINITION_LIMIT)
			return false;
		array_push(&texts->defined, mem_strndup(text, strnlen(text, FUNCTION_NAME_LIMIT)));
	}
	return !bytes.failed;
}

static bool read_dsos(struct definition_reader *reader, struct cursor body, uint64_t first)
{
	if (!first)
		return true;
	if (!numbering_continue(&reader->dsos.numbering, reader->dsos.all.count, first))
		return false;
	for (struct message_field field; message_next_field(&body, &field);) {
		if (field.tag != INTERVAL_DSO)
			continue;

		struct dso *dso = stored_dsos_define(&reader->stored, field.bytes, reader->run);

		if (!dso || !definitions_charge(reader, DSO_WORK))
			return false;
		array_push(&reader->dsos.all, dso);
	}
	return true;
}

static struct dso *find_dso(const struct definition_reader *reader, uint64_t number)
{
	struct dso *const *dso = find(&reader->dsos, number);

	return dso ? *dso : NULL;
}

static bool read_function(struct definition_reader *reader, struct row_reader *table)
{
	const uint64_t *row = table->row;
	const uint64_t name = column_sum(table, FUNCTION_COLUMN_NAME_STEP);
	const uint64_t start = column_sum(table, FUNCTION_COLUMN_START_STEP);
	const uint64_t size = row[FUNCTION_COLUMN_SIZE];
	const char *text = text_of_number(&reader->texts, name);
	struct defined_function *function = array_extend(&reader->functions.all, 1);

	*function = (struct defined_function){
		name && !text ? NULL : find_dso(reader, row[FUNCTION_COLUMN_DSO]),
		{ .id = row[FUNCTION_COLUMN_NAMESAKE],
		  .start = size ? start : 0,
		  .end = size ? start + size : 0,
		  .name = text,
		  .first_line = (uint32_t)row[FUNCTION_COLUMN_FIRST_LINE],
		  .kind = text	 ? FUNCTION_NAMED
			  : size ? FUNCTION_UNNAMED
				 : FUNCTION_ADDRESS,
		  .idle = row[FUNCTION_COLUMN_IDLE] }
	};
	return function->frame.end >= function->frame.start;
}

/* The frame so many back, if it is of that DSO; else a zeroed one. */
static struct defined_frame earlier_frame(const struct definition_reader *reader, uint64_t number,
					  uint64_t back, const struct dso *dso)
{
	const struct defined_frame *frame = find(&reader->frames, number - back);

	return frame && frame->dso == dso ? *frame : (struct defined_frame){};
}

static uint32_t name_work(const char *name)
{
	return name ? strlen(name) / NAME_BYTES_A_STEP : 0;
}

static bool read_frame(struct definition_reader *reader, struct row_reader *table)
{
	const uint64_t *row = table->row;
	const uint64_t function_number = column_sum(table, FRAME_COLUMN_FUNCTION_STEP);
	const struct defined_function *function = find(&reader->functions, function_number);
	const uint64_t line = column_sum(table, FRAME_COLUMN_LINE_STEP);
	struct dso *dso = function ? function->dso : NULL;
	const struct defined_frame caller =
		earlier_frame(reader, table->number, row[FRAME_COLUMN_CALLER], dso);
	const struct defined_frame source =
		earlier_frame(reader, table->number, row[FRAME_COLUMN_SOURCE], dso);
	const char *file = name_of_number(&reader->texts, row[FRAME_COLUMN_FILE]);
	const uint32_t own_work = name_work(function ? function->frame.name : NULL);
	struct defined_frame defined = {};

	if (caller.depth >= FRAME_DEPTH_LIMIT || source.depth >= FRAME_DEPTH_LIMIT)
		return false;
	/* An inlined function always has a name. */
	if (dso && (!row[FRAME_COLUMN_CALLER] || (caller.frame && function->frame.name))) {
		struct frame frame = function->frame;

		frame.caller = caller.frame;
		frame.source = source.frame;
		frame.file = file;
		frame.line = file ? (uint32_t)line : 0;
		defined =
			(struct defined_frame){ dso, stored_dso_frame(&reader->stored, dso, &frame),
						MAX(caller.depth, source.depth) + 1,
						.work = caller.work + own_work };
	}
	array_push(&reader->frames.all, defined);
	return definitions_charge(reader, own_work + name_work(file));
}

static bool read_location(struct definition_reader *reader, struct row_reader *table)
{
	const uint64_t number = column_sum(table, LOCATION_COLUMN_FRAME_STEP);
	struct dso *dso = find_dso(reader, table->row[LOCATION_COLUMN_DSO]);
	const struct defined_frame innermost = earlier_frame(reader, number, 0, dso);
	const struct frame *frame = innermost.frame;
	const uint64_t offset = column_sum(table, LOCATION_COLUMN_OFFSET_STEP) +
				(frame ? frame_compiled(frame)->start : 0);
	const bool is_data = table->row[LOCATION_COLUMN_IS_DATA];

	/* No answer will come later, so the address itself stands for its function. */
	if (dso && !number && !is_data && !stored_dso_is_opaque(dso))
		frame = stored_dso_frame(&reader->stored, dso,
					 &(struct frame){ .kind = FUNCTION_ADDRESS });
	array_push(&reader->locations.all,
		   (struct defined_location){ number && !frame ? NULL : dso, frame, offset,
					      .is_data = is_data, .depth = MAX(innermost.depth, 1),
					      .work = innermost.work });
	return definitions_charge(reader, innermost.work);
}

static uint32_t place_or_lost(size_t place)
{
	return place == SIZE_MAX ? LOST_DEFINITION : (uint32_t)place;
}

static const struct defined_location *location_at(const struct definition_reader *reader,
						  uint32_t place)
{
	static const struct defined_location lost = { .depth = 1 };

	return place == LOST_DEFINITION ? &lost : &reader->locations.all.items[place];
}

/* A call tree finds each inlined frame by walking out from the innermost. */
static bool charge_stack(struct definition_reader *reader, uint32_t location)
{
	const int64_t depth = location_at(reader, location)->depth;

	return definitions_charge(reader, STACK_WORK + depth * depth / 2);
}

/* It is charged here too, so that the first use is paid for before any of it is done. */
static bool read_stack(struct definition_reader *reader, struct row_reader *table)
{
	const uint64_t back = table->row[STACK_COLUMN_PARENT];
	struct defined_stack stack = {
		back ? place_or_lost(place_of(&reader->stacks, table->number - back)) : NO_INDEX,
		place_or_lost(place_of(&reader->locations, table->row[STACK_COLUMN_LOCATION])),
		.depth = 1,
	};

	stack.frames = location_at(reader, stack.location)->depth;
	stack.is_cut = stack.parent == LOST_DEFINITION;
	if (stack.parent < LOST_DEFINITION) {
		stack.depth += reader->stacks.all.items[stack.parent].depth;
		stack.frames += reader->stacks.all.items[stack.parent].frames;
		stack.is_cut = reader->stacks.all.items[stack.parent].is_cut;
	}
	if (stack.depth > STORED_DEPTH_LIMIT)
		return false;
	array_push(&reader->stacks.all, stack);
	return charge_stack(reader, stack.location);
}

uint32_t definitions_stack_frames(const struct definition_reader *reader, uint64_t number)
{
	const struct defined_stack *stack = find(&reader->stacks, number);

	return stack ? stack->frames : 1;
}

static bool read_thread(struct definition_reader *reader, struct row_reader *table)
{
	const struct text_reader *texts = &reader->texts;
	const uint64_t *row = table->row;
	const uint64_t pid = column_sum(table, THREAD_COLUMN_PID_STEP);
	const char *process_comm =
		name_of_number(texts, row[THREAD_COLUMN_PROCESS_COMM]) ?: DAMAGED_NAME;
	const struct thread thread = {
		(int)pid,
		(int)(pid + (uint64_t)unzigzag(row[THREAD_COLUMN_TID])),
		(int)(row[THREAD_COLUMN_UID] - 1),
		definitions_life(reader, column_sum(table, THREAD_COLUMN_LIFE_STEP)),
		name_of_number(texts, row[THREAD_COLUMN_COMM]) ?: DAMAGED_NAME,
		process_comm,
		name_of_number(texts, row[THREAD_COLUMN_CGROUP]),
		name_of_number(texts, row[THREAD_COLUMN_CMDLINE]),
		row[THREAD_COLUMN_SHORT_LIVED] == 1 ? short_lived_id(process_comm)
						    : row[THREAD_COLUMN_SHORT_LIVED],
	};

	array_push(&reader->threads.all, (struct defined_thread){ .thread = thread });
	return true;
}

bool definitions_read(struct definition_reader *reader, struct cursor body,
		      const struct message_field *fields, struct error *error)
{
	const struct {
		const char *name;
		unsigned field;
		size_t width;
		struct numbering *numbering;
		const size_t *count;
		bool (*read)(struct definition_reader *reader, struct row_reader *table);
	} tables[] = {
#define TABLE(name, field, width, read)                                                            \
	{ #name, field, width, &reader->name.numbering, &reader->name.all.count, read }
		TABLE(functions, INTERVAL_FUNCTIONS, FUNCTION_COLUMNS, read_function),
		TABLE(frames, INTERVAL_FRAMES, FRAME_COLUMNS, read_frame),
		TABLE(locations, INTERVAL_LOCATIONS, LOCATION_COLUMNS, read_location),
		TABLE(stacks, INTERVAL_STACKS, STACK_COLUMNS, read_stack),
		TABLE(threads, INTERVAL_THREADS, THREAD_COLUMNS, read_thread),
#undef TABLE
	};

	if (!read_texts(&reader->texts, fields))
		return error_set(error, "an interval's texts are malformed");
	if (!read_dsos(reader, body, fields[INTERVAL_FIRST_DSO].number))
		return error_set(error, "an interval's DSOs are malformed");
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		struct row_reader table;

		rows_open(&table, &fields[tables[i].field], tables[i].width);

		bool valid =
			!table.columns[0].left ||
			numbering_continue(tables[i].numbering, *tables[i].count, table.number + 1);

		while (valid && rows_next(&table))
			valid = *tables[i].count < DEFINITION_LIMIT &&
				tables[i].read(reader, &table);
		if (!valid || table.failed)
			return error_set(error,
					 "an interval's %s are malformed, too many or too deep",
					 tables[i].name);
	}
	return true;
}

void definitions_begin_interval(struct definition_reader *reader)
{
	reader->filling++;
	builder_init(&reader->builder, 0);
}

struct interval *definitions_seal_interval(struct definition_reader *reader, uint64_t start,
					   uint64_t end, const struct topology *topology)
{
	reader->builder.interval->start = start;

	struct interval *interval = builder_seal(&reader->builder, end, topology);

	interval->answers->frames = array_trim(&reader->placed_frames);
	memset(&reader->placed_frames, 0, sizeof(reader->placed_frames));
	return interval;
}

static bool is_placed(const struct definition_reader *reader,
		      const struct interval_place *placement)
{
	return placement->filling == reader->filling;
}

static uint32_t set_placed(const struct definition_reader *reader, struct interval_place *placement,
			   size_t index)
{
	*placement = (struct interval_place){ reader->filling, (uint32_t)index };
	return placement->index;
}

uint32_t definitions_place_dso(struct definition_reader *reader, uint64_t number)
{
	return builder_dso(&reader->builder,
			   find_dso(reader, number) ?: stored_dsos_damaged(&reader->stored));
}

/* Definitions are distinct already, so these go into the interval with no look-up. */
static uint32_t place_location(struct definition_reader *reader, uint32_t place)
{
	struct defined_location *defined =
		place == LOST_DEFINITION ? NULL : &reader->locations.all.items[place];
	const bool is_lost = !defined || !defined->dso;
	struct interval_place *placed = is_lost ? &reader->lost_location : &defined->placed;
	struct interval *interval = reader->builder.interval;

	if (is_placed(reader, placed))
		return placed->index;

	const struct frame *frame = is_lost ? NULL : defined->frame;
	const struct location location = {
		builder_dso(&reader->builder,
			    is_lost ? stored_dsos_damaged(&reader->stored) : defined->dso),
		!is_lost && defined->is_data,
		frame ? frame->born : 0,
		is_lost ? 0 : defined->offset,
	};

	definitions_charge(reader, location_at(reader, place)->work);
	array_push(&interval->locations, location);
	array_push(&reader->placed_frames, frame);
	return set_placed(reader, placed, interval->locations.count - 1);
}

uint32_t definitions_place_location(struct definition_reader *reader, uint64_t number)
{
	return place_location(reader, place_or_lost(place_of(&reader->locations, number)));
}

static uint32_t push_stack(struct definition_reader *reader, struct interval_place *placed,
			   uint32_t parent, uint32_t location)
{
	struct interval *interval = reader->builder.interval;

	if (is_placed(reader, placed))
		return placed->index;
	charge_stack(reader, location);
	array_push(&interval->stacks, (struct stack){ parent, place_location(reader, location) });
	return set_placed(reader, placed, interval->stacks.count - 1);
}

uint32_t definitions_place_stack(struct definition_reader *reader, uint64_t number, bool *is_cut)
{
	struct defined_stack *stacks = reader->stacks.all.items;
	uint32_t at = place_or_lost(place_of(&reader->stacks, number));

	*is_cut = at == LOST_DEFINITION || stacks[at].is_cut;
	for (; at < LOST_DEFINITION && !is_placed(reader, &stacks[at].placed);
	     at = stacks[at].parent)
		array_push(&reader->path, at);

	uint32_t index = at == NO_INDEX ? NO_INDEX
			 : at == LOST_DEFINITION
				 ? push_stack(reader, &reader->lost_stack, NO_INDEX, at)
				 : stacks[at].placed.index;

	while (reader->path.count) {
		struct defined_stack *stack = &stacks[reader->path.items[--reader->path.count]];

		index = push_stack(reader, &stack->placed, index, stack->location);
	}
	return index;
}

uint32_t definitions_place_thread(struct definition_reader *reader, uint64_t number)
{
	static const struct thread lost = { NO_ID, NO_ID, NO_ID, .comm = DAMAGED_NAME,
					    .process_comm = DAMAGED_NAME };
	struct defined_thread *defined = find(&reader->threads, number);

	if (!defined)
		return builder_thread(&reader->builder, &lost);
	if (is_placed(reader, &defined->placed))
		return defined->placed.index;

	const uint32_t index = builder_thread(&reader->builder, &defined->thread);

	reader->builder.interval->threads.items[index].short_lived =
		defined->thread.short_lived
			?: reader->builder.interval->threads.items[index].short_lived;
	return set_placed(reader, &defined->placed, index);
}
