#include "core/symbols/name_pool.h"

enum {
	RUN = 16 /* names from one restart to the next */
};

static size_t shared_length(const char *a, const char *b, size_t most)
{
	size_t length = 0;

	while (length + sizeof(uint64_t) <= most &&
	       memcmp(a + length, b + length, sizeof(uint64_t)) == 0)
		length += sizeof(uint64_t);
	while (length < most && a[length] == b[length])
		length++;
	return length;
}

uint32_t name_pool_add(struct name_pool *pool, const char *name, size_t length)
{
	if (pool->count % RUN == 0) {
		array_push(&pool->restarts, (uint32_t)pool->bytes.count);
		pool->last_length = 0;
	}
	const size_t shared = shared_length(pool->last, name, MIN(length, pool->last_length));
	char *stored = array_extend(&pool->bytes, length - shared + 2);

	*stored = (char)shared;
	*(char *)mempcpy(stored + 1, name + shared, length - shared) = '\0';
	pool->last_length = MIN(length, NAME_SHARED_LIMIT);
	memmove(pool->last + shared, name + shared, pool->last_length - shared);
	return pool->count++;
}

char *name_pool_text(const struct name_pool *pool, uint32_t number)
{
	const char *stored[RUN] = { pool->bytes.items + pool->restarts.items[number / RUN] };
	size_t place = number % RUN;

	for (size_t i = 0; i < place; i++)
		stored[i + 1] = stored[i] + strlen(stored[i] + 1) + 2;

	size_t missing = (uint8_t)*stored[place] + strlen(stored[place] + 1) + 1;
	char *text = mem_resize(NULL, missing, 1);

	/* From the end: each earlier name supplies the part of the prefix that it stores itself. */
	for (; missing; place--) {
		const size_t shared = (uint8_t)*stored[place];

		if (shared < missing) {
			memcpy(text + shared, stored[place] + 1, missing - shared);
			missing = shared;
		}
	}
	return text;
}

void name_pool_copy(struct name_pool *copy, const struct name_pool *pool)
{
	*copy = *pool;
	copy->bytes.items = mem_copy(pool->bytes.items, array_bytes(&pool->bytes));
	copy->restarts.items = mem_copy(pool->restarts.items, array_bytes(&pool->restarts));
}

void name_pool_trim(struct name_pool *pool)
{
	array_trim(&pool->bytes);
	array_trim(&pool->restarts);
}

void name_pool_deinit(struct name_pool *pool)
{
	array_free(&pool->bytes);
	array_free(&pool->restarts);
}
