/* Copies of a thread's registers and stack ranges, each in one block of memory. */
#pragma once

#include "core/model/record.h"

/* A multiple of 8. */
size_t user_state_size(const struct user_state *user);
/* The block has that size. */
struct user_state *user_state_copy(void *block, const struct user_state *user);
/*
 * A copy to keep, and to be freed. It lacks the middle of each long run of zeros, such as unused
 * thread-local storage, where there can be no return address and no saved register.
 */
struct user_state *user_state_compact(const struct user_state *user);
