#include "core/query/waits.h"

#include "core/base/clock.h"
#include "core/query/code_roles.h"

enum {
	/* A program's own lock is this near to the call that sleeps. */
	OWN_LOCK_DEPTH = 4
};

/* A location's most telling frame, or a stack's. */
struct wait_site {
	uint32_t location;
	uint8_t steps_out; /* from the location's innermost frame */
	uint8_t layer, purpose;
	bool is_own_lock : 1; /* the program's own code says so, whatever call it sleeps in */
	bool is_known : 1;
};

/* Filled on demand: first one for each location, then one for each stack. */
struct wait_sites {
	unsigned version; /* of the frames */
	struct wait_site all[];
};

static struct wait_site *sites_of(const struct interval *interval)
{
	struct interval_answers *answers = interval->answers;
	const size_t count = interval->locations.count + interval->stacks.count;

	if (!answers->sites || answers->sites->version != answers->version) {
		free(answers->sites);
		answers->sites =
			mem_alloc(1, sizeof(struct wait_sites) + count * sizeof(struct wait_site));
		answers->sites->version = answers->version;
	}
	return answers->sites->all;
}

/* A frame that awaits its name gets it with no new version, so it is looked at again. */
static struct wait_site location_site(const struct interval *interval, uint32_t location)
{
	struct wait_site *site = &sites_of(interval)[location];
	struct frame_ref ref = interval_innermost(interval, location, true);

	if (site->is_known)
		return *site;
	*site = (struct wait_site){ location, .is_known = true };
	for (unsigned steps = 0; steps <= UINT8_MAX; steps++) {
		site->is_known &= !ref.frame || ref.frame->kind != FUNCTION_LOADING;

		const struct code_role role =
			code_role_of(interval_dso(interval, location), ref.frame);

		if (role.layer > site->layer) {
			site->layer = role.layer;
			site->steps_out = steps;
		}
		site->purpose = role.purpose ?: site->purpose;
		if (!frame_step_out(&ref))
			break;
	}
	return *site;
}

/* The outermost frame that has a purpose decides: a monitor may sleep on a condition, and so on. */
static struct wait_site stack_site(const struct interval *interval, uint32_t stack)
{
	struct wait_site *cached = &sites_of(interval)[interval->locations.count + stack];
	struct wait_site best = {};
	enum wait_purpose purpose = PURPOSE_UNKNOWN;
	bool is_known = true, is_own_lock = false;
	unsigned depth = 0; /* from the first frame of its own */

	if (cached->is_known)
		return *cached;
	for (struct stack_iter iter = stack_iter(interval, &(struct cell){ .stack = stack });
	     depth < OWN_LOCK_DEPTH && stack_next(&iter);) {
		const struct wait_site site = location_site(interval, iter.location);

		if (!depth || site.layer == LAYER_OWN)
			purpose = site.purpose ?: purpose;
		/* Python's plain lock is a semaphore, and may have no name on the stack. */
		if (!depth && !purpose && dso_is_python(interval_dso(interval, iter.location)))
			purpose = PURPOSE_LOCK;
		is_own_lock |= site.layer == LAYER_OWN && site.purpose == PURPOSE_LOCK;
		if (site.layer > best.layer)
			best = site;
		depth += best.layer == LAYER_OWN;
		is_known &= site.is_known;
	}
	best.purpose = purpose;
	best.is_own_lock = is_own_lock;
	best.is_known = is_known;
	return *cached = best;
}

static bool find_caller(const struct interval *interval, uint32_t stack, struct frame_ref *caller)
{
	const struct wait_site site = stack_site(interval, stack);

	if (site.layer == LAYER_UNKNOWN)
		return false;
	*caller = interval_innermost(interval, site.location, true);
	for (unsigned i = 0; i < site.steps_out; i++)
		frame_step_out(caller);
	return true;
}

bool wait_caller(const struct interval *interval, const struct cell *cell, struct frame_ref *caller)
{
	return cell->flags & CELL_WAIT && find_caller(interval, cell->stack, caller);
}

bool wait_waker_caller(const struct interval *interval, const struct cell *cell,
		       struct frame_ref *caller)
{
	const uint32_t stack = cell_waker_stack(interval, cell);

	return stack != NO_INDEX && find_caller(interval, stack, caller);
}

bool wait_is_for_lock(const struct interval *interval, const struct cell *cell)
{
	const struct detail *detail = cell_detail(interval, cell);

	if (!detail || (detail->reason != WAIT_LOCK && detail->reason != WAIT_POLL))
		return false;
	/* The kernel's own locks are the only ones that no signal interrupts. */
	if (detail->reason == WAIT_LOCK && detail->uninterruptible)
		return true;

	const struct wait_site site = stack_site(interval, cell->stack);

	return site.purpose == PURPOSE_LOCK && (detail->reason == WAIT_LOCK || site.is_own_lock);
}

bool wait_locker(const struct interval *interval, const struct cell *cell, struct frame_ref *locker)
{
	if (!wait_caller(interval, cell, locker))
		return false;
	if (!stack_site(interval, cell->stack).is_own_lock)
		return true;
	for (struct stack_iter iter = stack_iter(interval, cell); stack_next(&iter);) {
		const struct wait_site site = location_site(interval, iter.location);

		if (site.layer == LAYER_OWN && site.purpose == PURPOSE_LOCK)
			*locker = (struct frame_ref){ .location = iter.location };
	}
	return true;
}

enum wait_reason wait_reason_of(const struct interval *interval, const struct cell *cell)
{
	const struct detail *detail = cell_detail(interval, cell);

	if (!detail)
		return WAIT_NONE;
	if (detail->reason == WAIT_LOCK && !detail->uninterruptible &&
	    stack_site(interval, cell->stack).purpose == PURPOSE_SLEEP)
		return WAIT_SLEEP;
	return detail->reason == WAIT_POLL && wait_is_for_lock(interval, cell) ? WAIT_LOCK
									       : detail->reason;
}

static bool is_idle_wait(const struct interval *interval, const struct cell *cell)
{
	const struct detail *detail = cell_detail(interval, cell);

	return cell->flags & (CELL_PENDING | CELL_CONTINUED) && detail &&
	       !detail->uninterruptible && detail->reason != WAIT_RUN_QUEUE &&
	       detail->reason != WAIT_THROTTLED && detail->reason != WAIT_GIL &&
	       !wait_is_for_lock(interval, cell);
}

#define AWAKE UINT64_MAX

/* Sums each thread's idle time, and returns the time that was measured. */
static uint64_t add_idle_times(struct idmap *times, const struct span *span)
{
	uint64_t measured = 0;

	array_each(each, &span->intervals) {
		const struct interval *interval = *each;

		array_each(entry, &interval->events)
			measured += entry->event->unit == WEIGHT_WAIT_TIME ? entry->duration : 0;
		interval_symbolize(interval);
		array_each(cell, &interval->cells) {
			if (!(cell->flags & CELL_WAIT))
				continue;

			uint64_t *time =
				&idmap_put(times, thread_id(&interval->threads.items[cell->thread]))
					 ->number;

			*time = *time != AWAKE && is_idle_wait(interval, cell)
					? *time + cell->weight
					: AWAKE;
		}
	}
	return measured;
}

void find_idle_threads(struct idmap *idle, const struct span *span, const struct span *other)
{
	CLEANUP(idmap_deinit) struct idmap times = {};
	const uint64_t measured = add_idle_times(&times, span) + add_idle_times(&times, other);

	/* One that ran until a moment ago has not woken either. */
	array_each(entry, &times.entries)
		if (entry->number != AWAKE && entry->number >= measured / 4 * 3)
			idmap_put(idle, entry->key);
}
