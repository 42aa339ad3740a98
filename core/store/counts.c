/* Counts in a stream. The cells go column by column, so that like values lie side by side. */
#include "core/base/clock.h"
#include "core/pmu/counts/layout.h"
#include "core/store/fields.h"
#include "core/store/readings.h"

enum counts_field {
	COUNTS_DURATION = 1,
	COUNTS_THREAD_DURATION,
	COUNTS_WHOLE_CPUS,
	COUNTS_CPU_ROWS,
	COUNTS_EVENTS,	   /* the name and unit of each column after the times */
	COUNTS_SHORTFALLS, /* of each column's two durations, if any has one */
	COUNTS_THREADS,
	COUNTS_STATES, /* a byte for each cell */
	COUNTS_VALUES,
	COUNTS_COVERED,
	COUNTS_MISSED,
	COUNTS_FIELD_COUNT
};

enum cell_state {
	CELL_COUNTED = 1 << 0,
	CELL_ESTIMATED = 1 << 1,
	CELL_HAS_VALUE = 1 << 2, /* the next two bits are for its other two figures */
};

enum cell_figure {
	FIGURE_VALUE,
	FIGURE_COVERED,
	FIGURE_MISSED,
	FIGURE_COUNT
};

/* The columns that every stream starts with. Another time would have to be stored by its name. */
static const enum time_column stored_times[] = {
	COLUMN_DURATION, COLUMN_CAPACITY, COLUMN_BUSY,	COLUMN_USER,	   COLUMN_SYSTEM,
	COLUMN_GUEST,	 COLUMN_IOWAIT,	  COLUMN_STEAL, COLUMN_INTERRUPTS,
};

_Static_assert(COUNT_OF(stored_times) == TIME_COLUMN_COUNT, "each time has its stored place");

/* No sum of these overflows, also as a float. */
#define LARGEST_FIGURE 1e24
#define LONGEST_DURATION (SECOND * 3600 * 24 * 366 * 10)

static size_t column_at(size_t place)
{
	return place < TIME_COLUMN_COUNT ? stored_times[place] : place;
}

/* The CPUs' rows come first, then the threads'. */
static struct count *cell_at(const struct counts *counts, size_t row, size_t column)
{
	const size_t index = row * counts->columns.count + column;

	return index < counts->cpu_cells.count
		       ? &counts->cpu_cells.items[index]
		       : &counts->thread_cells.items[index - counts->cpu_cells.count];
}

static void encode_columns(const struct counts *counts, struct text_writer *texts,
			   struct message *out)
{
	struct message events = {}, shortfalls = {};
	bool falls_short = false;

	for (size_t place = 0; place < counts->columns.count; place++) {
		const struct count_column *column = &counts->columns.items[column_at(place)];

		if (place >= TIME_COLUMN_COUNT) {
			message_add_varint(&events, text_number(texts, column->name));
			message_add_varint(&events, text_number(texts, column->unit));
		}
		message_add_varint(&shortfalls, counts->duration - column->duration);
		message_add_varint(&shortfalls, counts->thread_duration - column->thread_duration);
		falls_short |= column->duration != counts->duration ||
			       column->thread_duration != counts->thread_duration;
	}
	nest_list(out, COUNTS_EVENTS, &events);
	if (falls_short)
		message_nest(out, COUNTS_SHORTFALLS, &shortfalls);
	message_deinit(&shortfalls);
}

static void encode_threads(const struct counts *counts, struct text_writer *texts,
			   struct message *out)
{
	struct message list = {};
	int64_t pid = 0;

	array_each(thread, &counts->threads) {
		message_add_signed(&list, thread->pid - pid);
		pid = thread->pid;
		message_add_signed(&list, thread->tid - pid);
		message_add_varint(&list, text_number(texts, thread->comm));
		message_add_varint(&list, text_number(texts, thread->cgroup));
	}
	nest_list(out, COUNTS_THREADS, &list);
}

static uint8_t encode_cell(const struct count *cell, struct figure_writer *lists)
{
	const double figures[FIGURE_COUNT] = { cell->value, cell->covered, cell->missed };
	uint8_t state = (cell->counted ? CELL_COUNTED : 0) | (cell->estimated ? CELL_ESTIMATED : 0);

	for (enum cell_figure i = 0; i < FIGURE_COUNT; i++)
		if (figures[i] != 0) {
			state |= CELL_HAS_VALUE << i;
			figure_write(&lists[i], figures[i]);
		}
	return state;
}

static void encode_all(const struct counts *counts, struct text_writer *texts, struct message *out)
{
	const size_t cpu_rows = counts->cpu_cells.count / counts->columns.count;
	struct figure_writer lists[FIGURE_COUNT];
	struct message states = {};

	message_add_number(out, COUNTS_DURATION, counts->duration);
	message_add_number(out, COUNTS_THREAD_DURATION, counts->thread_duration);
	message_add_number(out, COUNTS_WHOLE_CPUS, counts->whole_cpus);
	message_add_number(out, COUNTS_CPU_ROWS, cpu_rows);
	encode_columns(counts, texts, out);
	encode_threads(counts, texts, out);
	for (enum cell_figure i = 0; i < FIGURE_COUNT; i++)
		lists[i] = (struct figure_writer){ .previous = (double)counts->duration };
	for (size_t place = 0; place < counts->columns.count; place++)
		for (size_t row = 0; row < cpu_rows + counts->threads.count; row++)
			array_push(&states.bytes,
				   encode_cell(cell_at(counts, row, column_at(place)), lists));
	nest_list(out, COUNTS_STATES, &states);
	for (enum cell_figure i = 0; i < FIGURE_COUNT; i++)
		nest_list(out, COUNTS_VALUES + i, &lists[i].list);
}

void counts_encode(const struct counts *counts, struct text_writer *texts, struct message *out)
{
	struct counts *fewer =
		counts->thread_cells.count > THREAD_CELL_LIMIT ? counts_merge(&counts, 1) : NULL;

	encode_all(fewer ?: counts, texts, out);
	counts_destroy(fewer);
}

struct counts_decoder {
	struct message_field fields[COUNTS_FIELD_COUNT];
	const struct text_reader *texts;
	struct counts *counts;
	ARRAY(int) columns; /* for each stored one; -1 if its name was lost */
};

static bool decode_columns(struct counts_decoder *self)
{
	struct cursor events = self->fields[COUNTS_EVENTS].bytes;
	struct cursor shortfalls = self->fields[COUNTS_SHORTFALLS].bytes;
	struct counts *counts = self->counts;

	for (size_t place = 0; place < TIME_COLUMN_COUNT; place++)
		array_push(&self->columns, (int)stored_times[place]);
	while (events.left && self->columns.count < COUNT_COLUMN_LIMIT) {
		const char *name = name_of_number(self->texts, cursor_varint(&events));
		const char *unit = name_of_number(self->texts, cursor_varint(&events));

		array_push(&self->columns, name ? (int)counts_add_column(counts, name, unit) : -1);
	}
	for (size_t place = 0; place < self->columns.count && shortfalls.left; place++) {
		const uint64_t of_cpus = cursor_varint(&shortfalls);
		const uint64_t of_threads = cursor_varint(&shortfalls);

		if (self->columns.items[place] < 0)
			continue;

		struct count_column *column = &counts->columns.items[self->columns.items[place]];

		column->duration -= MIN(of_cpus, column->duration);
		column->thread_duration -= MIN(of_threads, column->thread_duration);
	}
	return !events.left && !events.failed && !shortfalls.failed;
}

static bool decode_threads(struct counts_decoder *self, size_t count)
{
	struct cursor list = self->fields[COUNTS_THREADS].bytes;
	uint64_t pid = 0;

	for (size_t i = 0; i < count; i++) {
		pid += (uint64_t)cursor_signed(&list);

		const uint64_t tid = pid + (uint64_t)cursor_signed(&list);
		struct counted_thread thread = { .pid = (int)pid, .tid = (int)tid };

		thread.comm = name_of_number(self->texts, cursor_varint(&list));
		thread.cgroup = name_of_number(self->texts, cursor_varint(&list));
		counts_thread_row(self->counts, &thread);
		if (list.failed || self->counts->threads.count != i + 1)
			return false;
	}
	return !list.left;
}

/* The states tell how many threads there are, so no row is made that the message does not hold. */
static bool decode_rows(struct counts_decoder *self, size_t rows)
{
	const uint64_t cpu_rows = self->fields[COUNTS_CPU_ROWS].number;

	if (cpu_rows > MIN(rows, CPU_LIMIT + 1) ||
	    (rows - cpu_rows) * self->columns.count > THREAD_CELL_LIMIT)
		return false;
	if (cpu_rows)
		counts_cpu_row(self->counts, ANY_CPU + (int)cpu_rows - 1);
	return decode_threads(self, rows - cpu_rows);
}

/* One with a figure that no counter could give is not counted. */
static struct count decode_cell(uint8_t state, struct figure_reader *lists)
{
	double figures[FIGURE_COUNT] = {};
	bool possible = true;

	for (enum cell_figure i = 0; i < FIGURE_COUNT; i++)
		if (state & CELL_HAS_VALUE << i) {
			figures[i] = figure_read(&lists[i]);
			possible &=
				figures[i] >= (i != FIGURE_VALUE) && figures[i] <= LARGEST_FIGURE;
		}
	if (!possible)
		return (struct count){};
	return (struct count){ figures[FIGURE_VALUE], (float)figures[FIGURE_COVERED],
			       (float)figures[FIGURE_MISSED], state & CELL_COUNTED,
			       state & CELL_ESTIMATED };
}

static bool decode_cells(struct counts_decoder *self)
{
	const struct cursor states = self->fields[COUNTS_STATES].bytes;
	const size_t rows = states.left / self->columns.count;
	const uint8_t *state = states.at;
	struct figure_reader lists[FIGURE_COUNT];
	bool ok = true;

	if (states.left % self->columns.count || !decode_rows(self, rows))
		return false;
	for (enum cell_figure i = 0; i < FIGURE_COUNT; i++)
		lists[i] = (struct figure_reader){ self->fields[COUNTS_VALUES + i].bytes,
						   (double)self->counts->duration };
	array_each(column, &self->columns)
		for (size_t row = 0; row < rows; row++) {
			const struct count cell = decode_cell(*state++, lists);

			if (*column >= 0)
				*cell_at(self->counts, row, (size_t)*column) = cell;
		}
	for (enum cell_figure i = 0; i < FIGURE_COUNT; i++)
		ok &= !lists[i].list.failed;
	return ok;
}

struct counts *counts_decode(struct cursor message, const struct text_reader *texts)
{
	struct counts_decoder self = { .texts = texts };

	if (!message_parse(message, self.fields, COUNTS_FIELD_COUNT))
		return NULL;

	const uint64_t duration = self.fields[COUNTS_DURATION].number;
	const uint64_t thread_duration = self.fields[COUNTS_THREAD_DURATION].number;

	if (MAX(duration, thread_duration) > LONGEST_DURATION)
		return NULL;
	self.counts = counts_create(duration, false);
	self.counts->whole_cpus = self.fields[COUNTS_WHOLE_CPUS].number;
	self.counts->thread_duration = thread_duration;
	array_each(column, &self.counts->columns)
		column->thread_duration = thread_duration;
	if (decode_columns(&self) && decode_cells(&self))
		counts_seal(self.counts);
	else
		counts_destroy(TAKE(self.counts));
	array_free(&self.columns);
	return self.counts;
}
