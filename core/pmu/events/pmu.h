/* PMUs, with their format fields and event aliases, and the events that vendors describe. */
#pragma once

#include "core/base/hash.h"
#include "core/pmu/events/event.h"

enum pmu_kind {
	PMU_OTHER,
	PMU_CORE,   /* counts the generic hardware events; a hybrid CPU has several */
	PMU_UNCORE, /* counts for a socket, say, and is read on one CPU of each */
};

struct pmu_field {
	char *name;
	unsigned word; /* config, config1 or config2 */
	uint64_t bits; /* a mask, which need not be contiguous */
};

/* An event that sysfs or a vendor's file names. */
struct pmu_alias {
	char *name;
	char *terms; /* "event=0x3c,umask=1" */
	char *unit;  /* or NULL */
	double scale;
};

struct pmu {
	char *name;
	enum pmu_kind kind;
	char *cpus; /* where it opens, as a list; NULL for anywhere */

	bool loaded; /* until then, the rest is not filled in */
	uint32_t type;
	ARRAY(struct pmu_field) fields;
	ARRAY(struct pmu_alias) aliases;
};

struct pmu_list {
	ARRAY(struct pmu) all;
};

void pmu_deinit(struct pmu *pmu);

/* The layout is as in sysfs: "config:0-7,32-35". A field with any other is left out. */
void pmu_add_field(struct pmu *pmu, const char *name, const char *layout);
const struct pmu_field *pmu_find_field(const struct pmu *pmu, const char *name);
/* False if the value does not fit. */
bool pmu_field_store(const struct pmu_field *field, uint64_t value, struct event_code *code);
uint64_t pmu_field_maximum(const struct pmu_field *field);
const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name);

/* The name less the number of its box: "uncore_imc" of "uncore_imc_3". To be freed. */
char *pmu_family(const struct pmu *pmu);
/* Whether the name, family or a glob fits, with or without "uncore_". */
bool pmu_matches(const struct pmu *pmu, const char *pattern);

/* An event from a vendor's JSON. This machine may lack its PMU. */
struct vendor_event {
	struct pmu_alias alias;
	char *pmu;		   /* a name or family; NULL for the CPU's own */
	char *description;	   /* or NULL */
	double retirement_latency; /* in cycles, the vendor's mean over its benchmarks; or NAN */
};

/* A zeroed table is empty. */
struct vendor_events {
	ARRAY(struct vendor_event) all;
	struct hash_index by_name;
};

/* Takes over the event's strings. It replaces an earlier one of that name and PMU. */
void vendor_events_add(struct vendor_events *events, struct vendor_event event);
/* Ignores case. With no PMU, the first of that name on any. */
const struct vendor_event *vendor_events_find(const struct vendor_events *events, const char *name,
					      const struct pmu *pmu);
void vendor_events_deinit(struct vendor_events *events);
