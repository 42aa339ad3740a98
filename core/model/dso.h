/* A binary, or something that stands for one: the kernel, a module, a process's generated code. */
#pragma once

#include "core/base/clock.h"
#include "core/model/symbolizer.h"

/* A DSO that nothing maps, and that has had no sample for this long, gives up its tables. */
#define DSO_IDLE_TIME (20 * SECOND)

/* An identity that all threads share. What a thread knows of it is that thread's own. */
struct dso {
	_Atomic(unsigned) references;
	uint64_t serial; /* no other DSO of this run has it */
	enum dso_kind kind;
	char *path;	  /* as it was mapped, less " (deleted)"; NULL if there is no file */
	const char *name; /* "libz.so.1", "[kernel]" */
	struct file_id id;
	int pid;	    /* whose generated code it is, else NO_ID */
	struct dso *parent; /* the generated code that it began as a copy of, by a fork; or NULL */

	/* The collector sets these once, before the DSO's first sample. */
	struct symbolizer *symbolizer;
	_Atomic(uint64_t) first_time;

	struct dso_symbols *symbols; /* the main thread's: see dso_symbols.h */
};

struct dso *dso_create(enum dso_kind kind, const char *path, const struct file_id *id, int pid);
struct dso *dso_hold(struct dso *dso);
void dso_release(struct dso *dso);

static inline bool dso_is_kernel(const struct dso *dso)
{
	return dso->kind == DSO_KERNEL || dso->kind == DSO_MODULE || dso->kind == DSO_BPF ||
	       dso->kind == DSO_GUEST_KERNEL;
}

/* Whether one address holds different code at different times. */
static inline bool dso_is_generated(const struct dso *dso)
{
	return dso->kind == DSO_JIT || dso->kind == DSO_BPF;
}

/* Main thread. NULL until its symbols have loaded. */
const struct symbol_info *dso_symbol_info(const struct dso *dso);
/* Main thread. From the record or the file itself; NULL if neither has one. */
const struct build_id *dso_build_id(const struct dso *dso);
