/* Opens a symbolizer for each DSO of a source, and tracks the files and kernel code behind them. */
#pragma once

#include "core/base/error.h"
#include "core/base/notices.h"
#include "core/symbols/symbols.h"
#include "sources/perf/decode.h"

struct symbolizers_options {
	const char *symfs; /* or NULL */
	bool recorded;	   /* pids and inodes mean nothing here: only build ids identify a file */
	struct notices *notices;
	bool use_bpf; /* to name the running kernel's functions */
};

struct symbolizers;

struct symbolizers *symbolizers_create(const struct symbolizers_options *options);
/* After every symbolizer has been closed. NULL is allowed. */
void symbolizers_destroy(struct symbolizers *symbolizers);
struct symbolizer_factory *symbolizers_factory(struct symbolizers *symbolizers);

/*
 * The rest is called by the source, on the collector, and must not wait for a file system.
 *
 * A live mapping of code, as soon as it is known: opens the file while that is possible,
 * and sets map.id.stamp. The record's time is 0 if it was read from /proc.
 */
void symbolizers_note_mapping(struct symbolizers *symbolizers, struct record *record);
/* A handle on the file of a mapping that has just been noted; or -1. */
int symbolizers_open_handle(struct symbolizers *symbolizers, const struct record *record);
/* Remembers the name, and puts the mapping that gives its addresses to [bpf] or takes them back. */
void symbolizers_note_kernel_code(struct symbolizers *symbolizers,
				  const struct perf_kernel_code *code, struct record_sink *sink);
/*
 * Live, before each drain: puts mappings for the modules and BPF programs that are new since the
 * last call, stamped with that time, and lets go of files that were opened and never needed.
 * announced says that records report every new BPF program.
 */
void symbolizers_poll(struct symbolizers *symbolizers, uint64_t since, bool announced,
		      struct record_sink *sink);

/* Where and when a recording was made. It decides about the files that have no build id in it. */
struct recording_origin {
	const char *host, *release; /* NULL if the recording does not say */
	uint64_t ended;		    /* Unix nanoseconds; 0 if it is being made now */
};

/* Before any symbolizer is opened. */
void symbolizers_note_origin(struct symbolizers *symbolizers,
			     const struct recording_origin *origin);
/* What turns perf's own clock into Unix time, if the recording is from this boot; else 0. */
int64_t symbolizers_boot_offset(const struct symbolizers *symbolizers);
/* The newest time in its records so far, and what turns that into Unix time if it says; else 0. */
void symbolizers_note_recorded_time(struct symbolizers *symbolizers, uint64_t time,
				    int64_t wall_offset);
/* A recording's kernel had this symbol at this address. */
void symbolizers_note_kernel_anchor(struct symbolizers *symbolizers, const char *symbol,
				    uint64_t address);

/* The rest is for the subcommands, which have no session and use whole tables. */

struct symbolizer *symbolizers_open_path(struct symbolizers *symbolizers, const char *path,
					 struct error *error);
/* Loads it at once, and gives a reference. generation, unless NULL, gets the inode's or 0. */
struct symbols *symbolizers_read(struct symbolizer *symbolizer, unsigned flags, bool download,
				 uint32_t *generation);
/* All that kallsyms lists. */
struct symbols *symbolizers_read_kernel(void);
