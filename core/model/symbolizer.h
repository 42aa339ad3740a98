/* How the core reaches what is inside a DSO, without knowing ELF, DWARF or /proc. */
#pragma once

#include "core/symbols/listing.h"
#include "core/symbols/symbols.h"
#include "core/unwind/cfi.h"

enum dso_kind {
	DSO_FILE,
	DSO_KERNEL,
	DSO_MODULE,
	DSO_BPF,
	DSO_VDSO,
	DSO_JIT,
	DSO_UNKNOWN
};

struct image;	    /* the provider's state for one DSO */
struct code_reader; /* and for its lines and instructions */

/*
 * A DSO, as one process maps it. Offsets into a file or the vDSO count from its first byte; for
 * the other kinds they are addresses. Each process has its own JIT DSO for all its anonymous code.
 */
struct image_use {
	enum dso_kind kind;
	int pid, tid;
	struct record_map map;
	/* The generated code that a fork copied, which outlives this; or NULL. */
	struct image *parent;
};

struct image_provider {
	/* On the collector: quick, with no reading. open comes with the DSO's first sample. */
	struct image *(*open)(struct image_provider *provider, const struct image_use *use);
	/* A process that ran it just now, through which its file can still be reached. */
	void (*seen)(struct image *image, const struct image_use *use);
	/* On any thread, when nothing else uses the image. */
	void (*close)(struct image *image);

	/* On the loader. load never returns NULL: symbols with no table say why. */
	struct symbols *(*load)(struct image *image, bool with_variables);
	/* Only for symbols that are not whole, which only a first load gives: adds these names. */
	void (*read_names)(struct image *image, const uint64_t *offsets, size_t count);
	/* Called while the DSO is being sampled: whether load would now give something new. */
	bool (*refresh)(struct image *image);
	/* Nothing runs it any more: keep only what a later load would need to find it again. */
	void (*forget)(struct image *image);
	/* Takes an old reader or NULL, and keeps only the lines that it found, as files may go. */
	struct code_reader *(*open_code)(struct image *image, struct code_reader *old);
	/* The code in [start, end), with sources that this user could read. Never NULL. */
	struct listing *(*annotate)(struct code_reader *reader, const struct symbols *symbols,
				    uint64_t start, uint64_t end, int uid);
	/* "path:line" for an address, with one spelling for each file; to be freed. Or NULL. */
	char *(*source_line)(struct code_reader *reader, uint64_t address);
	/* On any thread, when nothing else uses the reader. */
	void (*close_code)(struct code_reader *reader);

	/* On a thread of their own. NULL where there are no rules; the collector gets the table. */
	struct cfi_table *(*open_rules)(struct image *image);
	/* On a thread of their own. Asks debuginfod; true if load would now give something new. */
	bool (*fetch)(struct image *image, const _Atomic(bool) *cancelled);
};
