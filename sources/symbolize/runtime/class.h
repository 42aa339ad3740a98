/* What each runtime's symbolizer implements, and what it is given. */
#pragma once

#include "core/base/error.h"
#include "core/base/notices.h"
#include "core/unwind/runtime.h"
#include "sources/bpf/runtime_maps.h"
#include "sources/symbolize/elf/layout.h"

/* The first member of what a class knows about one file. All processes that map it share this. */
struct runtime_file {
	const struct runtime_class *class;
};

/* What all runtimes of a run share. */
struct runtime_context {
	struct packages *packages;
	unsigned sweeps; /* of packages. A runtime_function from before the last may be freed */
	struct runtime_maps *maps;
	struct notices *notices;
	struct remote_budget *budget;
	void *shared[RUNTIME_KIND_COUNT]; /* each class's state for all its processes */
};

/* The first member of a class's state for one process, the rest of which starts zeroed. */
struct runtime_process {
	struct runtime base;
	struct runtime_file *file;
	const struct runtime_context *context;
	uint64_t bias; /* from an address in the file, as nm prints it, to that in memory */
	int pid, tid;  /* the tid is that of the sample at hand */
	struct runtime_key key;
	bool refused; /* ptop has no right to read its memory, and a notice says so */
	bool gone;    /* the last read found no such process */
	bool slow;    /* a read has had to wait, for its lock or for a page */
};

struct runtime_class {
	enum runtime_kind kind;
	const char *label;    /* for DSOs: "python" */
	const char *language; /* for notices: "Python" */
	const char *export;   /* a dynamic symbol that only its file defines */
	bool needs_bpf;	      /* else nothing has a name */

	/*
	 * On a worker, once for each file. NULL if the version or layout is unknown: then the
	 * error, as "Python 3.8 is older than 3.9", goes into a notice, and the frames stay native.
	 */
	struct runtime_file *(*read_file)(const struct elf_layout *layout, const char *path,
					  struct error *error);
	void (*free_file)(struct runtime_file *file);
	/* Fills in its member of a zeroed config. The process may have only just mapped the file.
	 */
	void (*configure)(const struct runtime_file *file, uint64_t bias,
			  struct runtime_config *config);

	/* Optional: its state for all processes, which starts zeroed. */
	size_t shared_size;
	void (*deinit_shared)(void *shared);

	size_t size; /* of its state for a process */
	/* Those of struct runtime_ops. close frees what the state points to, and not the state. */
	struct runtime_ops ops;
};

/* True once after a sweep. Then the caller must forget the functions that it has cached. */
static inline bool runtime_missed_sweep(const struct runtime_process *process, unsigned *seen)
{
	const bool missed = *seen != process->context->sweeps;

	*seen = process->context->sweeps;
	return missed;
}

static inline struct runtime_process *runtime_process_of(struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct runtime_process, base);
}
