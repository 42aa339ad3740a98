/* An address space. Copies share their structure, so a fork costs the same for any size. */
#pragma once

#include "core/model/dso.h"

struct mapping {
	uint64_t start, end, offset;
	struct dso *dso; /* NULL for anonymous data */
	unsigned flags;
};

/* A zeroed space is empty. */
struct space {
	struct space_node *root;
	struct space_index *index;    /* or NULL */
	uint32_t most_mappings, uses; /* the uses are since it last changed */
};

/* The kernel reports no unmapping, so a new mapping replaces whatever it overlaps. */
void space_map(struct space *space, const struct mapping *mapping);
/* Tells that it is being sampled. One that is sampled more than it changes gets an index. */
void space_use(struct space *space);
/* The results last until the space next changes. */
const struct mapping *space_find(const struct space *space, uint64_t address);
/* The last mapping that starts below the address, and the first that starts above it. */
const struct mapping *space_before(const struct space *space, uint64_t address);
const struct mapping *space_after(const struct space *space, uint64_t address);
struct space space_copy(const struct space *space);
/* Leaves it empty. */
void space_deinit(struct space *space);
