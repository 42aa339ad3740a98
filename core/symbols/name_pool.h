/*
 * The names of one table, numbered from 0. They are most of its memory, and few are ever shown, so
 * each is stored as what it does not share with the name before it. A zeroed pool is empty.
 */
#pragma once

#include "core/base/array.h"

enum {
	NAME_SHARED_LIMIT = UINT8_MAX
};

struct name_pool {
	ARRAY(char) bytes;	  /* for each name: the count of shared bytes, the rest, a NUL */
	ARRAY(uint32_t) restarts; /* where the names that share nothing begin */
	uint32_t count;
	uint8_t last_length;
	char last[NAME_SHARED_LIMIT];
};

/* Returns the name's number. */
uint32_t name_pool_add(struct name_pool *pool, const char *name, size_t length);
/* To be freed. */
char *name_pool_text(const struct name_pool *pool, uint32_t number);
void name_pool_copy(struct name_pool *copy, const struct name_pool *pool);
void name_pool_trim(struct name_pool *pool);
void name_pool_deinit(struct name_pool *pool);
