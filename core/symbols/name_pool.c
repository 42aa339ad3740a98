/*
 * A stored name is the count of bytes that it shares with the name before it, the rest, and a NUL.
 * In the rest, three bytes with their high bits set are a quote: the distance and the length of a
 * phrase that the pool spells out earlier. Quotes never nest, so reading needs no other state.
 * This halves C++ names; general compressors do better only on blocks too large to unpack for one.
 */
#include "core/symbols/name_pool.h"

#include <endian.h>

enum {
	RUN = 16,	      /* names from one restart to the next */
	VERBATIM = UINT8_MAX, /* in place of the count: the name is not ASCII, and has no quotes */
	HIGH_BIT = 0x80,
	QUOTE_SIZE = 3,
	LENGTH_BITS = 5,
	SHORTEST_PHRASE = sizeof(uint64_t),
	LONGEST_PHRASE = SHORTEST_PHRASE + (1 << LENGTH_BITS) - 1,
	FARTHEST_PHRASE = (1 << (7 * QUOTE_SIZE - LENGTH_BITS)) - 1,
	PHRASE_HASH_BITS = 13,
	SMALL_POOL = 32 * 1024, /* is not worth a table of phrases */
};

static uint64_t word_at(const void *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline size_t shared_length(const void *first, const void *second, size_t most)
{
	const uint8_t *a = first, *b = second;
	size_t length = 0;

	for (; length + sizeof(uint64_t) <= most; length += sizeof(uint64_t)) {
		const uint64_t differing = htole64(word_at(a + length) ^ word_at(b + length));

		if (differing)
			return length + __builtin_ctzll(differing) / 8;
	}
	while (length < most && a[length] == b[length])
		length++;
	return length;
}

static bool is_ascii(const char *text, size_t length)
{
	uint64_t bits = 0;

	for (; length >= sizeof(bits); length -= sizeof(bits))
		bits |= word_at(text + length - sizeof(bits));
	while (length)
		bits |= (uint8_t)text[--length];
	return !(bits & UINT64_MAX / UINT8_MAX * HIGH_BIT);
}

static uint8_t *put_quote(uint8_t *to, size_t distance, size_t length)
{
	const uint32_t quote = distance << LENGTH_BITS | (length - SHORTEST_PHRASE);

	*to++ = HIGH_BIT | quote >> 14;
	*to++ = HIGH_BIT | quote >> 7;
	*to++ = HIGH_BIT | quote;
	return to;
}

static uint8_t *put_quoting(const struct name_pool *pool, uint8_t *to, const char *text,
			    const char *end)
{
	const uint8_t *const bytes = pool->bytes.items;
	uint32_t *const phrases = pool->phrases;

	while (end - text >= SHORTEST_PHRASE) {
		const uint64_t word = word_at(text);
		uint32_t *known = &phrases[word * 0x9e3779b97f4a7c15 >> (64 - PHRASE_HASH_BITS)];
		const uint8_t *phrase = bytes + *known;
		const size_t distance = to - phrase;

		if (distance >= SHORTEST_PHRASE && word_at(phrase) == word &&
		    distance <= FARTHEST_PHRASE) {
			const size_t most =
				MIN(MIN(distance, LONGEST_PHRASE), (size_t)(end - text));
			const size_t length = shared_length(phrase, text, most);

			to = put_quote(to, distance, length);
			text += length;
		} else {
			*known = to - bytes;
			*to++ = *text++;
		}
	}
	return mempcpy(to, text, end - text);
}

uint32_t name_pool_add(struct name_pool *pool, const char *name, size_t length)
{
	if (pool->count % RUN == 0) {
		array_push(&pool->restarts, (uint32_t)pool->bytes.count);
		pool->last_length = 0;
	}
	if (!pool->phrases && pool->bytes.count > SMALL_POOL)
		pool->phrases = mem_alloc(1 << PHRASE_HASH_BITS, sizeof(*pool->phrases));

	const bool ascii = is_ascii(name, length);
	const size_t shared =
		ascii ? shared_length(pool->last, name, MIN(length, pool->last_length)) : 0;
	uint8_t *to = array_extend(&pool->bytes, length + 2);

	*to++ = ascii ? shared : VERBATIM;
	to = ascii && pool->phrases ? put_quoting(pool, to, name + shared, name + length)
				    : mempcpy(to, name + shared, length - shared);
	*to++ = '\0';
	pool->bytes.count = to - pool->bytes.items;
	pool->last_length = MIN(length, NAME_SHARED_LIMIT);
	memmove(pool->last + shared, name + shared, pool->last_length - shared);
	return pool->count++;
}

static size_t shared_count(const uint8_t *stored)
{
	return *stored == VERBATIM ? 0 : *stored;
}

/* Writes up to that many bytes of what a name stores itself, or only counts them. */
static size_t unpack(const uint8_t *stored, char *to, size_t most)
{
	const bool quotes = *stored++ != VERBATIM;
	size_t done = 0;

	while (*stored && done < most) {
		if (!quotes || *stored < HIGH_BIT) {
			if (to)
				to[done] = (char)*stored;
			done++;
			stored++;
			continue;
		}
		const uint32_t quote =
			(stored[0] & 0x7f) << 14 | (stored[1] & 0x7f) << 7 | (stored[2] & 0x7f);
		const size_t length =
			MIN(SHORTEST_PHRASE + quote % (1 << LENGTH_BITS), most - done);

		if (to)
			memcpy(to + done, stored - (quote >> LENGTH_BITS), length);
		done += length;
		stored += QUOTE_SIZE;
	}
	return done;
}

char *name_pool_text(const struct name_pool *pool, uint32_t number)
{
	const uint8_t *stored[RUN] = { pool->bytes.items + pool->restarts.items[number / RUN] };
	size_t place = number % RUN;

	for (size_t i = 0; i < place; i++)
		stored[i + 1] = (const uint8_t *)rawmemchr(stored[i] + 1, '\0') + 1;

	size_t missing = shared_count(stored[place]) + unpack(stored[place], NULL, SIZE_MAX);
	char *text = mem_resize(NULL, missing + 1, 1);

	/* From the end: each earlier name supplies the part of the prefix that it stores itself. */
	text[missing] = '\0';
	for (place++; missing && place--;) {
		const size_t shared = shared_count(stored[place]);

		if (shared < missing) {
			unpack(stored[place], text + shared, missing - shared);
			missing = shared;
		}
	}
	return text;
}

void name_pool_trim(struct name_pool *pool)
{
	array_trim(&pool->bytes);
	array_trim(&pool->restarts);
	free(TAKE(pool->phrases));
}

void name_pool_copy(struct name_pool *copy, const struct name_pool *pool)
{
	*copy = *pool;
	copy->bytes.items = mem_copy(pool->bytes.items, pool->bytes.count);
	copy->restarts.items = mem_copy(pool->restarts.items, array_bytes(&pool->restarts));
}

void name_pool_deinit(struct name_pool *pool)
{
	array_free(&pool->bytes);
	array_free(&pool->restarts);
	free(pool->phrases);
}
