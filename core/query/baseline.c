#include "core/query/baseline.h"

#include "core/query/keys.h"

#define SEVERAL UINT64_MAX

/* The rows of both tables that mean one thing: say, a function in two builds of its program. */
struct row_match {
	double before, now;
	const struct row *old_row;
	bool present;
};

struct row_matcher {
	ARRAY(struct row_match) all;
	struct idmap by_id;
	struct idmap versions; /* by the match id of a DSO: its serial, or SEVERAL */
	struct idmap lone;     /* the serials of the DSOs that have no other version */
	struct idmap
		sides; /* by the id of a row of a runtime's function: the tables that have it */
};

static void note_versions(struct row_matcher *matcher, const struct span *span)
{
	array_each(interval, &span->intervals)
		array_each(dso, &(*interval)->dsos) {
			struct idmap_entry *known =
				idmap_put(&matcher->versions, dso_match_id(*dso));

			known->number = !known->number || known->number == (*dso)->serial
						? (*dso)->serial
						: SEVERAL;
		}
}

enum side {
	SIDE_BEFORE = 1,
	SIDE_NOW = 2,
};

static bool is_runtime_function(const struct table *table, const struct row *row)
{
	return table->query.keys & FUNCTION_KEYS && row_dso(row)->kind == DSO_PACKAGE;
}

static void note_side(struct row_matcher *matcher, const struct table *table, enum side side)
{
	array_each(row, &table->rows)
		if (is_runtime_function(table, row))
			idmap_put(&matcher->sides, row->id)->number |= side;
}

/*
 * Hashing names is slow, and needed only to find a function in another version of its DSO. A
 * package is one DSO in all its versions, and there a function that both tables have has not moved.
 */
static uint64_t match_id(const struct row_matcher *matcher, const struct table *table,
			 const struct row *row)
{
	const bool is_exact =
		is_runtime_function(table, row)
			? idmap_find(&matcher->sides, row->id)->number == (SIDE_BEFORE | SIDE_NOW)
			: query_is_by_function(&table->query) &&
				  idmap_find(&matcher->lone, row_dso(row)->serial);

	return is_exact ? row->id : row_match_id(row, table->query.keys);
}

static size_t match_of(struct row_matcher *matcher, const struct table *table,
		       const struct row *row)
{
	struct idmap_entry *entry = idmap_put(&matcher->by_id, match_id(matcher, table, row));

	if (matcher->by_id.entries.count > matcher->all.count) {
		entry->number = matcher->all.count;
		array_push(&matcher->all, (struct row_match){});
	}
	return entry->number;
}

enum measure measure_for(const struct table *now, const struct table *before)
{
	if (now->query.event && now->query.event->unit == WEIGHT_COUNT)
		return MEASURE_RATE;
	return now->has_cpu_time && before->has_cpu_time ? MEASURE_CPU : MEASURE_SHARE;
}

double table_measure(const struct table *table, const struct amount *amount, enum measure measure)
{
	return measure == MEASURE_CPU	 ? table_cpu_percent(table, amount)
	       : measure == MEASURE_RATE ? (double)amount->weight / table->seconds
					 : table_share(table, amount->weight);
}

static bool has_details(const struct table *table)
{
	array_each(row, &table->rows)
		if (row_detail(row))
			return true;
	return false;
}

const char *table_lacks(const struct table *table, bool needs_stacks)
{
	const struct query *query = &table->query;

	if (table->seconds <= 0)
		return query->event && query->event->unit == WEIGHT_WAIT_TIME ? "waits"
									      : "this event";
	if (!table->total.weight)
		return NULL;
	if ((needs_stacks || query->relation) && !table->stack_weight)
		return "call stacks";
	return query->keys & DATA_KEYS && !has_details(table) ? "data addresses" : NULL;
}

void comparison_init(struct comparison *comparison, const struct table *now,
		     const struct table *before)
{
	const enum measure measure = measure_for(now, before);

	*comparison = (struct comparison){ .measure = measure };
	if (table_lacks(now, false) || table_lacks(before, false))
		return;

	autofree size_t *matches = mem_alloc(now->rows.count, sizeof(*matches));
	struct row_matcher matcher = {};

	note_versions(&matcher, now->query.span);
	note_versions(&matcher, before->query.span);
	note_side(&matcher, now, SIDE_NOW);
	note_side(&matcher, before, SIDE_BEFORE);
	array_each(version, &matcher.versions.entries)
		idmap_put(&matcher.lone, version->number);
	hash_index_reserve(&matcher.by_id.index, MAX(now->rows.count, before->rows.count));
	array_each(row, &before->rows) {
		const size_t index = match_of(&matcher, before, row);
		struct row_match *match = &matcher.all.items[index];

		match->before += table_measure(before, &row->self, measure);
		match->old_row = match->old_row ?: row;
	}
	for (size_t i = 0; i < now->rows.count; i++) {
		matches[i] = match_of(&matcher, now, &now->rows.items[i]);
		matcher.all.items[matches[i]].now +=
			table_measure(now, &now->rows.items[i].self, measure);
		matcher.all.items[matches[i]].present = true;
	}
	for (size_t i = 0; i < now->rows.count; i++) {
		const struct row_match *match = &matcher.all.items[matches[i]];
		const double value = table_measure(now, &now->rows.items[i].self, measure);
		/* Rows with one match id share its baseline value, so that changes add up. */
		const double part = match->now > 0 ? value / match->now : 1;

		array_push(&comparison->changes,
			   (struct change){ &now->rows.items[i], .is_new = !match->old_row,
					    .before = match->before * part, .now = value });
	}
	array_each(match, &matcher.all)
		if (!match->present)
			array_push(&comparison->changes,
				   (struct change){ match->old_row, .vanished = true,
						    .before = match->before });
	array_free(&matcher.all);
	idmap_deinit(&matcher.by_id);
	idmap_deinit(&matcher.versions);
	idmap_deinit(&matcher.lone);
	idmap_deinit(&matcher.sides);
}

void comparison_deinit(struct comparison *comparison)
{
	array_free(&comparison->changes);
}
