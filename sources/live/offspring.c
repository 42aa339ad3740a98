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

/* Fields of /proc/PID/stat, counted as proc(5) does. */
enum {
	NAME_FIELD = 2,
	FLAGS_FIELD = 9,
	START_FIELD = 22,
};

static bool read_stat(int pid, uint64_t *flags, uint64_t *start_ticks)
{
	autofree char *text = file_read("/proc/%d/stat", pid);
	char *rest = text ? strrchr(text, ')') : NULL;
	const char *words[START_FIELD + 1];

	for (int field = NAME_FIELD; field <= START_FIELD; field++)
		words[field] = strsep(&rest, " ");
	return words[START_FIELD] && text_to_u64(words[FLAGS_FIELD], 10, flags) &&
	       text_to_u64(words[START_FIELD], 10, start_ticks);
}

bool offspring_is_young(int pid, uint64_t since)
{
	uint64_t flags, ticks;

	return read_stat(pid, &flags, &ticks) && ticks >= since / TICK;
}

bool offspring_has_outlived(int pid, uint64_t time)
{
	enum {
		PF_EXITING = 4
	};
	uint64_t flags, ticks;

	return read_stat(pid, &flags, &ticks) && !(flags & PF_EXITING) && ticks <= time / TICK;
}
