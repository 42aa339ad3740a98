#include "core/model/signal_table.h"

#include "core/base/text.h"
#include "core/model/record.h"

#include <math.h>

struct signal_row signal_row_of(enum signal_subject subject, int id)
{
	struct signal_row row = { subject, id, NO_ID, .uid = NO_ID };

	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		row.values[signal] = NAN;
	return row;
}

static uint64_t hash_of(enum signal_subject subject, int id, const char *path)
{
	return subject == SUBJECT_CGROUP ? hash_text(0, path) : hash_mix(subject, id);
}

static struct signal_row *find(const struct signal_table *table, enum signal_subject subject,
			       int id, const char *path)
{
	if (!table)
		return NULL;

	struct hash_probe probe = hash_probe(&table->index, hash_of(subject, id, path));

	for (uint32_t position; hash_next(&probe, &position);) {
		struct signal_row *row = &table->rows.items[position];

		if (row->subject == subject && row->id == id &&
		    (subject != SUBJECT_CGROUP || text_equal(row->texts[TEXT_CGROUP], path)))
			return row;
	}
	return NULL;
}

/* Drops what subtracting large totals leaves below a nanosecond, which would be costly to store. */
static double to_nine_places(double value)
{
	return value > 0 && value < 1e6 ? (double)(int64_t)(value * 1e9 + 0.5) / 1e9 : value;
}

void signal_table_add(struct signal_table *table, const struct signal_row *row)
{
	const char *path = row->texts[TEXT_CGROUP];
	struct signal_row *sum = find(table, row->subject, row->id, path);

	if (!sum) {
		hash_insert(&table->index, hash_of(row->subject, row->id, path), table->rows.count);
		array_push(&table->rows, signal_row_of(row->subject, row->id));
		sum = &table->rows.items[table->rows.count - 1];
	} else if (sum->birth != row->birth) {
		*sum = signal_row_of(row->subject, row->id);
	}
	sum->pid = row->pid == NO_ID ? sum->pid : row->pid;
	sum->uid = row->uid == NO_ID ? sum->uid : row->uid;
	sum->birth = row->birth;
	sum->state = row->state;
	sum->in_target |= row->in_target;
	sum->seconds = to_nine_places(sum->seconds + row->seconds);
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
		const bool adds = signal < SIGNAL_FIRST_LEVEL && !isnan(sum->values[signal]);

		if (!isnan(row->values[signal]))
			sum->values[signal] = to_nine_places(row->values[signal] +
							     (adds ? sum->values[signal] : 0));
	}
	for (enum signal_text text = 0; text < TEXT_COUNT; text++)
		if (row->texts[text])
			sum->texts[text] = stringset_intern(&table->texts, row->texts[text]);
}

void signal_table_add_all(struct signal_table *table, const struct signal_table *newer)
{
	if (newer)
		array_each(row, &newer->rows)
			signal_table_add(table, row);
}

/* Roughly, the seconds of running and of trouble that the row tells of. */
static double weight_of(const struct signal_row *row)
{
	static const enum signal times[] = { SIGNAL_CPU_TIME,	    SIGNAL_RUN_DELAY,
					     SIGNAL_DISK_WAIT,	    SIGNAL_MEMORY_PRESSURE,
					     SIGNAL_THROTTLED_TIME, SIGNAL_STUCK_TIME,
					     SIGNAL_GROWTH_TIME,    SIGNAL_STEAL,
					     SIGNAL_INTERRUPT_TIME };
	double weight = row->values[SIGNAL_LIMIT_HITS] > 0 ? row->seconds : 0;

	if (row->subject == SUBJECT_MACHINE || row->values[SIGNAL_OOM_KILLS] > 0)
		return INFINITY;
	for (size_t i = 0; i < COUNT_OF(times); i++)
		weight += fmax(row->values[times[i]], 0);
	return weight;
}

static int heaviest_first(const void *a, const void *b)
{
	return COMPARE(weight_of(b), weight_of(a));
}

void signal_table_limit(struct signal_table *table, size_t most)
{
	struct signal_table kept = {};

	if (table->rows.count > most)
		qsort(table->rows.items, table->rows.count, sizeof(*table->rows.items),
		      heaviest_first);
	/* The copy also drops the texts that later ones have replaced. */
	for (size_t i = 0; i < MIN(most, table->rows.count); i++)
		signal_table_add(&kept, &table->rows.items[i]);
	signal_table_deinit(table);
	*table = kept;
}

const struct signal_row *signal_table_find(const struct signal_table *table,
					   enum signal_subject subject, int id)
{
	return find(table, subject, id, NULL);
}

const struct signal_row *signal_table_find_cgroup(const struct signal_table *table,
						  const char *path)
{
	return find(table, SUBJECT_CGROUP, 0, path);
}

size_t signal_table_bytes(const struct signal_table *table)
{
	return array_bytes(&table->rows) + table->rows.count * 2 * sizeof(struct hash_slot) +
	       (table->texts.texts.count ? stringset_bytes(&table->texts) : 0);
}

void signal_table_deinit(struct signal_table *table)
{
	array_free(&table->rows);
	hash_index_deinit(&table->index);
	stringset_deinit(&table->texts);
}

double signal_value(const struct signal_row *row, enum signal signal)
{
	return row ? row->values[signal] : NAN;
}

double signal_rate(const struct signal_row *row, enum signal signal)
{
	return row && row->seconds > 0 ? row->values[signal] / row->seconds : NAN;
}

bool cgroup_path_within(const char *path, const char *cgroup)
{
	const size_t length = strcmp(cgroup, "/") == 0 ? 0 : strlen(cgroup);

	return path && strncmp(path, cgroup, length) == 0 && (!path[length] || path[length] == '/');
}
