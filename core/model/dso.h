/* A binary, or something that stands for one: the kernel, a module, a process's generated code. */
#pragma once

#include "core/base/clock.h"
#include "core/base/idmap.h"
#include "core/model/symbolizer.h"

/* A DSO that nothing maps, and that has had no sample for this long, gives up its tables. */
#define DSO_IDLE_TIME (20 * SECOND)

struct dso {
	_Atomic(unsigned) references;
	_Atomic(unsigned) mappings; /* of them, those of address spaces */

	/* These never change. */
	uint64_t serial; /* no other DSO of this run has it */
	enum dso_kind kind;
	char *path;	  /* as it was mapped, less " (deleted)"; NULL if there is no file */
	const char *name; /* "libz.so.1", "[kernel]" */
	struct file_id id;
	int pid;	    /* whose generated code it is, else NO_ID */
	struct dso *parent; /* the generated code that it began as a copy of, by a fork; or NULL */

	/* Set by the collector before the first sample, if it ever has one. */
	struct image_provider *provider;
	struct image *image;
	_Atomic(uint64_t) first_time;

	struct {
		uint64_t generation; /* once a record has told it */
		uint64_t seen_time;
		struct cfi_table *rules;
		enum {
			RULES_UNASKED,
			RULES_PENDING,
			RULES_READY
		} rules_state;
		uint64_t rules_deadline;
	} collector;

	struct {
		struct code_reader *reader;
		bool loaded, with_variables;
		_Atomic(bool) whole; /* it has all its names, as the collector may see */
		_Atomic(bool)
			name_missed; /* the main thread sets it, to be told of the next names */
		_Atomic(bool) visit_queued; /* the collector sets it */
	} loader;

	struct {
		struct symbols *symbols; /* NULL until they have loaded */
		unsigned version;	 /* counts their replacements */
		/* From address to text, or to NULL where there is none. */
		struct idmap source_lines;
		uint64_t last_time; /* the end of the last interval that has it */
		bool pruned;	    /* its symbols are only those that history needs */
		bool whole_asked, variables_asked, names_asked, fetching, fetched;
	} main;
};

struct dso *dso_create(enum dso_kind kind, const char *path, const struct file_id *id, int pid);
struct dso *dso_hold(struct dso *dso);
void dso_release(struct dso *dso);

static inline bool dso_is_kernel(const struct dso *dso)
{
	return dso->kind == DSO_KERNEL || dso->kind == DSO_MODULE || dso->kind == DSO_BPF;
}

/* Whether one address holds different code at different times. */
static inline bool dso_is_generated(const struct dso *dso)
{
	return dso->kind == DSO_JIT || dso->kind == DSO_BPF;
}

/* Main thread. Takes the symbols, and forgets what was learnt from the old ones. */
void dso_set_symbols(struct dso *dso, struct symbols *symbols);
/* Main thread. From the record or the file itself; NULL if neither has one. */
const struct build_id *dso_build_id(const struct dso *dso);

/* Main thread. Where its names come from, and why some are missing. NULL until they have loaded. */
static inline const struct symbols *dso_symbol_info(const struct dso *dso)
{
	return dso->main.symbols;
}
