#include "core/pmu/events/cache_level.h"

#include "core/base/text.h"

static const struct cache_level unknown = {
	NULL,
	"Accesses to a cache of the CPU's choice",
	"Misses in a cache of the CPU's choice",
};
static const struct cache_level first = {
	"L1d",
	"Accesses to the level 1 data cache",
	"Misses in the level 1 data cache",
};
static const struct cache_level second = {
	"L2",
	"Accesses to the level 2 cache",
	"Misses in the level 2 cache",
};
static const struct cache_level last = {
	"LLC",
	"Accesses to the last-level cache",
	"Misses in the last-level cache",
};

/* What x86's drivers write in events/cache-misses. */
static const struct {
	const char *terms;
	const struct cache_level *level;
} x86_events[] = {
	{ "event=0x2e,umask=0x41", &last },   /* Intel */
	{ "event=0x64,umask=0x09", &second }, /* AMD Zen */
	{ "event=0x7e,umask=0x07", &second }, /* AMD before Zen */
};

/* A CPU's kinds of core have one driver, so the first speaks for all. */
const struct cache_level *generic_cache_level(struct event_table *table)
{
	array_each(pmu, &event_table_pmus(table)->all) {
		if (pmu->kind != PMU_CORE)
			continue;
		if (text_after(pmu->name, "armv"))
			return &first;

		const struct pmu_alias *alias =
			pmu_find_alias(event_table_load_pmu(table, pmu), "cache-misses");

		for (size_t i = 0; alias && i < COUNT_OF(x86_events); i++)
			if (text_equal(alias->terms, x86_events[i].terms))
				return x86_events[i].level;
	}
	return &unknown;
}
