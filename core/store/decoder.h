/*
 * Turns a stream's packets back into intervals, whose frames are filled in already. It may run on
 * any one thread. The same file or kernel is the same DSO in every chunk and run.
 */
#pragma once

#include "core/model/interval.h"
#include "core/store/packet.h"

struct decoder_options {
	/* Cells get no CPU, so that far more of them join. For reports that do not go by CPU. */
	bool without_cpus;
};

struct decoder;

struct decoder *decoder_create(const struct decoder_options *options);
/* After all its intervals have been released, since it owns their events. */
void decoder_destroy(struct decoder *decoder);

/*
 * Both take the packets of a chunk's intervals, in order. decoder_skip takes only the definitions,
 * which later intervals need. decoder_add also adds the interval to the one that is being filled.
 * A packet of another chunk, or an earlier one of this chunk, starts the definitions anew.
 *
 * Packets may be missing: what only they defined is then called "[damaged]", and totals stay right.
 * A packet that is malformed or past a limit fails, and adds no samples.
 */
bool decoder_skip(struct decoder *decoder, const struct packet *packet, struct error *error);
bool decoder_add(struct decoder *decoder, const struct packet *packet, struct error *error);
/*
 * Hands over the sum of what was added since the last call. Sealing before each new chunk keeps it
 * smallest. Its cells have their CPU time. Its events are those that were being sampled, in order.
 */
struct interval *decoder_seal(struct decoder *decoder, uint64_t start, uint64_t end,
			      const struct topology *topology);
/*
 * A DSO whose symbolizer has new symbol_info, for the caller to have loaded and then to release.
 * NULL when there are no more. Their symbolizers read no file.
 */
struct dso *decoder_take_changed(struct decoder *decoder);
