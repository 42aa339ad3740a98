#include "sources/perfdata/replay.h"

#include "sources/perfdata/ordering.h"

#include <inttypes.h>

enum {
	MISC_FILTERED_BY_BPF = 1 << 15 /* samples that the user asked perf to drop */
};

static bool is_timed(const struct perf_event_attr *attr, const struct raw_record *raw)
{
	return attr->sample_type & PERF_SAMPLE_TIME &&
	       (attr->sample_id_all || raw->header.type == PERF_RECORD_SAMPLE);
}

/*
 * perf gives time 0 to what was there before it started, which must indeed come first; and to its
 * closing totals of losses, which must not. Its sums of off-CPU time are dated centuries ahead.
 */
static uint64_t stated_time(const struct recorded_event *event, const struct raw_record *raw,
			    uint64_t time)
{
	const uint32_t type = raw->header.type;
	const bool can_come_first = type != PERF_RECORD_SAMPLE && type != PERF_RECORD_LOST_SAMPLES;

	return is_timed(&event->layout.attr, raw) && (time || can_come_first) && time <= INT64_MAX
		       ? time
		       : NO_TIME;
}

static enum perf_decoded_kind decode(struct replay *replay, const struct recorded_event *event,
				     const struct raw_record *raw)
{
	return perf_decode(&event->layout, raw->bytes, raw->header.size, &replay->decoded);
}

uint64_t replay_peek_time(struct replay *replay, const struct raw_record *raw)
{
	const struct recorded_event *event = recorded_events_owner(&replay->header->events, raw);
	const enum perf_decoded_kind kind = event ? decode(replay, event, raw) : DECODED_NOTHING;

	return kind == DECODED_RECORD || kind == DECODED_KERNEL_CODE
		       ? stated_time(event, raw, replay->decoded.record.time)
		       : NO_TIME;
}

static void put_sample(struct replay *replay, struct recorded_event *event,
		       struct record_sink *sink)
{
	struct record *record = &replay->decoded.record;

	if (!recorded_events_show(&replay->header->events, event)) {
		replay->unshown++;
		return;
	}
	record->sample.event = &event->sampled;
	sink->put(sink, record);
}

static void put_growth(struct replay *replay, uint64_t id, uint64_t value, bool by_thread,
		       struct record_sink *sink)
{
	struct record *record = &replay->decoded.record;
	struct recorded_event *member = idmap_pointer(&replay->header->events.by_id, id);

	if (!member || !member->layout.event)
		return;

	struct idmap_entry *last =
		idmap_put(&replay->counts, hash_mix(id, by_thread ? record->tid : NO_ID));

	/* A count falls only when a new thread has the number of an old one. */
	record->sample.weight = value >= last->number ? value - last->number : value;
	last->number = value;
	if (record->sample.weight)
		put_sample(replay, member, sink);
}

/* With {a,b}:S, a sample reads the whole group, and stands for each count's growth. */
static void put_counts(struct replay *replay, const struct perf_event_attr *attr,
		       struct record_sink *sink)
{
	const uint64_t format = attr->read_format;
	const size_t times = sizeof(uint64_t) * (!!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
						 !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
	const bool group = format & PERF_FORMAT_GROUP;
	struct cursor in = cursor_over(replay->decoded.read_values, replay->decoded.read_size);

	cursor_bytes(&in, group ? sizeof(uint64_t) + times : 0);
	while (in.left) {
		const uint64_t value = cursor_u64(&in);

		cursor_bytes(&in, group ? 0 : times);
		put_growth(replay, cursor_u64(&in), value, attr->inherit, sink);
		cursor_bytes(&in, format & READ_FORMAT_LOST ? sizeof(uint64_t) : 0);
	}
}

/* Of the losses in the rings, how many are news: perf's closing totals count them again. */
static uint64_t count_once(struct replay *replay, uint64_t *aggregate, uint64_t count)
{
	const uint64_t before = MAX(replay->lost_in_rings, replay->lost_in_totals);

	*aggregate += count;
	return MAX(replay->lost_in_rings, replay->lost_in_totals) - before;
}

static void put_loss(struct replay *replay, const struct raw_record *raw, bool is_total,
		     struct record_sink *sink)
{
	const struct recorded_events *events = &replay->header->events;
	struct record *record = &replay->decoded.record;

	if (raw->header.misc & MISC_FILTERED_BY_BPF || !events->shown.count)
		return;
	if (raw->header.type == PERF_RECORD_LOST)
		record->lost.count = count_once(replay, &replay->lost_in_rings, record->lost.count);
	else if (is_total)
		record->lost.count =
			count_once(replay, &replay->lost_in_totals, record->lost.count);
	/* All events share the rings, so what a dummy event reports lost is samples too. */
	record->kind = RECORD_LOST_SAMPLES;
	record->lost.event = record->lost.event ?: events->shown.items[0];
	if (record->lost.count)
		sink->put(sink, record);
}

static void put_record(struct replay *replay, struct recorded_event *event,
		       const struct raw_record *raw, bool undated, struct record_sink *sink)
{
	const struct perf_event_attr *attr = &event->layout.attr;
	struct record *record = &replay->decoded.record;

	switch (record->kind) {
	case RECORD_SAMPLE:
		recorded_cgroups_put(&replay->cgroups, attr, &replay->decoded, sink);
		if (replay->decoded.read_values && attr->read_format & PERF_FORMAT_ID)
			put_counts(replay, attr, sink);
		else
			put_sample(replay, event, sink);
		break;
	case RECORD_LOST_SAMPLES:
	case RECORD_LOST_SIDEBAND:
		put_loss(replay, raw, undated, sink);
		break;
	case RECORD_MMAP:
		recorded_files_complete(&replay->header->files, record, replay->symbolizers);
		/* fall through */
	default:
		sink->put(sink, record);
	}
}

uint64_t replay_put(struct replay *replay, const struct raw_record *raw, struct record_sink *sink)
{
	struct recorded_event *event = recorded_events_owner(&replay->header->events, raw);
	const enum perf_decoded_kind kind = event ? decode(replay, event, raw) : DECODED_NOTHING;
	struct record *record = &replay->decoded.record;

	if (raw->header.type == PERF_RECORD_CGROUP)
		recorded_cgroups_add(&replay->cgroups, raw);
	replay->ownerless += !event;
	replay->damaged += kind == DECODED_DAMAGE;
	if (kind == DECODED_NOTHING || kind == DECODED_DAMAGE)
		return NO_TIME;

	const uint64_t stated = stated_time(event, raw, record->time);

	/* A record with no time of its own keeps its place in the file. */
	record->time = stated == NO_TIME ? replay->newest + 1 : stated;
	replay->newest = MAX(replay->newest, record->time);
	if (kind == DECODED_KERNEL_CODE) {
		replay->decoded.kernel_code.time = record->time;
		symbolizers_note_kernel_code(replay->symbolizers, &replay->decoded.kernel_code,
					     sink);
	} else {
		put_record(replay, event, raw, stated == NO_TIME, sink);
	}
	return record->time;
}

void replay_confess(const struct replay *replay)
{
	const struct header *header = replay->header;

	if (replay->damaged)
		notices_post(header->notices, NOTICE_BLOCKER, "damaged records",
			     "%s is damaged: %" PRIu64
			     " records do not fit their event's layout, and are left out",
			     header->name, replay->damaged);
	if (replay->ownerless)
		notices_post(header->notices, NOTICE_WARNING, "ownerless samples",
			     "%" PRIu64 " samples are left out: %s does not describe their event",
			     replay->ownerless, header->name);
	if (replay->unshown)
		notices_post(header->notices, NOTICE_WARNING, "unshown events",
			     "%" PRIu64 " samples are left out: ptop shows the first %d events",
			     replay->unshown, SHOWN_EVENT_LIMIT);
}

void replay_deinit(struct replay *replay)
{
	idmap_deinit(&replay->counts);
	recorded_cgroups_deinit(&replay->cgroups);
}
