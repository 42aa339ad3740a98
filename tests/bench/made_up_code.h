/* DSOs with made-up names, lines and inlined functions, and stacks that run through them. */
#pragma once

#include "core/model/builder.h"

struct made_up_dso {
	struct dso *dso;
	uint32_t functions;
};

/* It is the same in every run, which hash_mix is not. */
static inline uint64_t scramble(uint64_t number)
{
	number = (number ^ number >> 31) * 0x9e3779b97f4a7c15 + 1;
	number = (number ^ number >> 29) * 0xd6e8feb86659fd93;
	return number ^ number >> 32;
}

static inline uint64_t random_next(uint64_t *state)
{
	return scramble(++*state);
}

/* From 0 up to 1. */
static inline double random_share(uint64_t *state)
{
	return (double)(random_next(state) >> 11) * 0x1p-53;
}

/* Its symbols have loaded. */
struct made_up_dso made_up_dso(enum dso_kind kind, const char *path, uint32_t functions);

/* A random way down a DSO's call graph, in which each call site has one callee. */
struct call_walk {
	struct builder *builder;
	uint64_t *random;
	uint32_t stack;
	uint64_t site; /* the last call, which chooses the next function */
};

/* Adds so many frames. Branching is the share of functions that have several hot calls. */
void call_walk_descend(struct call_walk *walk, const struct made_up_dso *code, unsigned frames,
		       double branching);
/* Both add the frame in which the sample is taken. */
void call_walk_idle(struct call_walk *walk, const struct made_up_dso *kernel);
void call_walk_end(struct call_walk *walk, const struct made_up_dso *code);
