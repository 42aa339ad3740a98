#include "sources/stored/playback.h"

#include "core/model/builder.h"
#include "sources/perfdata/event_names.h"
#include "sources/stored/time_axis.h"

enum {
	TOPOLOGY_LIMIT = 256
};

void playback_init(struct playback *playback, const struct decoder_options *options,
		   const char *const *event_lists, size_t count)
{
	*playback = (struct playback){ decoder_create(options), .step = UINT64_MAX };
	for (size_t i = 0; i < count; i++)
		for (const char *list = event_lists[i]; list;)
			array_push(&playback->wanted, recorded_name_next(&list));
}

void playback_deinit(struct playback *playback)
{
	playback_discard(playback);
	decoder_destroy(playback->decoder);
	array_each(name, &playback->wanted)
		free(*name);
	array_free(&playback->wanted);
	array_each(header, &playback->headers)
		header_destroy(*header);
	array_free(&playback->headers);
	message_deinit(&playback->last_header);
	array_free(&playback->sealed);
}

static bool is_same_topology(const struct topology *a, const struct topology *b)
{
	return cpuset_equal(&a->cpus, &b->cpus) && cpuset_equal(&a->present, &b->present) &&
	       a->places.count == b->places.count &&
	       (!a->places.count || !memcmp(a->places.items, b->places.items,
					    a->places.count * sizeof(*a->places.items)));
}

/* Takes the header. NULL past the limit. */
static const struct topology *intern_topology(struct playback *playback,
					      struct stream_header *header)
{
	const struct topology *found = NULL;

	array_each(known, &playback->headers)
		if (!found && is_same_topology((*known)->topology, header->topology))
			found = (*known)->topology;
	if (!found && playback->headers.count < TOPOLOGY_LIMIT)
		return array_push(&playback->headers, header)->topology;
	header_destroy(header);
	return found;
}

static bool take_topology(struct playback *playback, struct cursor body, struct error *error)
{
	struct message *last = &playback->last_header;

	if (last->bytes.count && last->bytes.count == body.left &&
	    !memcmp(last->bytes.items, body.at, body.left))
		return true;

	struct stream_header *header = header_decode(body, error);

	if (!header)
		return false;

	const struct topology *topology = intern_topology(playback, header);

	if (!topology)
		return error_set(error, "it has over %d layouts of CPUs", TOPOLOGY_LIMIT);
	if (topology != playback->topology)
		playback_seal(playback);
	playback->topology = topology;
	message_assign(last, body);
	return true;
}

void playback_take_header(struct playback *playback, struct scanner *scanner,
			  const struct packet *packet)
{
	struct error error;

	if (!take_topology(playback, packet->body, &error))
		scanner_reject(scanner, &error);
}

/* Leaves the wanted events, in the order in which they were named. */
static void keep_wanted(const struct playback *playback, struct interval *interval)
{
	const size_t count = interval->events.count;
	autofree struct interval_event *all =
		mem_copy(interval->events.items, count * sizeof(*all));
	size_t numbers[INTERVAL_EVENT_LIMIT] = {}, cells = 0; /* each event's new index, plus one */

	interval->events.count = 0;
	array_each(name, &playback->wanted) {
		for (size_t i = 0; i < MIN(count, COUNT_OF(numbers)); i++) {
			if (!numbers[i] && recorded_name_matches(all[i].event->name, *name)) {
				array_push(&interval->events, all[i]);
				numbers[i] = interval->events.count;
			}
		}
	}
	array_each(cell, &interval->cells) {
		if (numbers[cell->event]) {
			cell->event = numbers[cell->event] - 1;
			interval->cells.items[cells++] = *cell;
		}
	}
	interval->cells.count = cells;
}

void playback_seal(struct playback *playback)
{
	if (!playback->is_filling)
		return;

	struct interval *interval = decoder_seal(playback->decoder, playback->filling.start,
						 playback->filling.end, playback->topology);

	interval->wall_offset = playback->filling.wall_offset;
	interval->gap = playback->filling.gap;
	if (playback->wanted.count && interval->events.count)
		keep_wanted(playback, interval);
	array_push(&playback->sealed, interval);
	playback->is_filling = false;
}

/* Intervals are a little longer or shorter than they should be, so the step has some slack. */
static bool has_room(const struct playback *playback, const struct mark *next)
{
	return playback->filling.end - playback->filling.start + (next->end - next->start) / 4 * 3 <
	       playback->step;
}

/* Which step from the anchor holds the middle of the mark. */
static int64_t step_number(const struct playback *playback, const struct mark *mark)
{
	const uint64_t middle = mark->start / 2 + mark->end / 2, anchor = playback->anchor;

	if (!anchor)
		return 0;
	return middle < anchor ? -1 - (int64_t)((anchor - middle) / playback->step)
			       : (int64_t)((middle - anchor) / playback->step);
}

void playback_set_step(struct playback *playback, uint64_t step)
{
	playback->step = step;
	if (!has_room(playback, &playback->filling))
		playback_seal(playback);
}

static bool add(struct playback *playback, const struct packet *packet, const struct mark *mark,
		struct error *error)
{
	if (packet->run != playback->run ||
	    (packet->chunk != playback->chunk && !playback->joins_chunks) ||
	    !mark_adjoins(&playback->filling, mark) || !has_room(playback, mark) ||
	    step_number(playback, &playback->filling) != step_number(playback, mark))
		playback_seal(playback);
	if (!decoder_add(playback->decoder, packet, error))
		return false;
	if (!playback->is_filling)
		playback->filling = *mark;
	playback->is_filling = true;
	playback->filling.end = mark->end;
	playback->filling.wall_offset = mark->wall_offset;
	playback->run = packet->run;
	playback->chunk = packet->chunk;
	/* Now, since a pipe's next interval may be long in coming. */
	if (!has_room(playback, mark))
		playback_seal(playback);
	return true;
}

void playback_take_interval(struct playback *playback, struct scanner *scanner,
			    const struct packet *packet, const struct mark *mark, bool is_wanted)
{
	struct error error;

	if (!is_wanted)
		playback_seal(playback);
	if (!(is_wanted ? add(playback, packet, mark, &error)
			: decoder_skip(playback->decoder, packet, &error)))
		scanner_reject(scanner, &error);
}

struct interval *playback_take(struct playback *playback)
{
	if (!playback->sealed.count)
		return NULL;

	struct interval *oldest = playback->sealed.items[0];

	array_remove(&playback->sealed, 0, 1);
	return oldest;
}

void playback_discard(struct playback *playback)
{
	playback_seal(playback);
	while (playback->sealed.count)
		interval_release(playback_take(playback));
}
