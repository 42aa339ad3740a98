/*
 * A .ptop stream is a row of packets: each is one checksummed zstd frame that holds one protocol
 * buffer. docs/format.md has every field.
 *
 * A chunk is a header and the intervals after it that share definitions of texts, functions and
 * stacks. Reading can begin at any chunk. A run is all that one ptop wrote, on one monotonic clock.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/protobuf.h"
#include "core/model/mark.h"

enum {
	FORMAT_VERSION = 1,	     /* goes up only where an older reader would be wrong */
	PACKET_LIMIT = 256 << 20,    /* of its content */
	PACKET_SIGNATURE_SIZE = 4,   /* enough to tell a stream from other files */
	PACKET_EXPANSION_LIMIT = 32, /* content for each byte of frame, beyond the next */
	PACKET_FREE_CONTENT = 8 << 10,
};

/* The field that holds the packet's body. */
enum packet_kind {
	PACKET_OTHER, /* from a later ptop: to be skipped */
	PACKET_HEADER = 4,
	PACKET_INTERVAL,
	PACKET_INDEX, /* ends a file that was closed in good order */
};

struct packet {
	enum packet_kind kind;
	uint64_t run, chunk; /* chunks are numbered within their run */
	struct mark mark;    /* of an interval, on its run's clock */
	struct cursor body;
	size_t frame_size; /* once it has been read */
};

/* These two keep their buffers between packets. Zeroed ones are ready for use. */
struct packet_writer {
	struct ZSTD_CCtx_s *context;
};

struct packet_reader {
	struct ZSTD_DCtx_s *context;
	ARRAY(uint8_t) content; /* the last packet's body lies in it */
};

/* Appends the frame. */
void packet_write(struct packet_writer *writer, const struct packet *packet, struct message *out);
void packet_writer_deinit(struct packet_writer *writer);

enum packet_result {
	PACKET_READ,
	PACKET_INCOMPLETE, /* more bytes may complete it: the stream is cut, or still being written
			    */
	PACKET_DAMAGED,	   /* also a zstd frame that is not ptop's */
	PACKET_REFUSED,	   /* past a limit, or of a later version: the error says which */
};

/* Reads the packet at the start of the bytes. Sets its size if it was read. */
enum packet_result packet_read(struct packet_reader *reader, struct cursor bytes,
			       struct packet *packet, size_t *size, struct error *error);
void packet_reader_deinit(struct packet_reader *reader);
/* Whether the bytes start as a zstd frame does. To go on after damage, look for the next such. */
bool packet_has_signature(struct cursor bytes);

void mark_encode(const struct mark *mark, const struct mark *previous, struct message *out);
/* False if it is malformed. The previous one is zeroed for a mark that stands alone. */
bool mark_decode(struct mark *mark, const struct mark *previous, struct cursor message);

/* A file's chunks and marks, so that opening it takes one read at its end. */
struct packet_index {
	uint64_t size; /* of all before the index's own packet. If it differs, files were joined */
	ARRAY(struct indexed_chunk {
		uint64_t offset; /* of its header */
		uint64_t number;
		size_t first_mark;
	}) chunks;
	struct marks marks;
};

void packet_index_encode(const struct packet_index *index, struct message *body);
/* The index must be empty. It needs packet_index_deinit even if this fails. */
bool packet_index_decode(struct packet_index *index, struct cursor body);
void packet_index_deinit(struct packet_index *index);
