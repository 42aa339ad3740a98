#include "sources/symbolize/jit/perf_map.h"

#include "core/base/clock.h"
#include "core/base/hash.h"

#include <ctype.h>

/* How long before the last write a line is taken to have come, for each byte that follows it. */
#define TIME_A_BYTE (MILLISECOND / 5)

enum {
	FINGERPRINT_BYTES = 4096,
	LINE_LIMIT = 16384,
	PERF_MAP_LIMIT = 1 << 30,
};

static void skip_blanks(struct cursor *line)
{
	while (line->left && (*line->at == ' ' || *line->at == '\t'))
		cursor_u8(line);
}

static bool take_hex(struct cursor *line, uint64_t *number)
{
	size_t digits = 0;

	skip_blanks(line);
	if (line->left > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		cursor_u16(line);
	for (*number = 0; line->left && isxdigit(*line->at); digits++) {
		const uint8_t digit = cursor_u8(line);

		*number = *number << 4 | (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
	}
	return digits && digits <= 16 && line->left && (*line->at == ' ' || *line->at == '\t');
}

static bool parse_line(struct cursor line, struct new_symbol *symbol)
{
	if (line.left >= 3 && memcmp(line.at, "\xef\xbb\xbf", 3) == 0)
		cursor_bytes(&line, 3);
	if (!take_hex(&line, &symbol->start) || !take_hex(&line, &symbol->size))
		return false;
	skip_blanks(&line);
	symbol->name = (const char *)line.at;
	symbol->length = line.left ? strnlen(symbol->name, line.left) : 0;
	while (symbol->length && strchr(" \t\r", symbol->name[symbol->length - 1]))
		symbol->length--;
	return true;
}

/* Its first and its last bytes. */
static uint64_t fingerprint(struct file_window *text, uint64_t size)
{
	const size_t part = MIN(size, FINGERPRINT_BYTES);
	uint64_t hash = 0;

	for (int end = 0; end <= 1 && size; end++) {
		const struct cursor bytes = window_at(text, end ? size - part : 0, part);

		hash = bytes.left ? hash_bytes(hash, bytes.at, bytes.left) : 1;
	}
	return hash;
}

/* The position after the line that starts here; 0 if it has no end yet. */
static uint64_t line_end(struct file_window *text, uint64_t position)
{
	for (struct cursor bytes;
	     position < PERF_MAP_LIMIT && (bytes = window_at(text, position, LINE_LIMIT)).left;
	     position += bytes.left) {
		const uint8_t *newline = memchr(bytes.at, '\n', bytes.left);

		if (newline)
			return position + (newline - bytes.at) + 1;
	}
	return 0;
}

static uint32_t birth(const struct perf_map *map, uint64_t written, uint64_t bytes_after)
{
	const uint64_t age = MIN(written, bytes_after * TIME_A_BYTE);

	if (map->looked)
		return clock_tick(MAX(written - age, map->looked));
	/* At the first read most lines are old, but the last may have replaced sampled code. */
	return age < SECOND && clock_tick(written - age) ? clock_tick(written - age) - (age > 0)
							 : 0;
}

void perf_map_read(struct perf_map *map, struct file_window *text, uint64_t written, bool finished,
		   struct codes *codes)
{
	const bool anew =
		fingerprint(text, map->position) != map->fingerprint || text->size < map->searched;

	if (anew)
		*map = (struct perf_map){ .looked = map->looked };
	map->too_large = text->size > PERF_MAP_LIMIT;
	while (!codes->full && map->position < MIN(text->size, PERF_MAP_LIMIT)) {
		const uint64_t end = line_end(text, MAX(map->position, map->searched));
		const uint64_t length = (end ? end - 1 : text->size) - map->position;
		/* The rest of a line takes the place of its first part. */
		struct new_symbol symbol = {
			.born = map->tail_taken
					? map->tail_born
					: birth(map, written, end && !anew ? text->size - end : 0),
		};

		if (!end && length > LINE_LIMIT)
			map->searched = text->size;
		if (!end && !finished)
			break;
		if (parse_line(window_at(text, map->position, MIN(length, LINE_LIMIT)), &symbol) &&
		    !((anew || !end) && codes_have(codes, &symbol)))
			codes_add(codes, &symbol);
		map->tail_taken = !end;
		map->tail_born = symbol.born;
		if (!end)
			break;
		map->position = end;
	}
	map->fingerprint = fingerprint(text, map->position);
}
