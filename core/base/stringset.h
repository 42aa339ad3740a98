/* A set of strings, each stored once and numbered from 0. A zeroed one is empty. */
#pragma once

#include "core/base/array.h"
#include "core/base/hash.h"

struct stringset {
	ARRAY(char *) texts; /* the strings themselves never move */
	struct hash_index index;
};

uint32_t stringset_add(struct stringset *set, const char *text);
bool stringset_find(const struct stringset *set, const char *text, uint32_t *number);
/* The set's own copy. NULL stays NULL. */
const char *stringset_intern(struct stringset *set, const char *text);
/* Adds each item of a list with commas. Commas inside <> or (), as in C++ names, do not split. */
void stringset_add_list(struct stringset *set, const char *list);
size_t stringset_bytes(const struct stringset *set);
void stringset_deinit(struct stringset *set);
