#include "sources/perfdata/waits.h"

#include "core/base/text.h"

#include <limits.h>

enum {
	ID_LIMIT = 1 << 22 /* the kernel's PID_MAX_LIMIT */
};

bool waits_is_event(const char *name, const struct perf_event_attr *attr)
{
	return text_equal(name, "offcpu-time") && attr->type == PERF_TYPE_SOFTWARE &&
	       attr->config == PERF_COUNT_SW_BPF_OUTPUT;
}

static bool is_id(int id)
{
	return id > 0 && id < ID_LIMIT;
}

static int read_id(struct cursor *in)
{
	const uint32_t id = cursor_u32(in);

	return id < ID_LIMIT ? (int)id : NO_ID;
}

static bool is_process(const struct perfdata_waits *waits, int id)
{
	return waits->is_process && is_id(id) &&
	       waits->is_process[id / CHAR_BIT] >> id % CHAR_BIT & 1;
}

static void note_time(struct perfdata_waits *waits, uint64_t time)
{
	waits->began = waits->began ? MIN(waits->began, time) : time;
}

void waits_note_record(struct perfdata_waits *waits, const struct record *record, bool timed)
{
	const int pid = record->pid, tid = record->tid;

	if (timed)
		note_time(waits, record->time);
	if (!is_id(pid) || !is_id(tid))
		return;
	waits->is_process = waits->is_process ?: mem_alloc(ID_LIMIT / CHAR_BIT, 1);
	waits->is_process[tid / CHAR_BIT] &= ~(1U << tid % CHAR_BIT);
	waits->is_process[pid / CHAR_BIT] |= 1U << pid % CHAR_BIT;
}

bool waits_unpack(const struct perfdata_waits *waits, const struct perf_event_attr *attr,
		  struct perf_decoded *decoded, uint64_t *cgroup)
{
	struct record *record = &decoded->record;
	struct cursor in = decoded->raw;

	if (!(attr->sample_type & PERF_SAMPLE_RAW))
		return true;

	const int first = read_id(&in), second = read_id(&in);
	/* Up to 7.2 at least, a single wait has the tid first, and a total the pid. */
	const bool swapped = is_process(waits, second) && !is_process(waits, first);

	record->pid = swapped ? second : first;
	record->tid = swapped ? first : second;
	/* The rest of the sample is of the task that gave up the CPU as the wait ended. */
	record->sample = (struct record_sample){ record->sample.event, .weight = cursor_u64(&in),
						 .count = 1, .mode = MODE_USER };
	perf_decode_callchain(&in, attr, decoded);
	if (record->sample.user_depth)
		record->sample.ip = record->sample.callchain[record->sample.kernel_depth];
	*cgroup = cursor_u64(&in);
	return !in.failed;
}

static uint64_t add_times(uint64_t a, uint64_t b)
{
	return MIN(MIN(a, INT64_MAX) + MIN(b, INT64_MAX), INT64_MAX);
}

uint64_t waits_place(struct perfdata_waits *waits, struct record *sample, bool is_total)
{
	const uint64_t weight = sample->sample.weight;
	const uint64_t start =
		is_total ? sample->time : sample->time - MIN(weight, sample->time - 1);
	uint64_t waited = weight;

	if (is_id(sample->tid)) {
		struct idmap_entry *thread = idmap_put(&waits->waited, sample->tid);

		waited = thread->number = add_times(thread->number, weight);
	}
	note_time(waits, start);
	if (!is_total) {
		sample->sample.longest = weight;
		return start;
	}
	sample->time = MAX(sample->time, add_times(waits->began, waited));
	sample->cpu = NO_ID; /* perf writes 0 */
	return waits->began;
}

void waits_deinit(struct perfdata_waits *waits)
{
	free(waits->is_process);
	idmap_deinit(&waits->waited);
}
