/*
 * The names of one table, numbered from 0. They are most of its memory and few are ever shown, so
 * they are compressed, in a way that lets any one be read without the others. A zeroed pool is
 * empty.
 */
#pragma once

#include "core/base/array.h"

enum {
	NAME_SHARED_LIMIT = UINT8_MAX - 1
};

struct name_pool {
	ARRAY(uint8_t) bytes;
	ARRAY(uint32_t) restarts; /* where the names that share no prefix begin */
	uint32_t count;

	/* For adding. */
	uint32_t *phrases; /* where in the bytes each was last spelled out, by hash */
	uint8_t last_length;
	char last[NAME_SHARED_LIMIT];
};

/* Returns the name's number. */
uint32_t name_pool_add(struct name_pool *pool, const char *name, size_t length);
/* To be freed. */
char *name_pool_text(const struct name_pool *pool, uint32_t number);
void name_pool_trim(struct name_pool *pool);
/* Of a trimmed pool. */
void name_pool_copy(struct name_pool *copy, const struct name_pool *pool);
void name_pool_deinit(struct name_pool *pool);
