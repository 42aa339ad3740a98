#include "sources/perfdata/clip.h"

static void put_time(const struct perfdata_clip *clip, uint64_t time)
{
	clip->next->put(clip->next,
			&(struct record){ RECORD_TIME, NO_ID, NO_ID, NO_ID, .time = time });
}

/* Where the recording reaches past a bound, rates are of the time up to that bound. */
static void put_bounds(struct perfdata_clip *clip)
{
	if (!clip->has_from && clip->first < clip->from) {
		clip->has_from = true;
		put_time(clip, clip->from);
	}
	if (!clip->has_to && clip->last >= clip->to) {
		clip->has_to = true;
		put_time(clip, clip->to);
	}
}

/* A wait is dated by its end. A total has no longest wait, and no place in time. */
static void put_wait(struct perfdata_clip *clip, struct record wait)
{
	const uint64_t start = MAX(wait.time - MIN(wait.sample.weight, wait.time), clip->from);

	wait.time = MIN(wait.time, clip->to);
	if (!wait.sample.longest || wait.time <= start)
		return;
	wait.sample.weight = wait.time - start;
	clip->has_samples = true;
	clip->next->put(clip->next, &wait);
}

static void put(struct record_sink *sink, const struct record *record)
{
	struct perfdata_clip *clip = CONTAINER_OF(sink, struct perfdata_clip, sink);
	const bool is_sample = record->kind == RECORD_SAMPLE;
	const bool tells_time = is_sample || record->kind == RECORD_TIME;
	const bool is_sideband = !tells_time && record->kind != RECORD_LOST_SAMPLES &&
				 record->kind != RECORD_THROTTLE;

	if (tells_time) {
		clip->first = MIN(clip->first, record->time);
		clip->last = MAX(clip->last, record->time);
	}
	if (is_sample && event_is_of_waits(record->sample.event)) {
		put_wait(clip, *record);
	} else if (is_sideband || (record->time >= clip->from && record->time < clip->to)) {
		clip->has_samples |= is_sample;
		clip->next->put(clip->next, record);
	}
	if (clip->has_samples)
		put_bounds(clip);
}

static uint64_t record_time_of(uint64_t wall, int64_t wall_offset)
{
	return wall_offset > 0 && wall < (uint64_t)wall_offset ? 0 : wall - wall_offset;
}

void clip_init(struct perfdata_clip *clip, uint64_t since, uint64_t until, int64_t wall_offset)
{
	*clip = (struct perfdata_clip){
		.sink = { put },
		.from = since ? record_time_of(since, wall_offset) : 0,
		.to = until ? record_time_of(until, wall_offset) : UINT64_MAX,
		.first = UINT64_MAX,
	};
}
