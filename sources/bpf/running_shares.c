#include "sources/bpf/running_shares.h"

#include "core/base/memory.h"

#include <fcntl.h>

enum {
	READING_WORDS = 2048, /* the kernel limits a group's reading to this */
	ENABLED_WORD = 1,     /* with or without PERF_FORMAT_GROUP */
	RUNNING_WORD = 2,
};

struct event_times {
	int fd;
	uint64_t enabled, running;
};

struct running_shares {
	size_t count, cpu_count;
	struct event_times events[]; /* by counter, then CPU */
};

struct running_shares *running_shares_create(size_t counter_count, size_t cpu_count)
{
	const size_t count = counter_count * cpu_count;
	struct running_shares *shares =
		mem_alloc(1, sizeof(*shares) + count * sizeof(*shares->events));

	shares->count = count;
	shares->cpu_count = cpu_count;
	for (size_t i = 0; i < count; i++)
		shares->events[i].fd = -1;
	return shares;
}

void running_shares_destroy(struct running_shares *shares)
{
	for (size_t i = 0; shares && i < shares->count; i++)
		close_on_exit(&shares->events[i].fd);
	free(shares);
}

static void update(struct event_times *event)
{
	uint64_t words[READING_WORDS];

	if (event->fd >= 0 &&
	    read(event->fd, words, sizeof(words)) > RUNNING_WORD * (ssize_t)sizeof(*words)) {
		event->enabled = words[ENABLED_WORD];
		event->running = words[RUNNING_WORD];
	}
}

bool running_shares_set(struct running_shares *shares, size_t counter, int cpu, int fd)
{
	struct event_times *event = &shares->events[counter * shares->cpu_count + cpu];

	close_on_exit(&event->fd);
	*event = (struct event_times){ .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	update(event);
	return event->fd >= 0;
}

double running_shares_read(struct running_shares *shares, size_t counter)
{
	uint64_t enabled = 0, running = 0;

	for (size_t cpu = 0; cpu < shares->cpu_count; cpu++) {
		struct event_times *event = &shares->events[counter * shares->cpu_count + cpu];
		const struct event_times before = *event;

		update(event);
		enabled += event->enabled - before.enabled;
		running += event->running - before.running;
	}
	return running < enabled ? (double)running / (double)enabled : 1;
}
