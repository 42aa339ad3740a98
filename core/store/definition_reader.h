/* A chunk's definitions, and the copying of those that an interval uses into it. */
#pragma once

#include "core/base/error.h"
#include "core/model/builder.h"
#include "core/store/stored_dso.h"
#include "core/store/texts.h"

#define DEFINITIONS(type)                                                                          \
	struct {                                                                                   \
		ARRAY(type) all;                                                                   \
		struct numbering numbering;                                                        \
	}

#define LOST_DEFINITION (NO_INDEX - 1)

/*
 * Definitions can be combined and used again for a few bytes, so each use is charged, in steps
 * of about a nanosecond, against what the stream's size allows. Real streams use a small part of
 * that.
 */
enum {
	WORK_FREE = 1 << 28,
	WORK_A_BYTE = 1 << 14, /* of a compressed frame */
};

/* Where a definition is in the interval that is being filled, if its filling is that one's. */
struct interval_place {
	uint32_t filling, index;
};

/* One that rests on a lost definition has no DSO or frame. */
struct defined_frame {
	struct dso *dso;
	const struct frame *frame;
	unsigned depth;
	uint32_t work; /* of handling its name and its callers' */
};

struct defined_function {
	struct dso *dso;
	struct frame frame;
};

struct defined_location {
	struct dso *dso;
	const struct frame *frame;
	uint64_t offset;
	bool is_data;
	uint16_t depth; /* these two as its frame's */
	uint32_t work;
	struct interval_place placed;
};

struct defined_stack {
	uint32_t parent, location; /* places, not numbers; or NO_INDEX, or LOST_DEFINITION */
	uint32_t frames;	   /* with its callers' and the inlined ones */
	uint16_t depth;
	bool is_cut; /* an outer part is lost */
	struct interval_place placed;
};

struct defined_thread {
	struct thread thread;
	struct interval_place placed;
};

/* A zeroed one is ready for use. */
struct definition_reader {
	struct stored_dsos stored;
	uint64_t run;
	int64_t work; /* what has been taken on, less what the packets' sizes allow */
	struct text_reader texts;
	DEFINITIONS(struct dso *) dsos;
	DEFINITIONS(struct defined_function) functions;
	DEFINITIONS(struct defined_frame) frames;
	DEFINITIONS(struct defined_location) locations;
	DEFINITIONS(struct defined_stack) stacks;
	DEFINITIONS(struct defined_thread) threads;

	/* The interval that is being filled. */
	uint32_t filling;
	struct builder builder;
	ARRAY(const struct frame *) placed_frames; /* of its locations */
	struct interval_place lost_location, lost_stack;
	ARRAY(uint32_t) path;
};

/* Forgets the definitions, for a chunk of that run. */
void definitions_restart(struct definition_reader *reader, uint64_t run);
/* From the fields of an interval's packet. */
bool definitions_read(struct definition_reader *reader, struct cursor body,
		      const struct message_field *fields, struct error *error);
void definition_reader_deinit(struct definition_reader *reader);

/* Adds to the work, and says whether it is within the limit. */
static inline bool definitions_charge(struct definition_reader *reader, int64_t work)
{
	reader->work += work;
	return reader->work <= WORK_FREE;
}

/* How many frames a report may write for that stack. */
uint32_t definitions_stack_frames(const struct definition_reader *reader, uint64_t number);

/* Lives are numbered anew in each run. */
static inline uint32_t definitions_life(const struct definition_reader *reader, uint64_t stored)
{
	return (uint32_t)stored ? (uint32_t)(stored + reader->run) : 0;
}

void definitions_begin_interval(struct definition_reader *reader);
struct interval *definitions_seal_interval(struct definition_reader *reader, uint64_t start,
					   uint64_t end, const struct topology *topology);

/* Each gives the index in that interval of what has the number, or of a stand-in if it is lost. */
uint32_t definitions_place_dso(struct definition_reader *reader, uint64_t number);
uint32_t definitions_place_location(struct definition_reader *reader, uint64_t number);
uint32_t definitions_place_stack(struct definition_reader *reader, uint64_t number, bool *is_cut);
uint32_t definitions_place_thread(struct definition_reader *reader, uint64_t number);
