/*
 * The maps that the programs for samples and for waits share: those whose names begin with
 * "runtime_". They outlast the programs. For the collector alone.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/idmap.h"
#include "sources/bpf/runtime_types.h"

struct bpf_object;

/* A zeroed one is empty. */
struct runtime_maps {
	struct idmap fds;     /* by a hash of the name */
	struct idmap rings;   /* likewise: those that have been drained */
	struct idmap configs; /* all of them, since the first come before any program */
	bool in_use;	      /* a runtime has been found, or is about to start */
	struct error failure; /* why samples get no snapshots; empty unless that is known */
};

/* Before an object is loaded, and after. False and errno on failure. */
bool runtime_maps_lend(const struct runtime_maps *maps, struct bpf_object *object);
bool runtime_maps_adopt(struct runtime_maps *maps, const struct bpf_object *object);
/* A NULL config removes the key. */
void runtime_maps_configure(struct runtime_maps *maps, const struct runtime_key *key,
			    const struct runtime_config *config);
/* Passes on each record in the ring of that name. It makes no system call after the first time. */
void runtime_maps_drain(struct runtime_maps *maps, const char *name,
			void (*take)(void *context, const void *record, size_t size),
			void *context);
void runtime_maps_deinit(struct runtime_maps *maps);
