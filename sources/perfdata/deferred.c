#include "sources/perfdata/deferred.h"

#include "core/base/clock.h"
#include "sources/perf/decode.h"

/* While a sample waits, all later records queue up behind it. */
#define WAIT_TIME_LIMIT (10 * SECOND)

enum {
	WAIT_RECORD_LIMIT = 1 << 18
};

/* What has come for one cookie. Each record owns its callchain. */
struct kernel_stay {
	ARRAY(struct record) waiting;
	struct record user;	 /* zeroed until it has come */
	uint64_t time, position; /* of its first record */
};

static struct record copy_record(const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	const size_t depth = sample->kernel_depth + sample->user_depth;
	uint64_t *callchain = mem_alloc(depth + 1, sizeof(*callchain));
	struct record copy = *record;

	copy.sample.callchain = memcpy(callchain, sample->callchain, depth * sizeof(*callchain));
	return copy;
}

static void put_joined(struct record record, const struct record_sample *user,
		       struct record_sink *sink)
{
	struct record_sample *sample = &record.sample;
	uint64_t callchain[PERF_CALLCHAIN_LIMIT];

	sample->user_depth = MIN(user->user_depth, PERF_CALLCHAIN_LIMIT - sample->kernel_depth);
	sample->callchain_cut |= !sample->user_depth || sample->user_depth < user->user_depth;
	memcpy(callchain, sample->callchain, sample->kernel_depth * sizeof(*callchain));
	for (size_t i = 0; i < sample->user_depth; i++)
		callchain[sample->kernel_depth + i] = user->callchain[user->kernel_depth + i];
	sample->callchain = callchain;
	sink->put(sink, &record);
}

static void release_waiting(struct kernel_stay *stay, struct record_sink *sink)
{
	array_each(record, &stay->waiting) {
		if (sink)
			put_joined(*record, &stay->user.sample, sink);
		free((void *)record->sample.callchain);
	}
	array_free(&stay->waiting);
}

static void destroy(struct kernel_stay *stay, struct record_sink *sink)
{
	release_waiting(stay, sink);
	free((void *)stay->user.sample.callchain);
	free(stay);
}

static struct kernel_stay *find_or_add(struct deferred_callchains *deferred, uint64_t cookie,
				       uint64_t time)
{
	struct idmap_entry *entry = idmap_put(&deferred->by_cookie, cookie);
	struct kernel_stay *stay = entry->pointer;

	deferred->records++;
	if (!stay) {
		entry->pointer = stay = NEW(struct kernel_stay);
		*stay = (struct kernel_stay){ .time = time, .position = deferred->records };
	}
	stay->time = MIN(stay->time, time);
	return stay;
}

void deferred_put_sample(struct deferred_callchains *deferred, uint64_t cookie,
			 const struct record *record, struct record_sink *sink)
{
	struct kernel_stay *stay = find_or_add(deferred, cookie, record->time);

	if (stay->user.sample.callchain)
		put_joined(*record, &stay->user.sample, sink);
	else
		array_push(&stay->waiting, copy_record(record));
}

void deferred_put_callchain(struct deferred_callchains *deferred, uint64_t cookie,
			    const struct record *record, struct record_sink *sink)
{
	struct kernel_stay *stay = find_or_add(deferred, cookie, record->time);

	/* Each event that asked for it gets a copy. */
	if (!stay->user.sample.callchain)
		stay->user = copy_record(record);
	release_waiting(stay, sink);
}

uint64_t deferred_advance(struct deferred_callchains *deferred, uint64_t horizon,
			  struct record_sink *sink)
{
	uint64_t oldest = horizon;

	for (size_t i = deferred->by_cookie.entries.count; i--;) {
		const struct idmap_entry entry = deferred->by_cookie.entries.items[i];
		struct kernel_stay *stay = entry.pointer;
		const uint64_t expires =
			stay->waiting.count ? stay->time + WAIT_TIME_LIMIT : stay->user.time;

		if (expires < horizon || deferred->records - stay->position > WAIT_RECORD_LIMIT) {
			destroy(stay, sink);
			idmap_remove(&deferred->by_cookie, entry.key);
		} else if (stay->waiting.count) {
			oldest = MIN(oldest, stay->time);
		}
	}
	deferred->horizon = MAX(deferred->horizon, oldest);
	return deferred->horizon;
}

void deferred_flush(struct deferred_callchains *deferred, struct record_sink *sink)
{
	array_each(entry, &deferred->by_cookie.entries)
		destroy(entry->pointer, sink);
	idmap_deinit(&deferred->by_cookie);
}
