/* Signals in a stream. Values and texts go signal by signal, so that like ones lie side by side. */
#include "core/base/clock.h"
#include "core/model/record.h"
#include "core/store/fields.h"
#include "core/store/readings.h"

#include <math.h>

enum signals_field {
	SIGNALS_ROWS = 1,
	SIGNALS_LENGTHS, /* each row's seconds, in nanoseconds */
	SIGNALS_VALUES,
	SIGNALS_TEXTS,
	SIGNALS_FIELD_COUNT
};

/* The bits of the number that starts a row. Each of the HAS bits adds a number to it. */
enum row_flag {
	ROW_IN_TARGET = 1 << 0,
	ROW_HAS_TASK = 1 << 1,	/* its id, pid, uid, birth and state: five numbers */
	ROW_HAS_MASKS = 1 << 2, /* the changes in which values and texts are known: two numbers */
	ROW_SUBJECT_SHIFT = 3,
};

/* In these tables the index is the stored number. New ones go at the end. */
static const uint8_t stored_subjects[] = {
	SUBJECT_MACHINE, SUBJECT_CPU, SUBJECT_CGROUP, SUBJECT_PROCESS, SUBJECT_THREAD,
};

static const uint8_t stored_signals[] = {
	[0] = SIGNAL_CPU_TIME,	      [1] = SIGNAL_RUN_DELAY,	 [2] = SIGNAL_TIMESLICES,
	[3] = SIGNAL_DISK_WAIT,	      [4] = SIGNAL_IOWAIT,	 [5] = SIGNAL_STEAL,
	[6] = SIGNAL_INTERRUPT_TIME,  [7] = SIGNAL_CPU_PRESSURE, [8] = SIGNAL_MEMORY_PRESSURE,
	[9] = SIGNAL_IO_PRESSURE,     [10] = SIGNAL_PERIODS,	 [11] = SIGNAL_THROTTLED_PERIODS,
	[12] = SIGNAL_THROTTLED_TIME, [13] = SIGNAL_LIMIT_HITS,	 [14] = SIGNAL_RECLAIMED,
	[15] = SIGNAL_REFAULTED,      [16] = SIGNAL_SWAPPED_IN,	 [17] = SIGNAL_SWAPPED_OUT,
	[18] = SIGNAL_MAJOR_FAULTS,   [19] = SIGNAL_OOM_KILLS,	 [20] = SIGNAL_READ,
	[21] = SIGNAL_WRITTEN,	      [22] = SIGNAL_STUCK_TIME,	 [23] = SIGNAL_GROWTH,
	[24] = SIGNAL_GROWTH_TIME,    [25] = SIGNAL_SWAP,	 [26] = SIGNAL_SWAP_LIMIT,
	[27] = SIGNAL_MEMORY_LIMIT,   [28] = SIGNAL_MEMORY,	 [29] = SIGNAL_ANON,
	[30] = SIGNAL_LOAD,	      [31] = SIGNAL_CPUS,	 [32] = SIGNAL_THREADS,
	[33] = SIGNAL_LAST_CPU,	      [34] = SIGNAL_AGE,
};

static const uint8_t stored_texts[] = {
	TEXT_CGROUP, TEXT_CPU_CGROUP,	TEXT_MEMORY_CGROUP, TEXT_COMM,	     TEXT_CMDLINE,
	TEXT_USER,   TEXT_ALLOWED_CPUS, TEXT_WCHAN,	    TEXT_OOM_VICTIM,
};

_Static_assert(COUNT_OF(stored_subjects) == SUBJECT_COUNT, "each subject has a stored number");
_Static_assert(COUNT_OF(stored_signals) == SIGNAL_COUNT, "each signal has a stored number");
_Static_assert(COUNT_OF(stored_texts) == TEXT_COUNT, "each text has a stored number");
_Static_assert(SIGNAL_COUNT <= 64 && TEXT_COUNT <= 64, "a mask has a bit for each");

/* Which values and texts a row has, by their stored numbers. */
struct masks {
	uint64_t values, texts;
};

static const char *text_to_store(const struct signal_row *row, size_t number,
				 const struct text_writer *texts)
{
	const enum signal_text text = stored_texts[number];

	return text != TEXT_CMDLINE || texts->with_cmdlines ? row->texts[text] : NULL;
}

static struct masks masks_of(const struct signal_row *row, const struct text_writer *texts)
{
	struct masks masks = {};

	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		masks.values |= (uint64_t)!isnan(row->values[stored_signals[i]]) << i;
	for (size_t i = 0; i < TEXT_COUNT; i++)
		masks.texts |= (uint64_t)(text_to_store(row, i, texts) != NULL) << i;
	return masks;
}

/* What a row is stored against: the last row's masks, and the last task's id and birth. */
struct row_context {
	struct masks masks;
	uint64_t id, birth;
};

static void encode_row(const struct signal_row *row, struct masks masks, struct row_context *last,
		       struct message *list)
{
	const uint64_t subject = (uint64_t)INDEX_OF_STORED(stored_subjects, row->subject);
	const bool has_task =
		row->id || row->pid != NO_ID || row->uid != NO_ID || row->birth || row->state;
	const bool has_masks =
		masks.values != last->masks.values || masks.texts != last->masks.texts;

	message_add_varint(list,
			   subject << ROW_SUBJECT_SHIFT | (row->in_target ? ROW_IN_TARGET : 0) |
				   (has_task ? ROW_HAS_TASK : 0) | (has_masks ? ROW_HAS_MASKS : 0));
	if (has_task) {
		message_add_signed(list, row->id - (int64_t)last->id);
		message_add_signed(list, (int64_t)row->pid - row->id);
		message_add_signed(list, row->uid);
		message_add_signed(list, (int64_t)(row->birth - last->birth));
		message_add_varint(list, (uint8_t)row->state);
		last->id = (uint64_t)row->id;
		last->birth = row->birth;
	}
	if (has_masks) {
		message_add_varint(list, masks.values ^ last->masks.values);
		message_add_varint(list, masks.texts ^ last->masks.texts);
		last->masks = masks;
	}
}

static void encode_all(const struct signal_table *table, struct text_writer *texts,
		       struct message *out)
{
	struct figure_writer lengths = {}, values = {};
	struct message rows = {}, numbers = {};
	struct row_context last = {};

	array_each(row, &table->rows) {
		encode_row(row, masks_of(row, texts), &last, &rows);
		figure_write(&lengths, round(row->seconds * SECOND));
	}
	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		array_each(row, &table->rows)
			if (!isnan(row->values[stored_signals[i]]))
				figure_write(&values, row->values[stored_signals[i]]);
	for (size_t i = 0; i < TEXT_COUNT; i++)
		array_each(row, &table->rows) {
			const char *text = text_to_store(row, i, texts);

			if (text)
				message_add_varint(&numbers, text_number(texts, text));
		}
	nest_list(out, SIGNALS_ROWS, &rows);
	nest_list(out, SIGNALS_LENGTHS, &lengths.list);
	nest_list(out, SIGNALS_VALUES, &values.list);
	nest_list(out, SIGNALS_TEXTS, &numbers);
}

void signals_encode(const struct signal_table *table, struct text_writer *texts,
		    struct message *out)
{
	CLEANUP(signal_table_deinit) struct signal_table fewer = {};

	if (table->rows.count > STORED_ROW_LIMIT) {
		signal_table_add_all(&fewer, table);
		signal_table_limit(&fewer, STORED_ROW_LIMIT);
		table = &fewer;
	}
	encode_all(table, texts, out);
}

struct decoded_row {
	struct signal_row row;
	struct masks masks;
	bool known; /* its subject is not one from a later ptop */
};

struct decoded_rows {
	ARRAY(struct decoded_row) all;
};

static struct decoded_row decode_row(struct cursor *list, struct row_context *last)
{
	const uint64_t flags = cursor_varint(list), subject = flags >> ROW_SUBJECT_SHIFT;
	const bool known = subject < SUBJECT_COUNT;
	struct signal_row row = signal_row_of(stored_subjects[known ? subject : 0], 0);

	row.in_target = flags & ROW_IN_TARGET;
	if (flags & ROW_HAS_TASK) {
		last->id += (uint64_t)cursor_signed(list);
		row.id = (int)last->id;
		row.pid = (int)(last->id + (uint64_t)cursor_signed(list));
		row.uid = (int)cursor_signed(list);
		row.birth = last->birth += (uint64_t)cursor_signed(list);

		const uint64_t state = cursor_varint(list);

		row.state = (char)(state > ' ' && state <= '~' ? state : 0);
	}
	if (flags & ROW_HAS_MASKS) {
		last->masks.values ^= cursor_varint(list);
		last->masks.texts ^= cursor_varint(list);
	}
	return (struct decoded_row){ row, last->masks, known };
}

/* NAN for what no kernel could report. */
static double if_possible(enum signal signal, double value)
{
	const bool is_limit = signal == SIGNAL_CPUS || signal == SIGNAL_MEMORY_LIMIT ||
			      signal == SIGNAL_SWAP_LIMIT;
	const double most =
		signal == SIGNAL_LAST_CPU || signal == SIGNAL_THREADS ? INT_MAX : 0x1p64;

	return value >= 0 && (value <= most || (is_limit && isinf(value))) ? value : NAN;
}

static bool decode_rows(struct decoded_rows *rows, struct cursor list, struct cursor length_list)
{
	struct figure_reader lengths = { .list = length_list };
	struct row_context last = {};

	while (list.left && !lengths.list.failed && rows->all.count < STORED_ROW_LIMIT) {
		struct decoded_row decoded = decode_row(&list, &last);
		const double length = figure_read(&lengths);

		decoded.row.seconds = length >= 1 && length <= 0x1p63 ? length / SECOND : 0;
		array_push(&rows->all, decoded);
	}
	return !list.left && !list.failed && !lengths.list.failed;
}

/* Those of later signals come last in both lists, and are left unread. */
static bool decode_contents(struct decoded_rows *rows, struct cursor value_list,
			    struct cursor numbers, const struct text_reader *texts)
{
	struct figure_reader values = { .list = value_list };

	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		array_each(decoded, &rows->all)
			if (decoded->masks.values >> i & 1)
				decoded->row.values[stored_signals[i]] =
					if_possible(stored_signals[i], figure_read(&values));
	for (size_t i = 0; i < TEXT_COUNT; i++)
		array_each(decoded, &rows->all)
			if (decoded->masks.texts >> i & 1)
				decoded->row.texts[stored_texts[i]] =
					name_of_number(texts, cursor_varint(&numbers));
	return !values.list.failed && !numbers.failed;
}

/* A cgroup's path can be lost with a damaged packet. */
static bool names_its_subject(const struct signal_row *row)
{
	switch (row->subject) {
	case SUBJECT_MACHINE:
		return row->id == 0;
	case SUBJECT_CGROUP:
		return row->id == 0 && row->texts[TEXT_CGROUP] && *row->texts[TEXT_CGROUP] == '/';
	default:
		return row->id >= 0;
	}
}

bool signals_decode(struct signal_table *table, struct cursor message,
		    const struct text_reader *texts)
{
	struct message_field fields[SIGNALS_FIELD_COUNT];
	struct decoded_rows rows = {};
	const bool ok =
		message_parse(message, fields, COUNT_OF(fields)) &&
		decode_rows(&rows, fields[SIGNALS_ROWS].bytes, fields[SIGNALS_LENGTHS].bytes) &&
		decode_contents(&rows, fields[SIGNALS_VALUES].bytes, fields[SIGNALS_TEXTS].bytes,
				texts);

	array_each(decoded, &rows.all)
		if (ok && decoded->known && names_its_subject(&decoded->row))
			signal_table_add(table, &decoded->row);
	array_free(&rows.all);
	return ok;
}
