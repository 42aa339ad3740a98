/* A catalog of a hybrid CPU with two uncore boxes, which opens nothing. */
#pragma once

#include "sources/pmu/pmus.h"

static inline void small_catalog_add(struct catalog *catalog, const char *name, enum pmu_kind kind)
{
	struct pmu pmu = { mem_strdup(name), kind, mem_strdup("0-1"), .loaded = true,
			   .type = EVENT_RAW + 4 * catalog->events.pmus.all.count };

	pmu_add_field(&pmu, "event", "config:0-7,32-35");
	pmu_add_field(&pmu, "umask", "config:8-15");
	array_push(&pmu.aliases,
		   (struct pmu_alias){ mem_strdup(kind == PMU_CORE ? "slots" : "reads"),
				       mem_strdup("event=0,umask=4"), NULL, 1 });
	array_push(&catalog->events.pmus.all, pmu);
}

static inline struct catalog *small_catalog_open(void)
{
	struct catalog *catalog = catalog_open("/nonexistent");

	small_catalog_add(catalog, "cpu_core", PMU_CORE);
	small_catalog_add(catalog, "cpu_atom", PMU_CORE);
	small_catalog_add(catalog, "uncore_imc_0", PMU_UNCORE);
	small_catalog_add(catalog, "uncore_imc_1", PMU_UNCORE);
	return catalog;
}
