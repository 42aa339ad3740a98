#include "sources/instruments/sampler/kept_memory.h"

#include "core/model/user_state.h"
#include "sources/procfs/pagemap.h"

#define RELEASE_PAUSE (90 * MILLISECOND)
#define KEEPER_LIFE (30 * SECOND)

enum {
	LEAST_SPARSENESS = 4, /* so that a burst of faults fits the rings */
	MOST_SPARSENESS = 12,
	/* In each KEPT_TIME. A fault costs 1, and more if its stack is large. */
	COST_LIMIT = 3000,
	STACK_BYTES_A_COST = 4096,
	WITNESS_COUNT = 8,
};

/*
 * mremap can move kept pages to where a buffer was, whose last faults then seem to have stayed. It
 * has no record, but shows in that pages which were kept before have gone.
 */
struct keeper {
	uint64_t witnesses[WITNESS_COUNT]; /* the last pages that it kept */
	size_t kept_count;
	uint64_t last_kept, last_move;
	/* During a release: what to look at, and for how many pages each run stands. */
	struct page_runs runs;
	ARRAY(uint64_t) pages;
};

static uint64_t key_of(int pid, uint64_t page)
{
	return hash_mix(pid, page);
}

static uint64_t page_of(const struct kept_memory *kept, const struct record *fault)
{
	return fault->sample.data_address >> kept->choice->page_shift;
}

static void start_period(struct kept_memory *kept, uint64_t now)
{
	kept->period_start = now;
	kept->cost = 0;
}

static void hold(struct record_sink *sink, const struct record *record)
{
	struct kept_memory *kept = CONTAINER_OF(sink, struct kept_memory, sink);

	if (record->kind != RECORD_SAMPLE) {
		kept->last_loss = MAX(kept->last_loss, record->time);
		return;
	}

	struct idmap_entry *last =
		idmap_put(&kept->last_faults, key_of(record->pid, page_of(kept, record)));
	const struct user_state *user = record->sample.user;

	if (last->number)
		idmap_put(&kept->refaulted, last->key);
	last->number = MAX(last->number, record->time);
	kept->cost += 1 + (user ? user_state_size(user) / STACK_BYTES_A_COST : 0);
	kept->held.sink.put(&kept->held.sink, record);
}

void kept_memory_init(struct kept_memory *kept, struct page_choice *choice, uint64_t now)
{
	const unsigned page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE));

	/* A huge page takes the place of a page of 8-byte entries. */
	*choice = (struct page_choice){ page_shift, 2 * page_shift - 3, LEAST_SPARSENESS };
	*kept = (struct kept_memory){ { hold }, choice, .period_start = now };
	order_init(&kept->held);
}

void kept_memory_deinit(struct kept_memory *kept)
{
	order_deinit(&kept->held);
	idmap_deinit(&kept->last_faults);
	idmap_deinit(&kept->refaulted);
	array_each(keeper, &kept->keepers.entries)
		free(keeper->pointer);
	idmap_deinit(&kept->keepers);
}

static void follow_rate(struct kept_memory *kept, uint64_t now)
{
	struct page_choice *choice = kept->choice;

	if (kept->cost > COST_LIMIT) {
		const unsigned doublings = 64 - __builtin_clzll(kept->cost / COST_LIMIT);

		choice->sparseness = MIN(choice->sparseness + doublings, MOST_SPARSENESS);
		start_period(kept, now);
	} else if (now >= kept->period_start + KEPT_TIME) {
		if (kept->cost < COST_LIMIT / 4 && choice->sparseness > LEAST_SPARSENESS) {
			kept->narrower = choice->sparseness--;
			kept->widened = now;
		}
		start_period(kept, now);
	}
}

/* 0 if none is held. */
static uint64_t last_fault(const struct kept_memory *kept, int pid, uint64_t page)
{
	const struct idmap_entry *last = idmap_find(&kept->last_faults, key_of(pid, page));

	return last ? last->number : 0;
}

/* The second page's fault may be just before the first's, as where a stack grows down. */
static bool may_be_huge(const struct kept_memory *kept, int pid, uint64_t first_page)
{
	return !last_fault(kept, pid, first_page + 1);
}

/* For how many pages the fault stands, if its page was chosen all the time since; else 0. */
static uint64_t pages_for(const struct kept_memory *kept, const struct record *fault)
{
	const unsigned sparseness =
		MAX(kept->choice->sparseness, fault->time < kept->widened ? kept->narrower : 0);
	const uint64_t page = page_of(kept, fault), first = page - page_place(kept->choice, page);

	/* A huge page may have taken the place of a small one. */
	if (last_fault(kept, fault->pid, first) > fault->time &&
	    may_be_huge(kept, fault->pid, first))
		return 0;
	return page_is_chosen(page, sparseness) ? UINT64_C(1) << sparseness : 0;
}

static struct keeper *keeper_of(struct kept_memory *kept, int pid)
{
	struct idmap_entry *entry = idmap_put(&kept->keepers, pid);

	return entry->pointer = entry->pointer ?: NEW(struct keeper);
}

static void ask(struct keeper *keeper, uint64_t page, uint64_t count, uint64_t pages)
{
	array_push(&keeper->runs.all, (struct page_run){ page, .count = count });
	array_push(&keeper->pages, pages);
}

static void ask_about(struct kept_memory *kept, const struct record *fault)
{
	const uint64_t page = page_of(kept, fault), pages = pages_for(kept, fault);
	const uint64_t huge = UINT64_C(1) << (kept->choice->huge_shift - kept->choice->page_shift);

	/* A fault that was lost may have been this page's next. */
	if (last_fault(kept, fault->pid, page) != fault->time || fault->time <= kept->last_loss)
		return;
	if (pages)
		ask(keeper_of(kept, fault->pid), page, 1, pages);
	if (!page_place(kept->choice, page) && may_be_huge(kept, fault->pid, page))
		ask(keeper_of(kept, fault->pid), page, huge, huge);
}

/* Gives each of the process's pages that has stayed its weight, by its key. */
static void weigh_process(const struct kept_memory *kept, int pid, struct keeper *keeper,
			  struct idmap *weights)
{
	const size_t asked = keeper->pages.count;
	const size_t witnesses = MIN(keeper->kept_count, WITNESS_COUNT);

	for (size_t i = 0; i < witnesses; i++)
		ask(keeper, keeper->witnesses[i], 1, 0);
	pagemap_check(pid, &keeper->runs);
	for (size_t i = 0; i < witnesses; i++) {
		if (!keeper->runs.all.items[asked + i].is_own ||
		    last_fault(kept, pid, keeper->witnesses[i]))
			keeper->kept_count = 0;
	}
	/* With no witness, it may have moved unseen. */
	if (!keeper->kept_count)
		keeper->last_move = kept->last_release;
	for (size_t i = 0; i < asked; i++) {
		const struct page_run *run = &keeper->runs.all.items[i];
		const uint64_t key = key_of(pid, run->first);

		if (!run->is_own)
			continue;
		keeper->witnesses[keeper->kept_count++ % WITNESS_COUNT] = run->first;
		keeper->last_kept = kept->last_release;
		if (last_fault(kept, pid, run->first) > keeper->last_move ||
		    !idmap_find(&kept->refaulted, key))
			idmap_put(weights, key)->number = keeper->pages.items[i]
							  << kept->choice->page_shift;
	}
	array_free(&keeper->runs.all);
	array_free(&keeper->pages);
}

static void weigh(struct kept_memory *kept, uint64_t horizon, struct idmap *weights)
{
	const struct record *fault;

	for (size_t i = 0; (fault = order_queued(&kept->held, i)); i++)
		if (fault->time <= horizon)
			ask_about(kept, fault);
	for (size_t i = kept->keepers.entries.count; i--;) {
		const struct idmap_entry entry = kept->keepers.entries.items[i];
		struct keeper *keeper = entry.pointer;

		if (keeper->pages.count)
			weigh_process(kept, (int)entry.key, keeper, weights);
		if (keeper->last_kept + KEEPER_LIFE < horizon) {
			free(keeper);
			idmap_remove(&kept->keepers, entry.key);
		}
	}
}

void kept_memory_release(struct kept_memory *kept, uint64_t now, struct record_sink *sink)
{
	const uint64_t horizon = now - MIN(now, KEPT_TIME);
	struct idmap weights = {};

	follow_rate(kept, now);
	if (now < kept->last_release + RELEASE_PAUSE)
		return;
	kept->last_release = now;
	weigh(kept, horizon, &weights);
	for (const struct record *fault; (fault = order_peek(&kept->held, horizon));
	     order_pop(&kept->held)) {
		const uint64_t page = page_of(kept, fault), key = key_of(fault->pid, page);
		const struct idmap_entry *weight = idmap_find(&weights, key);
		struct record sample = *fault;

		if (last_fault(kept, fault->pid, page) != fault->time)
			continue;
		idmap_remove(&kept->last_faults, key);
		idmap_remove(&kept->refaulted, key);
		if (!weight)
			continue;
		sample.sample.weight = weight->number;
		sink->put(sink, &sample);
	}
	idmap_deinit(&weights);
}
