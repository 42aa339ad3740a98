#include "core/query/row_signals.h"

#include "core/base/text.h"
#include "core/query/keys.h"

const struct signal_row *row_process_signals(const struct table *table, const struct row *row)
{
	const struct thread *thread = row_thread(row);
	const struct signal_row *latest =
		signal_table_find(&table->signals, SUBJECT_PROCESS, thread->pid);
	const struct signal_row *own =
		signal_table_find(&row->interval->signals, SUBJECT_PROCESS, thread->pid);

	/* Its pid may have gone to another process since. */
	if (latest && (own ? own->birth == latest->birth
			   : text_equal(latest->texts[TEXT_COMM], thread->process_comm)))
		return latest;
	return own;
}

char *row_user(const struct table *table, const struct row *row)
{
	const struct signal_row *process = row_process_signals(table, row);
	const int uid = row_thread(row)->uid;

	if (process && process->texts[TEXT_USER])
		return mem_strdup(process->texts[TEXT_USER]);
	if (uid == NO_ID)
		return NULL;
	array_each(other, &table->signals.rows)
		if (other->uid == uid && other->texts[TEXT_USER])
			return mem_strdup(other->texts[TEXT_USER]);
	return mem_printf("%d", uid);
}
