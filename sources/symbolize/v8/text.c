#include "sources/symbolize/v8/text.h"

/* The bits of a string's instance type. */
enum {
	FORM_MASK = 7,
	FORM_SEQUENTIAL = 0,
	FORM_CONS = 1,
	FORM_EXTERNAL = 2,
	FORM_SLICED = 3,
	FORM_THIN = 5,
	IS_ONE_BYTE = 8,
	IS_UNCACHED = 16, /* an external one, whose characters only C++ can find */
	FIRST_NONSTRING_TYPE = 128,
};

enum {
	STRING_LENGTH = 12,
	STRING_FIRST = 16,  /* the characters; or the first half, parent or actual string */
	STRING_SECOND = 24, /* the second half, the slice's offset, or the external characters */
};

enum {
	PIECE_LIMIT = 64,
	TEXT_LIMIT = 1024,
	SOURCE_LIMIT = 64 << 20,
	LINE_LIMIT = 2 << 20,
	CHUNK_CHARACTERS = 128 << 10,
};

/* The runs of characters that make up a string. */
struct pieces {
	struct piece {
		uint64_t address;
		uint32_t length;
		uint8_t width;
	} items[PIECE_LIMIT];
	size_t count, visits;
};

bool v8_is_string(struct v8_heap *heap, uint64_t word)
{
	return v8_type(heap, word) < FIRST_NONSTRING_TYPE;
}

static uint32_t length_of(struct v8_heap *heap, uint64_t string)
{
	return v8_u32(heap, string, STRING_LENGTH);
}

/* Adds those of a part of the string. False if its form does not let them be found. */
// NOLINTNEXTLINE(misc-no-recursion): it makes at most PIECE_LIMIT visits
static bool find_pieces(struct v8_heap *heap, uint64_t string, uint64_t start, uint32_t length,
			struct pieces *pieces)
{
	if (!length)
		return true;

	const uint32_t type = v8_type(heap, string);
	const uint8_t width = type & IS_ONE_BYTE ? 1 : 2;
	uint64_t characters = string - V8_HEAP_TAG + STRING_FIRST;

	if (!v8_heap_require(heap, type < FIRST_NONSTRING_TYPE &&
					   start + length <= length_of(heap, string)) ||
	    pieces->visits++ == PIECE_LIMIT)
		return false;
	switch (type & FORM_MASK) {
	case FORM_THIN:
		return find_pieces(heap, v8_word(heap, string, STRING_FIRST), start, length,
				   pieces);
	case FORM_SLICED:
		return find_pieces(heap, v8_word(heap, string, STRING_FIRST),
				   start + (uint32_t)v8_smi(heap, string, STRING_SECOND), length,
				   pieces);
	case FORM_CONS: {
		const uint64_t first = v8_word(heap, string, STRING_FIRST);
		const uint64_t split = length_of(heap, first);
		const uint32_t in_first = MIN(length, split - MIN(start, split));

		return find_pieces(heap, first, start, in_first, pieces) &&
		       find_pieces(heap, v8_word(heap, string, STRING_SECOND),
				   start - MIN(start, split), length - in_first, pieces);
	}
	case FORM_EXTERNAL:
		if (type & IS_UNCACHED)
			return false;
		characters = v8_word(heap, string, STRING_SECOND);
		break;
	case FORM_SEQUENTIAL:
		break;
	default:
		return false;
	}
	pieces->items[pieces->count++] =
		(struct piece){ characters + start * width, length, width };
	return true;
}

static void add_utf8(v8_bytes *text, uint32_t character)
{
	const int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	array_push(text, (following ? 0xff80 >> following : 0) | character >> 6 * following);
	for (int i = following; i--;)
		array_push(text, 0x80 | (character >> 6 * i & 0x3f));
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
	return (unit & 0xfc00) == first;
}

char *v8_string_text(struct v8_heap *heap, uint64_t word)
{
	struct pieces pieces = {};
	uint16_t units[TEXT_LIMIT + 1] = {};
	uint8_t bytes[sizeof(units)];
	size_t count = 0;
	v8_bytes text = {};

	const uint32_t length = v8_is_string(heap, word) ? length_of(heap, word) : 0;

	find_pieces(heap, word, 0, MIN(TEXT_LIMIT, length), &pieces);
	for (const struct piece *piece = pieces.items; piece < pieces.items + pieces.count;
	     piece++) {
		v8_heap_copy(heap, piece->address, bytes, (size_t)piece->length * piece->width);
		for (size_t i = 0; i < piece->length; i++)
			memcpy(&units[count++], &bytes[i * piece->width], piece->width);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t character = units[i];

		if (is_surrogate(character, 0xd800) && is_surrogate(units[i + 1], 0xdc00))
			character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ff));
		add_utf8(&text, character);
	}
	array_push(&text, '\0');
	return (char *)text.items;
}

static void add_line_ends(v8_line_ends *ends, const uint8_t *bytes, size_t size, uint8_t width,
			  uint32_t position)
{
	for (const uint8_t *at = bytes; (at = memchr(at, '\n', bytes + size - at)); at++)
		if (width == 1 || ((at - bytes) % 2 == 0 && !at[1]))
			array_push(ends, position + (at - bytes) / width);
}

bool v8_string_lines(struct v8_heap *heap, uint64_t word, v8_line_ends *ends, uint64_t *hash)
{
	const uint32_t length = v8_is_string(heap, word) ? length_of(heap, word) : UINT32_MAX;
	struct pieces pieces = {};
	uint32_t position = 0;

	if (length > SOURCE_LIMIT || !find_pieces(heap, word, 0, length, &pieces))
		return false;

	autofree uint8_t *chunk = mem_resize(NULL, MIN(length, CHUNK_CHARACTERS), sizeof(uint16_t));

	for (const struct piece *piece = pieces.items; piece < pieces.items + pieces.count;
	     piece++) {
		for (size_t done = 0; done < piece->length; done += CHUNK_CHARACTERS) {
			const size_t size =
				MIN(piece->length - done, CHUNK_CHARACTERS) * piece->width;

			v8_heap_copy(heap, piece->address + done * piece->width, chunk, size);
			*hash = hash_bytes(*hash, chunk, size);
			add_line_ends(ends, chunk, size, piece->width, position + done);
			if (heap->failed || ends->count > LINE_LIMIT)
				return false;
		}
		position += piece->length;
	}
	array_push(ends, length);
	return true;
}
