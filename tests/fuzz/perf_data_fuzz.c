/* A perf.data file, and with it the kernel's records as they also come from a ring. */
#include "core/base/hash.h"
#include "sources/perfdata/perfdata.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <sys/mman.h>

enum {
	/* A few bytes of zstd can stand for gigabytes of records, which is no fault. */
	DRAIN_LIMIT = 64
};

/* Reads all that the record points to, as the collector would. */
static void touch(UNUSED struct record_sink *sink, const struct record *record)
{
	const struct record_sample *sample = &record->sample;

	if (record->kind == RECORD_SAMPLE) {
		assert(sample->event && *sample->event->name);
		hash_bytes(0, sample->callchain,
			   (sample->kernel_depth + sample->user_depth) *
				   sizeof(*sample->callchain));
		for (size_t i = 0; sample->user && i < sample->user->range_count; i++)
			hash_bytes(0, sample->user->ranges[i].bytes, sample->user->ranges[i].size);
	} else if (record->kind == RECORD_MMAP) {
		assert(record->map.path && record->map.id.build_id.size <= BUILD_ID_LIMIT);
		hash_text(0, record->map.path);
	} else if (record->kind == RECORD_COMM || record->kind == RECORD_EXEC) {
		hash_text(0, record->name);
	}
}

static void read_all(struct source *source)
{
	struct record_sink sink = { touch };
	enum source_state state = SOURCE_RUNNING;
	uint64_t horizon = 0;

	for (int i = 0; i < DRAIN_LIMIT && state == SOURCE_RUNNING; i++) {
		const uint64_t before = horizon;

		state = source->drain(source, false, &sink, &horizon);
		assert(horizon >= before && source->progress <= 1000);
	}
	source->destroy(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose int file = memfd_create("perf.data", 0);
	autofree char *path = mem_printf("/proc/self/fd/%d", file);
	struct notices *notices = notices_create();
	struct error error = {};
	struct symbolizers *symbolizers;

	if (write(file, data, size) != (ssize_t)size)
		abort();
	symbolizers = symbolizers_create(
		&(struct symbolizers_options){ .recorded = true, .notices = notices });

	/* Every other size keeps to an event, so that names are matched too. */
	const struct perfdata_options options = { path, (const char *[]){ "cpu-clock" }, size % 2,
						  symbolizers, .notices = notices };
	struct source *source = perfdata_open(&options, &error);

	assert(source || *error.text);
	if (source)
		read_all(source);
	symbolizers_destroy(symbolizers);
	notices_destroy(notices);
	return 0;
}
