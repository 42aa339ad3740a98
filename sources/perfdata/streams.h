/* Opens a recording: one stream of records, or with perf record --threads a folder of them. */
#pragma once

#include "sources/perfdata/header.h"
#include "sources/perfdata/ordering.h"
#include "sources/perfdata/reader.h"

struct stream {
	struct reader reader; /* its descriptor is the stream's to close */
	struct reader scout;  /* goes ahead for the survey */
	struct ordering ordering;
	bool is_pipe_form;
	uint64_t end; /* of its records in the file; 0 for a pipe */
	enum {
		STREAM_SURVEYING,
		STREAM_READING,
		STREAM_ENDED
	} state;
};

struct streams {
	ARRAY(struct stream) all;
	uint64_t modified; /* Unix time; 0 for a pipe */
};

/* Fills the header, and leaves each stream at its first record. On a pipe it waits for that. */
bool streams_open(struct streams *streams, const char *path, struct header *header,
		  struct error *error);
/* In thousandths. */
unsigned streams_progress(const struct streams *streams);
void streams_deinit(struct streams *streams);
