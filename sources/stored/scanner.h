/* Splits a file or a pipe into packets, and finds the next one after damage. */
#pragma once

#include "core/store/packet.h"

/* Bytes that gave no packet, or a packet that was of no use. */
struct flaw {
	enum {
		FLAW_NONE,
		FLAW_CUT, /* the stream ends in the middle of a packet */
		FLAW_DAMAGE,
		FLAW_REFUSED, /* as from a later ptop */
	} kind;
	const char *name; /* of the file */
	uint64_t offset;
	struct error cause; /* unless it is a cut */
};

/* Set the first three and zero the rest. A file is read, not mapped, since it may shrink. */
struct scanner {
	const char *name; /* both are borrowed */
	int fd;
	bool is_pipe;

	uint64_t offset;	/* of the next byte to look at */
	uint64_t limit;		/* where a file's reading ends; 0 for its own end */
	uint64_t packet_offset; /* of the last packet */
	struct flaw flaw;	/* the first since the caller last cleared it */

	ARRAY(uint8_t) buffer;
	size_t used;	 /* of the buffer, by what lies before the offset */
	bool closed;	 /* by a pipe's writer */
	uint64_t failed; /* how far the packets that could not be read seemed to reach */
	unsigned overlaps;
	struct packet_reader reader;
};

enum scanner_result {
	SCANNER_PACKET,
	SCANNER_WAIT, /* for the pipe */
	SCANNER_END,
};

/* The packet lasts until the next call. It may be that of a later ptop, of kind PACKET_OTHER. */
enum scanner_result scanner_next(struct scanner *scanner, struct packet *packet);
/* Notes a flaw in the last packet. */
void scanner_reject(struct scanner *scanner, const struct error *cause);
/* Goes to that place in a file, and clears the flaw. */
void scanner_seek(struct scanner *scanner, uint64_t offset, uint64_t limit);
/* Notes that more should have come after the end, unless there is a flaw already. */
void scanner_note_cut(struct scanner *scanner);
/*
 * The bytes at the offset: that many or more, unless they end first, or a pipe has not had them
 * within the timeout, which is as for poll.
 */
struct cursor scanner_peek(struct scanner *scanner, size_t wanted, int timeout);
/* Reads the packet that ends a file of that size, if there is one. */
bool scanner_last(struct scanner *scanner, uint64_t size, struct packet *packet);
void scanner_deinit(struct scanner *scanner);
