#include "sources/instruments/instrument.h"

#include "core/base/text.h"

struct task_list instrument_list_tasks(const struct instrument_context *context)
{
	struct task_list tasks = {};

	if (context->target.by_task)
		array_each(entry, &context->threads.pids_by_tid.entries)
			array_push(&tasks.all,
				   (struct target_task){ (int)entry->number, (int)entry->key,
							 .from_exec = context->awaits_exec });
	return tasks;
}

void instrument_report_event(struct instrument_report *report, const struct sampled_event *event,
			     uint64_t start)
{
	array_push(&report->events, event);
	array_push(&report->event_starts, start);
}

const struct cpu_accounts *instrument_report_accounts(struct instrument_report *report)
{
	if (!report->accounts.all.count)
		report->accounts = cpu_accounts_read();
	return &report->accounts;
}

bool same_events(const struct event_list *a, const struct event_list *b)
{
	for (size_t i = 0; a->all.count == b->all.count && i < a->all.count; i++)
		if (!text_equal(a->all.items[i].name, b->all.items[i].name))
			return false;
	return a->all.count == b->all.count;
}
