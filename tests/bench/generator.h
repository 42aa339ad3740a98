/* A machine too large to have at hand: the kernel's record format, for the real decoder to read. */
#pragma once

#include "core/model/source.h"
#include "core/model/symbolizer.h"

struct machine_size {
	int cpus, threads, symbols;
};

/* Every symbol is sampled equally often, by every thread and on every CPU: the dearest case. */
struct source *generator_open(struct machine_size size, bool live, uint64_t sample_limit);
/* The symbols of its programs. */
struct symbolizer_factory *generator_symbolizers(void);
