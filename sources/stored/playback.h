/* Turns packets into intervals: it joins neighbours, and keeps to the events that are wanted. */
#pragma once

#include "core/store/decoder.h"
#include "core/store/header.h"
#include "sources/stored/scanner.h"

struct playback {
	struct decoder *decoder;
	uint64_t step; /* the length up to which intervals are joined */
	bool joins_chunks;
	uint64_t anchor;      /* as in an excerpt */
	ARRAY(char *) wanted; /* names of events; none takes them all */

	ARRAY(struct stream_header *) headers; /* each with a topology that no other has */
	const struct topology *topology;       /* of the last header */
	struct message last_header;

	bool is_filling;
	struct mark filling; /* on the time line */
	uint64_t run, chunk;
	ARRAY(struct interval *) sealed;
};

/* The lists are as -e has them. */
void playback_init(struct playback *playback, const struct decoder_options *options,
		   const char *const *event_lists, size_t count);
/* After its intervals have been released. It may be a zeroed one. */
void playback_deinit(struct playback *playback);

void playback_set_step(struct playback *playback, uint64_t step);
/* These two take the scanner's last packet, and note there if it is of no use. */
void playback_take_header(struct playback *playback, struct scanner *scanner,
			  const struct packet *packet);
/* The mark is the packet's, on the time line. Of one that is not wanted, it takes the definitions.
 */
void playback_take_interval(struct playback *playback, struct scanner *scanner,
			    const struct packet *packet, const struct mark *mark, bool is_wanted);
/* Ends the interval that is being filled. */
void playback_seal(struct playback *playback);
/* Hands over the oldest sealed interval; or NULL. */
struct interval *playback_take(struct playback *playback);
/* Drops all that has not been taken. */
void playback_discard(struct playback *playback);
