/* Fills an interval, storing each location, stack, thread and cell once. */
#pragma once

#include "core/model/interval.h"

enum {
	INTERVAL_EVENT_LIMIT = 1023
};

struct builder {
	struct interval *interval;
	struct idmap dsos;
	ARRAY(uint32_t)
	flat_stacks; /* for each location: the stack that is it alone, or NO_INDEX */
	struct hash_index locations, stacks, threads, details, cells;
};

void builder_init(struct builder *builder, uint64_t start);
/* Allocates for so many more cells at once. */
void builder_reserve(struct builder *builder, size_t cells);
/* Hands over the interval. The builder needs builder_init before its next use. */
struct interval *builder_seal(struct builder *builder, uint64_t end,
			      const struct topology *topology);

/* Each returns the index of what it was given, and copies or holds what that points to. */
uint32_t builder_dso(struct builder *builder, struct dso *dso);
uint32_t builder_location(struct builder *builder, struct dso *dso, struct location location);
uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location);
uint32_t builder_thread(struct builder *builder, const struct thread *thread);
uint32_t builder_detail(struct builder *builder, const struct detail *detail);
/* -1 past the limit. */
int builder_event(struct builder *builder, const struct sampled_event *event);
/* The same, and adds the entry's time and losses to the event's. */
int builder_add_event(struct builder *builder, const struct interval_event *entry);

/* Adds the cell's samples and weight to the matching cell, or appends it. */
void builder_add(struct builder *builder, const struct cell *cell);
/* The same for many, and several times as fast in a large interval. */
void builder_add_all(struct builder *builder, const struct cell *cells, size_t count);
