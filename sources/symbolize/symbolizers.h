/* Finds the files behind mappings, and the kernel's names. The images of one source. */
#pragma once

#include "core/base/error.h"
#include "core/base/notices.h"
#include "core/model/symbolizer.h"
#include "sources/perf/decode.h"

struct symbolizers_options {
	const char *symfs; /* or NULL */
	bool recorded;	   /* pids and inodes mean nothing here: only build ids vouch for a file */
	struct notices *notices;
};

struct symbolizers {
	struct image_provider provider; /* see provider.h */
	struct symbolizers_state *state;
};

void symbolizers_init(struct symbolizers *images, const struct symbolizers_options *options);
/* After every image has been closed. */
void symbolizers_deinit(struct symbolizers *images);

/*
 * The rest is called by the source, on the collector, and must not wait for a file system.
 *
 * A live mapping of code, as soon as it is known: takes hold of the file while that is possible,
 * and sets map.id.stamp. The record's time is 0 if it was read from /proc.
 */
void symbolizers_note_mapping(struct symbolizers *images, struct record *record);
/* Remembers the name, and puts the mapping that gives its addresses to [bpf] or takes them back. */
void symbolizers_note_kernel_code(struct symbolizers *images, const struct perf_kernel_code *code,
				  struct record_sink *sink);
/*
 * Live, before each drain: puts mappings for the modules and BPF programs that are new since the
 * last call, stamped with that time, and lets go of files that were held and never needed.
 * announced says that records tell of every new BPF program.
 */
void symbolizers_poll(struct symbolizers *images, uint64_t since, bool announced,
		      struct record_sink *sink);

/* Where and when a recording was made. It vouches for the files that it has no build ids of. */
struct recording_origin {
	const char *host, *release; /* NULL if the recording does not say */
	uint64_t ended;		    /* Unix nanoseconds; 0 if it is being made now */
};

/* Before any image is opened. */
void symbolizers_note_origin(struct symbolizers *images, const struct recording_origin *origin);
/* The newest time in its records so far, and what turns that into Unix time if it says; else 0. */
void symbolizers_note_recorded_time(struct symbolizers *images, uint64_t time, int64_t wall_offset);
/* A recording's kernel had this symbol at this address. */
void symbolizers_note_kernel_anchor(struct symbolizers *images, const char *symbol,
				    uint64_t address);

/* For looking names up, with no process: a file's image, or NULL; and all that kallsyms lists. */
struct image *symbolizers_open_path(struct symbolizers *images, const char *path,
				    struct error *error);
struct symbols *symbolizers_read_kernel(void);
