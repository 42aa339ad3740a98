#include "tui/reports/counter_rows.h"

#include "core/base/idmap.h"
#include "core/query/keys.h"

void counter_rows_init(struct counter_rows *rows, struct session *session,
		       const struct query *query)
{
	const struct span *span = query->span;
	const struct scope *scope = query->scope;
	const struct aggregate_request request = {
		.topology = session_topology(session),
		.grouping = query->grouping,
		.cpus = scope->cpus,
		.pid = scope->one_process ? scope->pid : NO_ID,
		.tid = scope->one_thread ? scope->tid : NO_ID,
		.cgroup = scope->cgroup,
	};
	autofree const struct counts **parts = mem_alloc(span->intervals.count, sizeof(*parts));

	for (size_t i = 0; i < span->intervals.count; i++)
		parts[i] = span->intervals.items[i]->counts;
	*rows = (struct counter_rows){};
	aggregate_init(&rows->aggregate, parts, span->intervals.count, &request);
}

void counter_rows_join_samples(struct counter_rows *rows, struct query query)
{
	const bool by_thread = query.grouping == GROUP_THREAD;
	CLEANUP(idmap_deinit) struct idmap by_tid_or_cpu = {};

	query.keys = KEY_BIT(by_thread ? KEY_TID : KEY_GROUP);
	query.hottest = true;
	if (query.event)
		table_init(&rows->samples, &query);
	array_each(row, &rows->samples.rows) {
		struct idmap_entry *entry = idmap_put(
			&by_tid_or_cpu, by_thread ? row_thread(row)->tid : row->cell->cpu);

		entry->pointer = entry->pointer ?: row;
	}
	array_each(row, &rows->aggregate.rows) {
		const struct row *found = NULL;

		if (by_thread)
			found = idmap_pointer(&by_tid_or_cpu, row->group.id.thread);
		else if (query.grouping == GROUP_GLOBAL && rows->samples.rows.count)
			found = rows->samples.rows.items;
		else
			cpuset_each(cpu, &row->group.cpus)
				found = found ?: idmap_pointer(&by_tid_or_cpu, cpu);
		array_push(&rows->joined, found);
	}
}

void counter_rows_deinit(struct counter_rows *rows)
{
	aggregate_deinit(&rows->aggregate);
	table_deinit(&rows->samples);
	array_free(&rows->joined);
}
