/* Marks, alone and in a file's index. */
#include "core/store/packet.h"

#include <math.h>

enum {
	MARK_START = 1, /* from the previous one's end */
	MARK_LENGTH,
	MARK_WALL_OFFSET, /* less the previous one's */
	MARK_CELLS,
	MARK_LOAD,
	MARK_FINDINGS,
	MARK_GAP,
	MARK_FIELDS
};

enum {
	INDEX_SIZE = 1,
	INDEX_CHUNK, /* the marks after it are its own */
	INDEX_MARK,
};

enum {
	CHUNK_OFFSET = 1,
	CHUNK_NUMBER,
	CHUNK_FIELDS
};

#define LOAD_UNIT 0.001
/* 146 years, so that a few times can be added up. */
#define TIME_LIMIT (UINT64_C(1) << 62)

void mark_encode(const struct mark *mark, const struct mark *previous, struct message *out)
{
	message_add_number(out, MARK_START, mark->start - previous->end);
	message_add_number(out, MARK_LENGTH, mark->end - mark->start);
	message_add_number(out, MARK_WALL_OFFSET,
			   zigzag(mark->wall_offset - previous->wall_offset));
	message_add_number(out, MARK_CELLS, mark->cells);
	message_add_number(out, MARK_LOAD, llround(fmin(fmax(mark->load / LOAD_UNIT, 0), 1e12)));
	message_add_number(out, MARK_FINDINGS, mark->findings);
	message_add_number(out, MARK_GAP, mark->gap);
}

bool mark_decode(struct mark *mark, const struct mark *previous, struct cursor message)
{
	struct message_field fields[MARK_FIELDS];

	if (!message_parse(message, fields, MARK_FIELDS) ||
	    fields[MARK_START].number >= TIME_LIMIT || fields[MARK_LENGTH].number >= TIME_LIMIT)
		return false;

	const uint64_t start = previous->end + fields[MARK_START].number;
	const uint64_t gap = fields[MARK_GAP].number;

	*mark = (struct mark){
		.start = start,
		.end = start + fields[MARK_LENGTH].number,
		.wall_offset = (int64_t)((uint64_t)previous->wall_offset +
					 (uint64_t)unzigzag(fields[MARK_WALL_OFFSET].number)),
		.cells = MIN(fields[MARK_CELLS].number, UINT32_MAX),
		.load = (float)((double)fields[MARK_LOAD].number * LOAD_UNIT),
		.findings = (uint32_t)fields[MARK_FINDINGS].number,
		.gap = gap < GAP_CAUSE_COUNT ? (enum gap_cause)gap : GAP_NOT_RECORDING,
	};
	return mark->end < TIME_LIMIT && mark->wall_offset < (int64_t)TIME_LIMIT &&
	       mark->wall_offset > -(int64_t)TIME_LIMIT;
}

void packet_index_encode(const struct packet_index *index, struct message *body)
{
	const struct mark *marks = index->marks.all.items;
	struct message inner = {};
	size_t chunk = 0;

	message_add_number(body, INDEX_SIZE, index->size);
	for (size_t i = 0; i < index->marks.all.count; i++) {
		for (; chunk < index->chunks.count && index->chunks.items[chunk].first_mark <= i;
		     chunk++) {
			message_add_number(&inner, CHUNK_OFFSET, index->chunks.items[chunk].offset);
			message_add_number(&inner, CHUNK_NUMBER, index->chunks.items[chunk].number);
			message_nest(body, INDEX_CHUNK, &inner);
		}
		mark_encode(&marks[i], i ? &marks[i - 1] : &(struct mark){}, &inner);
		message_nest(body, INDEX_MARK, &inner);
	}
}

static bool add_chunk(struct packet_index *index, struct cursor message)
{
	const size_t count = index->chunks.count;
	struct message_field fields[CHUNK_FIELDS];

	if (!message_parse(message, fields, CHUNK_FIELDS))
		return false;

	const struct indexed_chunk chunk = { fields[CHUNK_OFFSET].number,
					     fields[CHUNK_NUMBER].number, index->marks.all.count };

	if (count && (chunk.offset <= index->chunks.items[count - 1].offset ||
		      chunk.first_mark == index->chunks.items[count - 1].first_mark))
		return false;
	array_push(&index->chunks, chunk);
	return true;
}

static bool add_mark(struct packet_index *index, struct cursor message)
{
	const size_t count = index->marks.all.count;
	const struct mark previous = count ? index->marks.all.items[count - 1] : (struct mark){};

	return index->chunks.count &&
	       mark_decode(array_extend(&index->marks.all, 1), &previous, message);
}

bool packet_index_decode(struct packet_index *index, struct cursor body)
{
	/* No packet is smaller, so a file cannot have more intervals than its size allows. */
	enum {
		SMALLEST_PACKET = 16
	};

	for (struct message_field field; message_next_field(&body, &field);) {
		if (field.tag == INDEX_SIZE)
			index->size = field.number;
		if ((field.tag == INDEX_CHUNK && !add_chunk(index, field.bytes)) ||
		    (field.tag == INDEX_MARK && !add_mark(index, field.bytes)) ||
		    index->marks.all.count > index->size / SMALLEST_PACKET)
			return false;
	}

	const struct indexed_chunk *last =
		index->chunks.count ? &index->chunks.items[index->chunks.count - 1] : NULL;

	return !body.failed &&
	       (!last || (last->offset < index->size && last->first_mark < index->marks.all.count));
}

void packet_index_deinit(struct packet_index *index)
{
	array_free(&index->chunks);
	array_free(&index->marks.all);
	index->size = 0;
}
