#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/pmu/counts/aggregate.h"
#include "core/pmu/counts/layout.h"

#include <assert.h>
#include <math.h>

struct counts *counts_create(uint64_t duration, bool by_thread)
{
	static const char *const names[TIME_COLUMN_COUNT] = {
		[COLUMN_DURATION] = "duration_time",
		[COLUMN_CAPACITY] = EVENT_CAPACITY_TIME,
		[COLUMN_BUSY] = EVENT_BUSY_TIME,
		[COLUMN_USER] = "user_time",
		[COLUMN_SYSTEM] = "system_time",
		[COLUMN_GUEST] = "guest_time",
		[COLUMN_IOWAIT] = EVENT_IOWAIT_TIME,
		[COLUMN_STEAL] = EVENT_STEAL_TIME,
		[COLUMN_INTERRUPTS] = EVENT_INTERRUPT_TIME,
	};
	struct counts *counts = NEW(struct counts);

	counts->duration = duration;
	counts->thread_duration = by_thread ? duration : 0;
	for (size_t i = 0; i < TIME_COLUMN_COUNT; i++)
		array_push(&counts->columns, (struct count_column){ names[i], "ns", duration,
								    counts->thread_duration });
	return counts;
}

size_t counts_add_column(struct counts *counts, const char *name, const char *unit)
{
	assert(!counts->cpu_cells.count && !counts->thread_cells.count);
	array_push(&counts->columns,
		   (struct count_column){ stringset_intern(&counts->texts, name),
					  stringset_intern(&counts->texts, unit), counts->duration,
					  counts->thread_duration });
	return counts->columns.count - 1;
}

struct count *counts_cpu_row(struct counts *counts, int cpu)
{
	const size_t width = counts->columns.count, start = (size_t)(cpu + 1) * width;

	while (counts->cpu_cells.count <= start)
		memset(array_extend(&counts->cpu_cells, width), 0, width * sizeof(struct count));
	return &counts->cpu_cells.items[start];
}

const struct count *counts_find_cpu(const struct counts *counts, int cpu)
{
	const size_t start = (size_t)(cpu + 1) * counts->columns.count;

	return cpu >= ANY_CPU && start < counts->cpu_cells.count ? &counts->cpu_cells.items[start]
								 : NULL;
}

void counts_add_row(const struct counts *counts, struct count *sum, const struct count *row)
{
	for (size_t i = 0; row && i < counts->columns.count; i++)
		count_add(&sum[i], &row[i]);
}

struct count counts_column_total(const struct counts *counts, size_t column)
{
	struct count total = {};

	for (size_t i = column; i < counts->cpu_cells.count; i += counts->columns.count)
		count_add(&total, &counts->cpu_cells.items[i]);
	return total;
}

static size_t find_or_add_thread(struct counts *counts, int pid, int tid, bool may_add)
{
	const uint64_t hash = hash_mix((uint32_t)pid, (uint32_t)tid);
	const size_t width = counts->columns.count;
	struct hash_probe probe = hash_probe(&counts->thread_index, hash);
	uint32_t index;

	while (hash_next(&probe, &index))
		if (counts->threads.items[index].tid == tid &&
		    counts->threads.items[index].pid == pid)
			return index;
	if (!may_add)
		return SIZE_MAX;
	hash_insert(&counts->thread_index, hash, counts->threads.count);
	array_push(&counts->threads, (struct counted_thread){ .pid = pid, .tid = tid });
	memset(array_extend(&counts->thread_cells, width), 0, width * sizeof(struct count));
	return counts->threads.count - 1;
}

struct count *counts_thread_row(struct counts *counts, const struct counted_thread *thread)
{
	const size_t index = find_or_add_thread(counts, thread->pid, thread->tid, true);
	struct counted_thread *own = &counts->threads.items[index];

	if (thread->comm && !text_equal(own->comm, thread->comm))
		own->comm = stringset_intern(&counts->texts, thread->comm);
	if (thread->cgroup && !text_equal(own->cgroup, thread->cgroup))
		own->cgroup = stringset_intern(&counts->texts, thread->cgroup);
	return &counts->thread_cells.items[index * counts->columns.count];
}

/* The sum's columns by name. It is filled only once it is needed, since they seldom differ. */
struct column_finder {
	struct counts *sum;
	struct stringset names;
};

/* SIZE_MAX if there is no room for it. */
static size_t find_or_add_column(struct column_finder *finder, const struct count_column *column,
				 size_t hint)
{
	struct counts *sum = finder->sum;
	uint32_t index;

	if (hint < sum->columns.count && text_equal(sum->columns.items[hint].name, column->name))
		return hint;
	for (size_t i = finder->names.texts.count; i < sum->columns.count; i++)
		stringset_add(&finder->names, sum->columns.items[i].name);
	if (stringset_find(&finder->names, column->name, &index))
		return index;
	return sum->columns.count < COUNT_COLUMN_LIMIT
		       ? counts_add_column(sum, column->name, column->unit)
		       : SIZE_MAX;
}

static void add_mapped_row(struct count *sum, const struct count *row, const size_t *mapping,
			   size_t width)
{
	for (size_t i = 0; i < width; i++)
		if (mapping[i] != SIZE_MAX)
			count_add(&sum[mapping[i]], &row[i]);
}

static struct count *row_or_others(struct counts *sum, const struct counted_thread *thread)
{
	const bool fits = sum->thread_cells.count + 2 * sum->columns.count <= THREAD_CELL_LIMIT ||
			  find_or_add_thread(sum, thread->pid, thread->tid, false) != SIZE_MAX;

	return counts_thread_row(sum, fits ? thread : &OTHER_THREADS_ROW);
}

static void add_part(struct column_finder *finder, const struct counts *part, bool with_threads)
{
	const size_t width = part->columns.count;
	autofree size_t *mapping = mem_alloc(width, sizeof(*mapping));
	struct counts *sum = finder->sum;
	const struct count *row;

	sum->whole_cpus |= part->whole_cpus;
	sum->duration += part->duration;
	sum->thread_duration += part->thread_duration;
	for (size_t i = 0; i < width; i++) {
		mapping[i] = find_or_add_column(finder, &part->columns.items[i], i);
		if (mapping[i] == SIZE_MAX)
			continue;
		sum->columns.items[mapping[i]].duration += part->columns.items[i].duration;
		sum->columns.items[mapping[i]].thread_duration +=
			part->columns.items[i].thread_duration;
	}
	for (int cpu = ANY_CPU; (row = counts_find_cpu(part, cpu)); cpu++)
		add_mapped_row(counts_cpu_row(sum, cpu), row, mapping, width);
	for (size_t i = 0; with_threads && i < part->threads.count; i++)
		add_mapped_row(row_or_others(sum, &part->threads.items[i]),
			       counts_thread_cells(part, i), mapping, width);
}

struct counts *counts_sum(const struct counts *const *parts, size_t count, bool with_threads)
{
	struct column_finder finder = {};

	for (size_t i = 0; i < count; i++) {
		if (parts[i] && !finder.sum)
			finder.sum = counts_create(0, false);
		for (size_t j = 0; parts[i] && j < parts[i]->columns.count; j++)
			find_or_add_column(&finder, &parts[i]->columns.items[j], j);
	}
	for (size_t i = 0; i < count; i++)
		if (parts[i])
			add_part(&finder, parts[i], with_threads);
	stringset_deinit(&finder.names);
	return finder.sum;
}

struct counts *counts_merge(const struct counts *const *parts, size_t count)
{
	struct counts *sum = counts_sum(parts, count, true);

	if (sum)
		counts_seal(sum);
	return sum;
}

bool counts_has_cpu(const struct counts *counts, int cpu)
{
	const struct count *row = counts_find_cpu(counts, cpu);

	return row && row[COLUMN_CAPACITY].counted;
}

static double seconds_of(const struct count *count)
{
	const struct reading reading = count_reading(count);

	return reading.counted ? reading.value / (double)SECOND : NAN;
}

struct mode_seconds counts_mode_seconds(const struct counts *counts, int cpu)
{
	static const struct count none[TIME_COLUMN_COUNT];
	const struct count *row = counts_find_cpu(counts, cpu) ?: none;
	const struct count busy =
		cpu == ANY_CPU ? counts_column_total(counts, COLUMN_BUSY) : row[COLUMN_BUSY];

	return (struct mode_seconds){ seconds_of(&busy), seconds_of(&row[COLUMN_USER]),
				      seconds_of(&row[COLUMN_SYSTEM]),
				      seconds_of(&row[COLUMN_GUEST]) };
}

static int compare_busiest_first(const void *a, const void *b, void *counts)
{
	return COMPARE(counts_thread_cells(counts, *(const size_t *)b)[COLUMN_BUSY].value,
		       counts_thread_cells(counts, *(const size_t *)a)[COLUMN_BUSY].value);
}

void counts_limit_threads(struct counts *counts, size_t most)
{
	if (!counts || counts->threads.count <= most + 1)
		return;

	const size_t count = counts->threads.count;
	autofree size_t *order = mem_alloc(count, sizeof(*order));
	const struct counts *whole = counts;
	struct counts *kept = counts_sum(&whole, 1, false);

	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_busiest_first, counts);
	for (size_t i = 0; i < count; i++) {
		const struct counted_thread thread =
			i < most ? counts->threads.items[order[i]] : OTHER_THREADS_ROW;

		counts_add_row(kept, counts_thread_row(kept, &thread),
			       counts_thread_cells(counts, order[i]));
	}
	counts_seal(kept);

	const struct counts old = *counts;

	*counts = *kept;
	*kept = old;
	counts_destroy(kept);
}

void counts_seal(struct counts *counts)
{
	array_trim(&counts->columns);
	array_trim(&counts->cpu_cells);
	array_trim(&counts->threads);
	array_trim(&counts->thread_cells);
	hash_index_deinit(&counts->thread_index);
}

size_t counts_bytes(const struct counts *counts)
{
	if (!counts)
		return 0;
	return sizeof(*counts) + array_bytes(&counts->columns) + array_bytes(&counts->cpu_cells) +
	       array_bytes(&counts->threads) + array_bytes(&counts->thread_cells) +
	       stringset_bytes(&counts->texts);
}

void counts_destroy(struct counts *counts)
{
	if (!counts)
		return;
	array_free(&counts->columns);
	array_free(&counts->cpu_cells);
	array_free(&counts->threads);
	array_free(&counts->thread_cells);
	hash_index_deinit(&counts->thread_index);
	stringset_deinit(&counts->texts);
	free(counts);
}
