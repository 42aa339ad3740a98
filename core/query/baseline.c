#include "core/query/baseline.h"

#include "core/query/keys.h"

/* The rows of both tables that mean one thing: say, a function in two builds of its program. */
struct match {
	double before, now;
	const struct row *old_row;
	bool present;
};

struct matching {
	ARRAY(struct match) all;
	struct idmap by_id;
};

static size_t match_of(struct matching *matching, const struct table *table, const struct row *row)
{
	struct idmap_entry *entry =
		idmap_put(&matching->by_id, row_match_id(row, table->query.keys));

	if (matching->by_id.entries.count > matching->all.count) {
		entry->number = matching->all.count;
		array_push(&matching->all, (struct match){});
	}
	return entry->number;
}

static double measure(const struct table *table, const struct row *row, bool in_cpu_time)
{
	return in_cpu_time ? table_cpu_percent(table, &row->self)
			   : table_share(table, row->self.weight);
}

void comparison_init(struct comparison *comparison, const struct table *now,
		     const struct table *before)
{
	const bool in_cpu_time = now->has_cpu_time && before->has_cpu_time;
	autofree size_t *matches = mem_alloc(now->rows.count, sizeof(*matches));
	struct matching matching = {};

	*comparison = (struct comparison){};
	array_each(row, &before->rows) {
		const size_t index = match_of(&matching, before, row);
		struct match *match = &matching.all.items[index];

		match->before += measure(before, row, in_cpu_time);
		match->old_row = match->old_row ?: row;
	}
	for (size_t i = 0; i < now->rows.count; i++) {
		matches[i] = match_of(&matching, now, &now->rows.items[i]);
		matching.all.items[matches[i]].now +=
			measure(now, &now->rows.items[i], in_cpu_time);
		matching.all.items[matches[i]].present = true;
	}
	for (size_t i = 0; i < now->rows.count; i++) {
		const struct match *match = &matching.all.items[matches[i]];
		const double value = measure(now, &now->rows.items[i], in_cpu_time);
		/* Rows that match each other share their past, so that the changes still add up. */
		const double part = match->now > 0 ? value / match->now : 1;

		array_push(&comparison->changes,
			   (struct change){ &now->rows.items[i], .is_new = !match->old_row,
					    .before = match->before * part, .now = value });
	}
	array_each(match, &matching.all)
		if (!match->present)
			array_push(&comparison->changes,
				   (struct change){ match->old_row, .vanished = true,
						    .before = match->before });
	array_free(&matching.all);
	idmap_deinit(&matching.by_id);
}

void comparison_deinit(struct comparison *comparison)
{
	array_free(&comparison->changes);
}
