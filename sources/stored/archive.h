/* The files of a recording, and where in them each stretch of time lies. */
#pragma once

#include "sources/stored/time_axis.h"

#include <dirent.h>

struct archive_file {
	char *path;
	const char *name; /* the end of the path */
	bool is_segment;  /* of a recorder */
	uint64_t order;	  /* a segment's number; else the Unix time of its start */
	uint64_t size;	  /* when it was last read */
	uint64_t read;	  /* where its last interval ends */
	bool was_open;	  /* by its recorder, when it was last read */
	bool is_finished; /* nothing more will be read from its end */
};

/* A chunk's packets, up to its last interval within the span. */
struct archive_chunk {
	const struct archive_file *file;
	uint64_t offset, limit;
	uint64_t run, number, shift;
	uint64_t start, end; /* of its intervals within the span, on the time line */
};

/* Set the axis and zero the rest. */
struct archive {
	struct time_axis *axis;
	const char *path;
	int fd;	     /* of the file or the folder */
	DIR *folder; /* or NULL */
	bool is_growing;
	ARRAY(struct archive_file *) files;
	ARRAY(struct archive_chunk) chunks; /* in order of time */
	struct scanner scanner;
	struct archive_chunk last_chunk; /* in the span or not */
	/* The newest header of an interval in the span, if it has been met; the caller takes it. */
	struct message header;
	struct message pending_header;
};

/* Whether the folder is a recorder's, or has .ptop files. */
bool archive_is_in(int folder);
/* Borrows the path and the descriptor. Needs archive_deinit even if it fails. */
bool archive_open(struct archive *archive, const char *path, int fd, struct error *error);
/* Takes in what the recorder has written and deleted. Returns how many chunks it has dropped. */
size_t archive_follow(struct archive *archive);
/* Points the scanner at the chunk. Its descriptor is then the caller's. False after a notice. */
bool archive_open_chunk(struct archive *archive, const struct archive_chunk *chunk,
			struct scanner *scanner);
/* Sets the archive's header to the chunk's first or newest, if it has one. */
void archive_read_header(struct archive *archive, const struct archive_chunk *chunk, bool newest);
void archive_deinit(struct archive *archive);
