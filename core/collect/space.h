/* An address space. Copies share their structure, so a fork costs the same for any size. */
#pragma once

#include "core/collect/dsos.h"

struct mapping {
	uint64_t start, end, offset;
	struct mapped_dso *mapped; /* NULL for anonymous data */
	unsigned flags;
	uint64_t seen; /* when, with MAPPING_SEEN */
};

static inline const struct dso *mapping_dso(const struct mapping *mapping)
{
	return mapping && mapping->mapped ? mapping->mapped->dso : NULL;
}

/* A zeroed space is empty. */
struct space {
	struct space_node *root;
	struct space_index *index; /* or NULL */
	uint32_t most_mappings;	   /* no fewer than it has */
	uint32_t uses;		   /* samples since it last changed */
};

/* The kernel reports no unmapping, so a new mapping replaces whatever it overlaps. */
void space_map(struct space *space, const struct mapping *mapping);
/* Counts a sample. One that is sampled more than it changes gets an index. */
void space_use(struct space *space);
/* The results last until the space next changes. */
const struct mapping *space_find(const struct space *space, uint64_t address);
/* The last mapping that starts below the address, and the first that starts above it. */
const struct mapping *space_before(const struct space *space, uint64_t address);
const struct mapping *space_after(const struct space *space, uint64_t address);
struct space space_copy(const struct space *space);
/* Leaves it empty. */
void space_deinit(struct space *space);
