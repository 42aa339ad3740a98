/*
 * What ptop and a DWARF child say to each other over a stream socket. ptop asks, and the child
 * answers with MESSAGE_DONE. Before that it may ask for files, since it can open none itself.
 */
#pragma once

#include "core/base/cursor.h"
#include "core/base/idmap.h"

#define DWARF_CHILD_NAME "ptop-dwarf"
/* Of one child, beyond the files that it maps. */
#define DWARF_MEMORY_LIMIT (UINT64_C(1) << 30)

enum {
	DWARF_CPU_SECONDS = 20, /* of one child */
	EXPANSION_LIMIT = 100,	/* of a compressed section; real ones grow up to tenfold */
	INLINE_DEPTH_LIMIT = 256,
	ADDRESS_BATCH = 2048,
	MESSAGE_SIZE_LIMIT = 32 << 20,
	EXIT_UNCONFINED = 3, /* the child could not give up its privileges */
};

enum dwarf_message_type {
	MESSAGE_FIND_FRAMES,	/* addresses; the detail says whether names are from DWARF */
	MESSAGE_LIST_FUNCTIONS, /* nothing */
	MESSAGE_FILE,		/* a file_extent, with a descriptor unless there is no such file */

	/* From the child. */
	MESSAGE_WANT_FILE, /* the detail is its kind; for a split unit, its path */
	MESSAGE_FUNCTIONS, /* for each: its start, its end and its name */
	MESSAGE_DONE,	   /* the detail is a dwarf_problem; the frames, if they were asked for */
};

struct dwarf_message {
	uint16_t type, detail;
	uint32_t size; /* of what follows */
};

struct file_extent {
	uint64_t offset, size;
};

enum dwarf_file_kind {
	DWARF_FILE_MAIN,
	DWARF_FILE_SUPPLEMENT, /* from dwz */
	DWARF_FILE_PACKAGE,    /* .dwp */
	DWARF_FILE_SPLIT,      /* .dwo */
};

/* The worst is last. */
enum dwarf_problem {
	DWARF_FINE,
	DWARF_LACKS_SPLIT,
	DWARF_LACKS_SUPPLEMENT,
	DWARF_DAMAGED,
	DWARF_TOO_LARGE,
};

struct source_function {
	const char *name; /* a linkage name, or else a qualified one; NULL if it has neither */
	const char *file; /* of its declaration; or NULL */
	uint32_t line;
	bool external; /* no other function has this name */
	/* The symbol of its out-of-line copy, which is no clone; or 0 and NULL. */
	uint64_t copy;
	const char *copy_name;
};

struct source_frame {
	const struct source_function *function; /* NULL if only the line is known */
	const char *file;			/* NULL if the line is unknown */
	uint32_t line;
};

/* A zeroed one is empty. Each text and function is written once, and then goes by its number. */
struct reply_writer {
	ARRAY(uint8_t) bytes;
	struct idmap texts, functions;
};

void reply_add_frames(struct reply_writer *reply, const struct source_frame *frames, size_t count);
void reply_add_function(struct reply_writer *reply, uint64_t start, uint64_t end, const char *name);
void reply_deinit(struct reply_writer *reply);

/* The frames of each address of a batch, innermost first. */
struct frame_chains {
	void *bytes; /* the reply, which holds all text */
	ARRAY(struct source_function *) functions;
	ARRAY(struct source_frame) frames;
	ARRAY(uint32_t) ends; /* of each address's frames */
};

/*
 * Takes the bytes, which may be anything. On success there are that many chains, in which every
 * frame but the last has a function with a name.
 */
bool frame_chains_decode(struct frame_chains *chains, void *bytes, size_t size, size_t count);
/* The frames of the address with that index; none if the decoding failed. */
size_t frame_chains_get(const struct frame_chains *chains, size_t index,
			const struct source_frame **frames);
void frame_chains_deinit(struct frame_chains *chains);
