#include "sources/symbolize/kernel/kernel.h"

#include "core/base/clock.h"
#include "sources/bpf/kernel_names.h"

#include <fcntl.h>

/* A module can run before its uevent, and on a busy host uevents never stop. */
#define LONGEST_PAUSE SECOND
#define SHORTEST_PAUSE (20 * MILLISECOND)

struct kernel *kernel_create(void)
{
	struct kernel *kernel = NEW(struct kernel);

	pthread_mutex_init(&kernel->lock, NULL);
	kernel->collector.uevents = -1;
	return kernel;
}

void kernel_destroy(struct kernel *kernel)
{
	programs_deinit(&kernel->programs);
	array_free(&kernel->collector.modules.all);
	close_on_exit(&kernel->collector.uevents);
	kernel_tables_deinit(&kernel->loader.tables);
	kernel_names_close(kernel->resolver.names);
	free(kernel->anchor);
	free(kernel);
}

static void put_range(struct record_sink *sink, uint64_t time, const char *name, uint64_t start,
		      uint64_t end, uint64_t stamp)
{
	const struct record record = {
		RECORD_MMAP,
		KERNEL_PID,
		KERNEL_PID,
		NO_ID,
		time,
		.map = { start, end, start, MAPPING_READ | MAPPING_EXEC, name, { .stamp = stamp } },
	};

	if (end > start)
		sink->put(sink, &record);
}

static void put_last_programs(const struct programs *programs, size_t count, uint64_t time,
			      struct record_sink *sink)
{
	for (size_t i = programs->all.count - MIN(count, programs->all.count);
	     i < programs->all.count; i++) {
		const struct bpf_code *program = &programs->all.items[i];

		if (!program->gone)
			put_range(sink, time, "[bpf]", program->start,
				  program->start + program->size, 0);
	}
}

static bool modules_are_due(struct kernel *kernel, uint64_t now)
{
	char text[24] = "";
	const bool counted = pread(kernel->collector.uevents, text, sizeof(text) - 1, 0) > 0;
	const uint64_t count = counted ? strtoull(text, NULL, 10) : 0;
	const bool moved = count != kernel->collector.uevent_count;

	kernel->collector.uevent_count = count;
	return moved || now - kernel->collector.last_read >= LONGEST_PAUSE;
}

/* Returns whether any changed. */
static bool follow_modules(struct kernel *kernel, uint64_t since, struct record_sink *sink)
{
	struct modules *before = &kernel->collector.modules, now = {};
	bool changed = false;

	modules_read(&now);
	kernel->collector.last_read = clock_now();
	array_each(old, &before->all)
		if (!modules_find(&now, old->name, old->start)) {
			put_range(sink, since, "[kernel]", old->start, old->end, 0);
			changed = true;
		}
	array_each(module, &now.all) {
		const struct module *old = modules_find(before, module->name, module->start);

		module->seen = old ? old->seen : kernel->collector.last_read;
		if (old && old->end == module->end)
			continue;
		put_range(sink, since, module->name, module->start, module->end, module->seen);
		changed = true;
	}
	array_free(&before->all);
	*before = now;
	return changed;
}

void kernel_poll(struct kernel *kernel, uint64_t since, bool announced, struct record_sink *sink)
{
	const uint64_t now = clock_now();

	if (now - kernel->collector.last_poll < SHORTEST_PAUSE)
		return;
	if (!kernel->collector.last_poll)
		kernel->collector.uevents = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	kernel->collector.last_poll = now;

	const bool due = modules_are_due(kernel, now);
	/* A module's range may cover BPF programs, so they are mapped again over it. */
	const bool covered = due && follow_modules(kernel, since, sink);

	pthread_mutex_lock(&kernel->lock);

	const size_t added = due || !announced ? programs_discover(&kernel->programs, since) : 0;

	put_last_programs(&kernel->programs,
			  covered || kernel->programs_unmapped ? SIZE_MAX : added, since, sink);
	kernel->programs_unmapped = false;
	pthread_mutex_unlock(&kernel->lock);
}

void kernel_note_code(struct kernel *kernel, const struct perf_kernel_code *code,
		      struct record_sink *sink)
{
	if (code->bpf) {
		pthread_mutex_lock(&kernel->lock);
		programs_note(&kernel->programs, code);
		pthread_mutex_unlock(&kernel->lock);
	}
	put_range(sink, code->time, code->bpf && !code->gone ? "[bpf]" : "[kernel]", code->start,
		  code->start + code->size, 0);
}

void kernel_note_anchor(struct kernel *kernel, const char *symbol, uint64_t address)
{
	pthread_mutex_lock(&kernel->lock);
	if (!kernel->anchor) {
		kernel->anchor = mem_strdup(symbol);
		kernel->anchor_address = address;
	}
	pthread_mutex_unlock(&kernel->lock);
}
