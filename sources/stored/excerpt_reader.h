/* Reads the chunks that hold an excerpt, and checks their packets against the archive's table. */
#pragma once

#include "sources/stored/archive.h"
#include "sources/stored/playback.h"

struct excerpt_reader {
	struct archive *archive; /* both are borrowed */
	struct playback *playback;
	struct excerpt excerpt;
	size_t first, chunk;	/* indices; the scanner is in the latter, if it has a descriptor */
	uint64_t reached;	/* all time before it has been read, or told of as lost */
	uint64_t chunk_reached; /* the same, or 0 before the chunk's first interval */
	unsigned progress;	/* in thousandths */
	bool is_done;
	struct scanner scanner;
};

/* It has nothing to read until it is started. */
void excerpt_reader_init(struct excerpt_reader *reader, struct archive *archive,
			 struct playback *playback);
/* Drops what the playback has of the last excerpt. */
void excerpt_reader_start(struct excerpt_reader *reader, struct excerpt excerpt);
/* Gives the playback up to one packet. False if there is no more, unless the archive grows. */
bool excerpt_reader_step(struct excerpt_reader *reader);
/* The archive has dropped its first so many chunks. */
void excerpt_reader_forget(struct excerpt_reader *reader, size_t chunks);
void excerpt_reader_deinit(struct excerpt_reader *reader);
