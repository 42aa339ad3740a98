#include "sources/live/offspring.h"

#include "core/base/text.h"
#include "core/counters/times.h"

void offspring_read(struct id_list *children, int pid, int tid)
{
	autofree char *text = file_read("/proc/%d/task/%d/children", pid, tid);
	uint64_t child;

	for (char *rest = text, *word; (word = strsep(&rest, " "));)
		if (text_to_u64(word, 10, &child))
			array_push(&children->all, (int)child);
}

bool offspring_is_young(int pid, uint64_t since)
{
	enum {
		NAME_FIELD = 2,
		START_FIELD = 22
	};
	autofree char *text = file_read("/proc/%d/stat", pid);
	char *rest = text ? strrchr(text, ')') : NULL;
	const char *word = NULL;
	uint64_t ticks;

	for (int field = NAME_FIELD; field <= START_FIELD; field++)
		word = strsep(&rest, " ");
	return word && text_to_u64(word, 10, &ticks) && ticks >= since / TICK;
}
