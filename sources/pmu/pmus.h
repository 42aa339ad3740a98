/* The catalog of this machine: PMUs from sysfs, tracepoints from tracefs, vendors' JSON. */
#pragma once

#include "core/pmu/catalog.h"

/* sysroot is "" for this machine. A PMU is not read until a name needs it. */
struct pmu_host *pmu_host_open(const char *sysroot);
struct catalog *catalog_open(const char *sysroot);
/* A file or a folder of perf's JSON. */
bool catalog_read_vendor_files(struct catalog *catalog, const char *path, struct error *error);
/* One such file's bytes. */
bool catalog_read_vendor_text(struct catalog *catalog, const char *text, size_t size,
			      struct error *error);
