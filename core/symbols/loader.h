/*
 * Reads binaries on behalf of the other threads, which never wait for it. Unwind rules and
 * downloads have a thread each, so that a huge symbol table delays no stack, and a slow server
 * no name.
 */
#pragma once

#include "core/base/worker.h"
#include "core/model/dso.h"

struct loader {
	struct worker reader, rule_reader, fetcher;
	struct queue answers;	   /* for the main thread */
	struct queue rule_answers; /* for the collector */
	/* What will be asked of every file, and so is read with its names, before it can go. */
	_Atomic(bool) expect_lines, expect_variables;
};

enum errand_kind {
	ERRAND_VISIT, /* load its symbols, or load them again if there is news */
	ERRAND_NAMES, /* of the functions that were sampled, where the table is not whole */
	ERRAND_VARIABLES,
	ERRAND_RELOAD,
	ERRAND_FORGET,
	ERRAND_NAME_TREES,
	ERRAND_SOURCE_LINES,
	ERRAND_LISTING,
	ERRAND_FETCH,
	ERRAND_RULES,
	ERRAND_ECHO, /* with no DSO: its answer shows that all before it are done */
};

/* A request about one DSO, which comes back as its own answer. It owns all that it points to. */
struct errand {
	struct job job;
	struct loader *loader;
	enum errand_kind kind;
	struct dso *dso;
	struct symbols *symbols;   /* to work from; in answer to a load, the new ones, if any */
	ARRAY(uint64_t) offsets;   /* that want names */
	struct idmap source_lines; /* addresses, and in the answer their texts */
	struct {
		uint64_t start, end;
		int uid;
	} code;
	struct listing *listing;
	struct cfi_table *rules;
	bool fetched;
};

void loader_init(struct loader *loader);
/* False if a thread is stuck in a file. */
bool loader_deinit(struct loader *loader);

struct errand *errand_create(struct loader *loader, enum errand_kind kind, struct dso *dso);
void errand_send(struct errand *errand);
void errand_destroy(struct errand *errand);

/* Sends ERRAND_VISIT, unless one is waiting already. */
void loader_visit(struct loader *loader, struct dso *dso);
