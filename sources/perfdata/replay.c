#include "sources/perfdata/replay.h"

#include "sources/perfdata/ordering.h"

#include <inttypes.h>

enum {
	MISC_FILTERED_BY_BPF = 1 << 15 /* samples that the user asked perf to drop */
};

static bool is_timed(const struct perf_event_attr *attr, const struct perfdata_record *raw)
{
	return attr->sample_type & PERF_SAMPLE_TIME &&
	       (attr->sample_id_all || raw->header.type == PERF_RECORD_SAMPLE);
}

/*
 * perf gives time 0 to what it synthesizes at startup, which must indeed sort first, and to its
 * final totals of lost samples, which must not. Its off-CPU totals are dated centuries ahead.
 */
static uint64_t record_timestamp(const struct perfdata_event *event,
				 const struct perfdata_record *raw, uint64_t time)
{
	const uint32_t type = raw->header.type;
	const bool can_come_first = type != PERF_RECORD_SAMPLE && type != PERF_RECORD_LOST_SAMPLES;

	return is_timed(&event->layout.attr, raw) && (time || can_come_first) && time <= INT64_MAX
		       ? time
		       : NO_TIME;
}

static enum perf_decoded_kind decode(struct perfdata_replay *replay,
				     const struct perfdata_event *event,
				     const struct perfdata_record *raw)
{
	return perf_decode(&event->layout, raw->bytes, raw->header.size, &replay->decoded);
}

uint64_t replay_peek_time(struct perfdata_replay *replay, const struct perfdata_record *raw)
{
	const struct perfdata_event *event = perfdata_event_of(&replay->header->events, raw);
	const enum perf_decoded_kind kind = event ? decode(replay, event, raw) : DECODED_NOTHING;

	return kind != DECODED_NOTHING && kind != DECODED_DAMAGE
		       ? record_timestamp(event, raw, replay->decoded.record.time)
		       : NO_TIME;
}

static void add_cgroup(struct perfdata_replay *replay, const struct perfdata_record *raw)
{
	struct cursor body = perfdata_record_body(raw);
	struct idmap_entry *entry = idmap_put(&replay->cgroup_paths, cursor_u64(&body));

	free(entry->pointer);
	entry->pointer = mem_strdup(cursor_text(&body));
}

static void skip_words(struct cursor *in, uint64_t mask)
{
	cursor_items(in, __builtin_popcountll(mask), sizeof(uint64_t));
}

/* Skips the fields between the user stack and the cgroup id. */
static uint64_t read_cgroup_id(const struct perf_event_attr *attr, struct cursor rest)
{
	const uint64_t type = attr->sample_type;

	skip_words(&rest, !!(type & SAMPLE_ANY_WEIGHT));
	skip_words(&rest, type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (type & PERF_SAMPLE_REGS_INTR && cursor_u64(&rest) != PERF_SAMPLE_REGS_ABI_NONE)
		skip_words(&rest, attr->sample_regs_intr);
	skip_words(&rest, type & PERF_SAMPLE_PHYS_ADDR);
	return cursor_u64(&rest);
}

/* Moves the sample's process to the sample's cgroup, if that is known. */
static void put_cgroup(const struct perfdata_replay *replay, uint64_t id, struct record_sink *sink)
{
	struct record owner = replay->decoded.record;

	owner.kind = RECORD_OWNER;
	owner.owner.uid = NO_ID;
	owner.owner.cgroup = idmap_pointer(&replay->cgroup_paths, id);
	if (owner.owner.cgroup)
		sink->put(sink, &owner);
}

/* NULL if -e leaves the event out. */
static const struct sampled_event *counted_as(const struct perfdata_event *event)
{
	return event->leader && event->leader->rank != UNWANTED ? &event->leader->sampled : NULL;
}

static void put_time(uint64_t time, struct record_sink *sink)
{
	sink->put(sink, &(struct record){ RECORD_TIME, NO_ID, NO_ID, NO_ID, .time = time });
}

static void put_sample(struct perfdata_replay *replay, struct perfdata_event *event,
		       struct record_sink *sink)
{
	struct record *record = &replay->decoded.record;

	record->sample.event = counted_as(event);
	if (!record->sample.event)
		put_time(record->time, sink);
	else if (!perfdata_events_show(&replay->header->events, event->leader))
		replay->unshown++;
	else if (replay->decoded.cookie && !record->sample.user)
		deferred_put_sample(&replay->deferred, replay->decoded.cookie, record, sink);
	else
		sink->put(sink, record);
}

static void put_wait(struct perfdata_replay *replay, struct perfdata_event *event, bool is_total,
		     struct record_sink *sink)
{
	const struct perf_event_attr *attr = &event->layout.attr;
	struct record *record = &replay->decoded.record;
	uint64_t cgroup = read_cgroup_id(attr, replay->decoded.rest);

	if (!waits_unpack(&replay->waits, attr, &replay->decoded, &cgroup)) {
		replay->damaged++;
		return;
	}
	put_time(waits_place(&replay->waits, record, is_total), sink);
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		put_cgroup(replay, cgroup, sink);
	put_sample(replay, event, sink);
}

static void put_delta(struct perfdata_replay *replay, uint64_t id, uint64_t value, bool by_thread,
		      struct record_sink *sink)
{
	struct record *record = &replay->decoded.record;
	struct perfdata_event *member = idmap_pointer(&replay->header->events.by_id, id);

	if (!member || !member->layout.event)
		return;

	struct idmap_entry *last =
		idmap_put(&replay->counts, hash_mix(id, by_thread ? record->tid : NO_ID));

	/* A count decreases only when a new thread reuses a tid. */
	record->sample.weight = value >= last->number ? value - last->number : value;
	last->number = value;
	if (record->sample.weight)
		put_sample(replay, member, sink);
}

/* With {a,b}:S a sample reads the whole group, and yields a sample for each counter's delta. */
static void put_counts(struct perfdata_replay *replay, const struct perf_event_attr *attr,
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
		put_delta(replay, cursor_u64(&in), value, attr->inherit, sink);
		cursor_bytes(&in, format & READ_FORMAT_LOST ? sizeof(uint64_t) : 0);
	}
}

/* Returns how many of these losses are new: perf's final totals repeat those in the rings. */
static uint64_t count_new_losses(struct perfdata_replay *replay, uint64_t *total, uint64_t count)
{
	const uint64_t before = MAX(replay->lost_in_rings, replay->lost_in_totals);

	*total += count;
	return MAX(replay->lost_in_rings, replay->lost_in_totals) - before;
}

static void put_loss(struct perfdata_replay *replay, const struct perfdata_event *event,
		     const struct perfdata_record *raw, bool is_total, struct record_sink *sink)
{
	const struct perfdata_events *events = &replay->header->events;
	struct record *record = &replay->decoded.record;

	if (raw->header.misc & MISC_FILTERED_BY_BPF || !events->shown.count)
		return;
	if (raw->header.type == PERF_RECORD_LOST)
		record->lost.count =
			count_new_losses(replay, &replay->lost_in_rings, record->lost.count);
	else if (is_total)
		record->lost.count =
			count_new_losses(replay, &replay->lost_in_totals, record->lost.count);
	/* All events share the rings, so the records lost by a dummy event include samples. */
	record->kind = RECORD_LOST_SAMPLES;
	record->lost.event = event->layout.event ? counted_as(event) : events->shown.items[0];
	if (record->lost.count)
		sink->put(sink, record);
}

static void put_record(struct perfdata_replay *replay, struct perfdata_event *event,
		       const struct perfdata_record *raw, bool untimed, struct record_sink *sink)
{
	const struct perf_event_attr *attr = &event->layout.attr;
	struct record *record = &replay->decoded.record;

	switch (record->kind) {
	case RECORD_SAMPLE:
		if (attr->sample_type & PERF_SAMPLE_CGROUP)
			put_cgroup(replay, read_cgroup_id(attr, replay->decoded.rest), sink);
		if (replay->decoded.read_values && attr->read_format & PERF_FORMAT_ID)
			put_counts(replay, attr, sink);
		else
			put_sample(replay, event, sink);
		break;
	case RECORD_LOST_SAMPLES:
	case RECORD_LOST_SIDEBAND:
		put_loss(replay, event, raw, untimed, sink);
		break;
	case RECORD_THROTTLE:
		record->lost.event = counted_as(event);
		sink->put(sink, record);
		break;
	case RECORD_MMAP:
		perfdata_dsos_complete(&replay->header->dsos, record, replay->symbolizers);
		/* fall through */
	default:
		sink->put(sink, record);
	}
}

/* Threads that wait leave few samples, so every record counts towards the recording's length. */
static void note_beside_waits(struct perfdata_replay *replay, uint64_t timestamp,
			      struct record_sink *sink)
{
	const struct record *record = &replay->decoded.record;
	const bool timed = timestamp && timestamp != NO_TIME;

	waits_note_record(&replay->waits, record, timed);
	if (timed && record->kind != RECORD_SAMPLE)
		put_time(timestamp, sink);
}

uint64_t replay_put(struct perfdata_replay *replay, const struct perfdata_record *raw,
		    struct record_sink *sink)
{
	struct perfdata_event *event = perfdata_event_of(&replay->header->events, raw);
	const enum perf_decoded_kind kind = event ? decode(replay, event, raw) : DECODED_NOTHING;
	struct record *record = &replay->decoded.record;

	if (raw->header.type == PERF_RECORD_CGROUP)
		add_cgroup(replay, raw);
	replay->unknown_event += !event;
	replay->damaged += kind == DECODED_DAMAGE;
	if (kind == DECODED_NOTHING || kind == DECODED_DAMAGE)
		return NO_TIME;

	const uint64_t timestamp = record_timestamp(event, raw, record->time);

	/* A record with no timestamp keeps its position in the file's order. */
	record->time = timestamp == NO_TIME ? replay->newest + 1 : timestamp;
	if (kind == DECODED_KERNEL_CODE) {
		replay->decoded.kernel_code.time = record->time;
		symbolizers_note_kernel_code(replay->symbolizers, &replay->decoded.kernel_code,
					     sink);
	} else if (kind == DECODED_CALLCHAIN) {
		deferred_put_callchain(&replay->deferred, replay->decoded.cookie, record, sink);
	} else if (record->kind == RECORD_SAMPLE && is_wait(event)) {
		put_wait(replay, event, timestamp == NO_TIME, sink);
	} else {
		if (replay->header->events.has_waits)
			note_beside_waits(replay, timestamp, sink);
		put_record(replay, event, raw, timestamp == NO_TIME, sink);
	}
	replay->newest = MAX(replay->newest, record->time);
	return record->time;
}

void replay_post_notices(const struct perfdata_replay *replay)
{
	const struct perfdata_header *header = replay->header;

	if (replay->damaged)
		notices_post(header->notices, NOTICE_BLOCKER, "damaged records",
			     "%s is damaged: %" PRIu64
			     " records do not fit their event's layout, and are left out",
			     header->name, replay->damaged);
	if (replay->unknown_event)
		notices_post(header->notices, NOTICE_WARNING, "ownerless samples",
			     "%" PRIu64 " samples are left out: %s does not describe their event",
			     replay->unknown_event, header->name);
	if (replay->unshown)
		notices_post(header->notices, NOTICE_WARNING, "unshown events",
			     "%" PRIu64 " samples are left out: ptop shows the first %d events",
			     replay->unshown, INTERVAL_EVENT_LIMIT);
}

void replay_deinit(struct perfdata_replay *replay)
{
	idmap_deinit(&replay->counts);
	deferred_flush(&replay->deferred, NULL);
	waits_deinit(&replay->waits);
	array_each(entry, &replay->cgroup_paths.entries)
		free(entry->pointer);
	idmap_deinit(&replay->cgroup_paths);
}
