/* Turns intervals into a .ptop stream. Main thread only. */
#pragma once

#include "core/model/interval.h"
#include "core/store/header.h"
#include "core/store/packet.h"

struct encoder;

/* Without with_cmdlines, no process's arguments are written. */
struct encoder *encoder_create(bool with_cmdlines);
void encoder_destroy(struct encoder *encoder);

/*
 * Appends whole packets: the interval's, with the names and lines that it has now, and before it a
 * header if one is due. The header's topology is the interval's own. Intervals come in order.
 */
void encoder_add(struct encoder *encoder, const struct header_contents *header,
		 struct interval *interval, struct message *out);
/* Appends the index, which ends a file. What is added next starts another file of the same run. */
void encoder_end_file(struct encoder *encoder, struct message *out);
/*
 * For when packets could not be written. What is added next starts another file, and is marked as
 * coming after that gap. The file that was being written gets no index, and opens without one.
 */
void encoder_abandon_file(struct encoder *encoder, enum gap_cause cause);
/* Marks the next interval as coming after a gap, within the same file. */
void encoder_note_gap(struct encoder *encoder, enum gap_cause cause);
