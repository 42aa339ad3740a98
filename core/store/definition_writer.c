#include "core/store/definition_writer.h"

#include "core/model/stack.h"
#include "core/store/schema.h"

/* Nothing more will be learned of a DSO that has not loaded by now. */
static const struct symbol_info *info_of(const struct dso *dso)
{
	static const struct symbol_info unread = { .origin = "not read in time", .opaque = true };

	return dso_symbol_info(dso) ?: &unread;
}

/* A DSO is defined again when what is known of its symbols has changed. */
static uint32_t define_dso(struct definition_writer *writer, struct dso *dso)
{
	const struct symbol_info *info = info_of(dso);
	const uint64_t state = hash_text(hash_text(info->opaque, info->origin), info->advice);
	struct idmap_entry *entry = idmap_put(&writer->dso_numbers, hash_mix(state, dso->serial));

	if (!entry->number) {
		array_push(&writer->dsos, dso_hold(dso));
		entry->number = writer->dsos.count;
	}
	return entry->number;
}

static void write_dso(const struct dso *dso, struct message *out)
{
	const struct symbol_info *info = info_of(dso);
	const struct build_id *build = dso_build_id(dso);
	struct message fields = {}, segments = {};

	message_add_number(&fields, STORED_DSO_KIND, dso->kind);
	message_add_text(&fields, STORED_DSO_PATH, dso->path ?: dso->name);
	message_add_number(&fields, STORED_DSO_PID, (uint32_t)dso->pid + 1);
	message_add_number(&fields, STORED_DSO_MAJOR, dso->id.major);
	message_add_number(&fields, STORED_DSO_MINOR, dso->id.minor);
	message_add_number(&fields, STORED_DSO_INODE, dso->id.inode);
	message_add_number(&fields, STORED_DSO_GENERATION, dso->id.generation);
	message_add_number(&fields, STORED_DSO_STAMP, build ? 0 : dso->id.stamp);
	if (build)
		message_add_bytes(&fields, STORED_DSO_BUILD_ID, build->bytes, build->size);
	message_add_number(&fields, STORED_DSO_OPAQUE, info->opaque);
	message_add_text(&fields, STORED_DSO_ORIGIN, info->origin);
	message_add_text(&fields, STORED_DSO_SYMBOLS_PATH, info->path);
	message_add_text(&fields, STORED_DSO_ADVICE, info->advice);
	array_each(segment, &info->segments) {
		message_add_varint(&segments, segment->offset);
		message_add_varint(&segments, segment->address);
		message_add_varint(&segments, segment->size);
	}
	message_nest(&fields, STORED_DSO_SEGMENTS, &segments);
	message_nest(out, INTERVAL_DSO, &fields);
}

/* A function whose name is still loading is kept as one that has none. */
static const char *name_of(const struct frame *frame)
{
	return frame->kind == FUNCTION_NAMED ? frame->name : NULL;
}

static uint32_t define_function(struct definition_writer *writer, uint32_t dso,
				const struct frame *frame, const char *name)
{
	const uint64_t parts[] = { dso, frame->id, frame->start, frame->end, (uintptr_t)name };
	struct row_writer *rows = &writer->functions.rows;
	struct idmap_entry *entry =
		idmap_put(&writer->functions.numbers, hash_bytes(0, parts, sizeof(parts)));

	if (entry->number)
		return entry->number;

	const uint64_t row[FUNCTION_COLUMNS] = {
		[FUNCTION_COLUMN_DSO] = dso,
		[FUNCTION_COLUMN_NAME_STEP] = column_step(rows, FUNCTION_COLUMN_NAME_STEP,
							  text_number(&writer->texts, name)),
		[FUNCTION_COLUMN_START_STEP] =
			frame->end ? column_step(rows, FUNCTION_COLUMN_START_STEP, frame->start)
				   : 0,
		[FUNCTION_COLUMN_SIZE] = frame->end ? MAX(frame->end - frame->start, 1) : 0,
		[FUNCTION_COLUMN_KIND] = name	      ? FUNCTION_NAMED
					 : frame->end ? FUNCTION_UNNAMED
						      : FUNCTION_ADDRESS,
		[FUNCTION_COLUMN_IDLE] = frame->idle,
		[FUNCTION_COLUMN_FIRST_LINE] = frame->first_line,
		[FUNCTION_COLUMN_NAMESAKE] = frame->end ? 0 : frame->id >> (64 - NAMESAKE_BITS),
	};

	return entry->number = rows_add(rows, row, COUNT_OF(row));
}

static uint32_t define_frame(struct definition_writer *writer, uint32_t dso,
			     const struct frame *frame)
{
	if (!frame)
		return 0;

	const char *name = name_of(frame);
	const uint64_t key = hash_mix(hash_mix(dso, (uintptr_t)frame), (uintptr_t)name);
	const struct idmap_entry *known = idmap_find(&writer->frames.numbers, key);

	if (known)
		return known->number;

	struct row_writer *rows = &writer->frames.rows;
	const uint32_t caller = define_frame(writer, dso, frame->caller);
	const uint32_t source = define_frame(writer, dso, frame->source);
	const uint32_t function = define_function(writer, dso, frame, name);
	const uint64_t row[FRAME_COLUMNS] = {
		[FRAME_COLUMN_FUNCTION_STEP] =
			column_step(rows, FRAME_COLUMN_FUNCTION_STEP, function),
		[FRAME_COLUMN_FILE] = text_number(&writer->texts, frame->file),
		[FRAME_COLUMN_LINE_STEP] = column_step(rows, FRAME_COLUMN_LINE_STEP, frame->line),
		[FRAME_COLUMN_CALLER] = caller ? rows_next_number(rows) - caller : 0,
		[FRAME_COLUMN_SOURCE] = source ? rows_next_number(rows) - source : 0,
	};

	return idmap_put(&writer->frames.numbers, key)->number = rows_add(rows, row, COUNT_OF(row));
}

static uint64_t location_key(const struct interval *interval, const uint32_t *dsos, uint32_t index)
{
	const struct location *location = &interval->locations.items[index];
	const struct frame *frame = interval->answers->frames[index];
	const struct frame *compiled = frame_compiled(frame);
	const uint64_t kind = (uint64_t)dsos[location->dso] << 2 | location->is_data << 1 |
			      (frame && name_of(compiled));

	return hash_mix(hash_mix(kind, (uintptr_t)frame), location->offset);
}

static uint32_t define_location(struct definition_writer *writer, const struct interval *interval,
				const uint32_t *dsos, uint32_t index)
{
	const uint64_t key = location_key(interval, dsos, index);
	struct idmap_entry *entry = idmap_put(&writer->locations.numbers, key);

	if (entry->number)
		return entry->number;

	struct row_writer *rows = &writer->locations.rows;
	const struct location *location = &interval->locations.items[index];
	const struct frame *frame = interval->answers->frames[index];
	const uint64_t start =
		frame && frame_compiled(frame)->end ? frame_compiled(frame)->start : 0;
	const uint64_t row[LOCATION_COLUMNS] = {
		[LOCATION_COLUMN_DSO] = dsos[location->dso],
		[LOCATION_COLUMN_FRAME_STEP] =
			column_step(rows, LOCATION_COLUMN_FRAME_STEP,
				    define_frame(writer, dsos[location->dso], frame)),
		[LOCATION_COLUMN_OFFSET_STEP] =
			column_step(rows, LOCATION_COLUMN_OFFSET_STEP, location->offset - start),
		[LOCATION_COLUMN_IS_DATA] = location->is_data,
	};

	return entry->number = rows_add(rows, row, COUNT_OF(row));
}

static int compare_locations(const void *first, const void *second, void *locations)
{
	const struct location *a = (struct location *)locations + *(const uint32_t *)first;
	const struct location *b = (struct location *)locations + *(const uint32_t *)second;

	return COMPARE(a->dso, b->dso) ?: COMPARE(a->offset, b->offset);
}

/* New ones are defined in order of address, which keeps the steps small. */
static void define_locations(struct definition_writer *writer, const struct interval *interval,
			     const struct interval_numbers *numbers)
{
	autofree uint32_t *fresh = mem_resize(NULL, interval->locations.count, sizeof(*fresh));
	size_t count = 0;

	for (uint32_t i = 0; i < interval->locations.count; i++) {
		const struct idmap_entry *known = idmap_find(
			&writer->locations.numbers, location_key(interval, numbers->dsos, i));

		if (known)
			numbers->locations[i] = known->number;
		else
			fresh[count++] = i;
	}
	qsort_r(fresh, count, sizeof(*fresh), compare_locations, interval->locations.items);
	for (size_t i = 0; i < count; i++)
		numbers->locations[fresh[i]] =
			define_location(writer, interval, numbers->dsos, fresh[i]);
}

static uint32_t define_stack(struct definition_writer *writer, uint32_t parent, uint32_t location)
{
	struct row_writer *rows = &writer->stacks.rows;
	struct idmap_entry *entry =
		idmap_put(&writer->stacks.numbers, (uint64_t)parent << 32 | location);
	const uint64_t row[STACK_COLUMNS] = {
		[STACK_COLUMN_LOCATION] = location,
		[STACK_COLUMN_PARENT] = parent ? rows_next_number(rows) - parent : 0,
	};

	return entry->number = entry->number ?: rows_add(rows, row, COUNT_OF(row));
}

static uint32_t define_thread(struct definition_writer *writer, const struct thread *thread)
{
	struct text_writer *texts = &writer->texts;
	struct row_writer *rows = &writer->threads.rows;
	uint64_t row[THREAD_COLUMNS] = {
		[THREAD_COLUMN_PID_STEP] = thread->pid,
		[THREAD_COLUMN_TID] = zigzag((int64_t)thread->tid - thread->pid),
		[THREAD_COLUMN_UID] = (uint32_t)thread->uid + 1,
		[THREAD_COLUMN_LIFE_STEP] = thread->life,
		[THREAD_COLUMN_SHORT_LIVED] =
			thread->short_lived == short_lived_id(thread->process_comm)
				? 1
				: thread->short_lived,
	};

	row[THREAD_COLUMN_COMM] = text_number(texts, thread->comm);
	row[THREAD_COLUMN_PROCESS_COMM] = text_number(texts, thread->process_comm);
	row[THREAD_COLUMN_CGROUP] = text_number(texts, thread->cgroup);
	row[THREAD_COLUMN_CMDLINE] = texts->with_cmdlines ? text_number(texts, thread->cmdline) : 0;

	struct idmap_entry *entry =
		idmap_put(&writer->threads.numbers, hash_bytes(0, row, sizeof(row)));

	if (entry->number)
		return entry->number;
	row[THREAD_COLUMN_PID_STEP] = column_step(rows, THREAD_COLUMN_PID_STEP, thread->pid);
	row[THREAD_COLUMN_LIFE_STEP] = column_step(rows, THREAD_COLUMN_LIFE_STEP, thread->life);
	return entry->number = rows_add(rows, row, COUNT_OF(row));
}

void definitions_add(struct definition_writer *writer, const struct interval *interval,
		     struct interval_numbers *numbers)
{
	*numbers = (struct interval_numbers){
		mem_alloc(interval->dsos.count, sizeof(uint32_t)),
		mem_alloc(interval->locations.count, sizeof(uint32_t)),
		mem_alloc(interval->stacks.count, sizeof(uint32_t)),
		mem_alloc(interval->threads.count, sizeof(uint32_t)),
	};
	interval_symbolize(interval);
	for (size_t i = 0; i < interval->dsos.count; i++)
		numbers->dsos[i] = define_dso(writer, interval->dsos.items[i]);
	define_locations(writer, interval, numbers);
	for (size_t i = 0; i < interval->stacks.count; i++) {
		const struct stack stack = interval->stacks.items[i];

		numbers->stacks[i] = define_stack(
			writer, stack.parent == NO_INDEX ? 0 : numbers->stacks[stack.parent],
			numbers->locations[stack.location]);
	}
	for (size_t i = 0; i < interval->threads.count; i++)
		numbers->threads[i] = define_thread(writer, &interval->threads.items[i]);
}

void interval_numbers_deinit(struct interval_numbers *numbers)
{
	free(numbers->dsos);
	free(numbers->locations);
	free(numbers->stacks);
	free(numbers->threads);
}

static void flush_texts(struct definition_writer *writer, struct message *out)
{
	const struct stringset *defined = &writer->texts.defined;
	struct message texts = {};

	if (writer->texts_written == defined->texts.count)
		return;
	message_add_number(out, INTERVAL_FIRST_TEXT, writer->texts_written + 1);
	while (writer->texts_written < defined->texts.count) {
		const char *text = defined->texts.items[writer->texts_written++];
		const size_t size = strlen(text) + 1;

		memcpy(array_extend(&texts.bytes, size), text, size);
	}
	message_nest(out, INTERVAL_TEXTS, &texts);
}

void definitions_flush(struct definition_writer *writer, struct message *out)
{
	flush_texts(writer, out);
	if (writer->dsos_written < writer->dsos.count)
		message_add_number(out, INTERVAL_FIRST_DSO, writer->dsos_written + 1);
	while (writer->dsos_written < writer->dsos.count)
		write_dso(writer->dsos.items[writer->dsos_written++], out);
	rows_flush(&writer->functions.rows, INTERVAL_FUNCTIONS, out);
	rows_flush(&writer->frames.rows, INTERVAL_FRAMES, out);
	rows_flush(&writer->locations.rows, INTERVAL_LOCATIONS, out);
	rows_flush(&writer->stacks.rows, INTERVAL_STACKS, out);
	rows_flush(&writer->threads.rows, INTERVAL_THREADS, out);
}

size_t definitions_count(const struct definition_writer *writer)
{
	/* A DSO that has gone keeps its frames for as long as it is held. */
	enum {
		DSO_WEIGHT = 256,
		TEXT_WEIGHT = 3
	};

	return DSO_WEIGHT * writer->dsos.count + TEXT_WEIGHT * writer->texts_written +
	       writer->functions.rows.written + writer->frames.rows.written +
	       writer->locations.rows.written + writer->stacks.rows.written +
	       writer->threads.rows.written;
}

void definition_writer_deinit(struct definition_writer *writer)
{
	stringset_deinit(&writer->texts.defined);
	idmap_deinit(&writer->dso_numbers);
	array_each(dso, &writer->dsos)
		dso_release(*dso);
	array_free(&writer->dsos);
	idmap_deinit(&writer->functions.numbers);
	idmap_deinit(&writer->frames.numbers);
	idmap_deinit(&writer->locations.numbers);
	idmap_deinit(&writer->stacks.numbers);
	idmap_deinit(&writer->threads.numbers);
	*writer = (struct definition_writer){ .texts.with_cmdlines = writer->texts.with_cmdlines };
}
