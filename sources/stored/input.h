/* Splits a file or a pipe into packets, and finds the next one after damage. */
#pragma once

#include "core/store/packet.h"

/* Bytes that gave no packet, or a packet that was of no use. */
struct flaw {
	enum {
		FLAW_NONE,
		FLAW_CUT, /* the stream ends in the middle of a packet */
		FLAW_DAMAGE,
	} kind;
	const char *name; /* of the file */
	uint64_t offset;
	struct error cause; /* of damage */
};

/* Set the first three and zero the rest. A file is read, not mapped, since it may shrink. */
struct packet_input {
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

enum input_result {
	INPUT_PACKET,
	INPUT_WAIT, /* for the pipe */
	INPUT_END,
};

/* The packet lasts until the next call. It may be that of a later ptop, of kind PACKET_OTHER. */
enum input_result input_next(struct packet_input *input, struct packet *packet);
/* Notes a flaw in the last packet. */
void input_reject(struct packet_input *input, const struct error *cause);
/* Goes to that place in a file, and clears the flaw. */
void input_seek(struct packet_input *input, uint64_t offset, uint64_t limit);
/* Notes that more should have come after the end, unless there is a flaw already. */
void input_note_cut(struct packet_input *input);
/*
 * The bytes at the offset: that many or more, unless they end first, or a pipe has not had them
 * within the timeout, which is as for poll.
 */
struct cursor input_peek(struct packet_input *input, size_t wanted, int timeout);
/* Reads the packet that ends a file of that size, if there is one. */
bool input_last(struct packet_input *input, uint64_t size, struct packet *packet);
void input_deinit(struct packet_input *input);
