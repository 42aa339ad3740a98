/* Catalogs of machines that are only folders of files, with a PMU whose size the test sets. */
#pragma once

#include "core/pmu/catalog.h"

#define DEVICES "sys/bus/event_source/devices/"

enum made_up_cpu {
	MADE_UP_NO_PMU,
	MADE_UP_SERVER, /* one kind of core, two sockets, uncore boxes, RAPL and tracefs */
	MADE_UP_HYBRID, /* cpu_core (type 4) on 0-3, and cpu_atom (type 10) on 4-7 */
	MADE_UP_ARM,	/* one kind of core, and the units of several vendors' chips */
};

struct made_up_pmu {
	size_t counters;
	enum event_access access;
	double tsc_frequency; /* or 0 */
};

/* What probes find. Opening a catalog resets it to 16 counters and full access. */
extern struct made_up_pmu made_up_pmu;

/* One at a time. Closing removes the files. */
struct catalog *made_up_open(enum made_up_cpu cpu);
/* A new catalog, after made_up_pmu has changed or with more files: a path, a blank, the text. */
struct catalog *made_up_reopen(struct catalog *catalog, const char *const *files);
void made_up_close(struct catalog *catalog);
/* Adds vendor JSON, written with ' for ". */
bool made_up_vendor_text(struct catalog *catalog, const char *text, struct error *error);
