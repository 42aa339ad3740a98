/*
 * Growing arrays. A zeroed one is empty. Growth moves the items, so keep indices, not pointers.
 * The macros evaluate the array more than once.
 */
#pragma once

#include "core/base/memory.h"

#include <string.h>

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
	}

ALLOCATES void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

static inline void *array_ensure(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	return items && wanted <= *capacity ? items
					    : array_grow(items, capacity, wanted, item_size);
}

#define array_reserve(array, wanted)                                                               \
	((array)->items = array_ensure((array)->items, &(array)->capacity, wanted,                 \
				       sizeof(*(array)->items)))

/* Adds n items, not initialised, and returns the first. */
#define array_extend(array, n)                                                                     \
	({                                                                                         \
		const size_t first_ = (array)->count, added_ = (n);                                \
		array_reserve(array, first_ + added_);                                             \
		(array)->count += added_;                                                          \
		&(array)->items[first_];                                                           \
	})

#define array_push(array, ...)                                                                     \
	({                                                                                         \
		__typeof__(*(array)->items) pushed_ = (__VA_ARGS__);                               \
		*array_extend(array, 1) = pushed_;                                                 \
	})

#define array_insert(array, index, ...)                                                            \
	({                                                                                         \
		const size_t at_ = (index), moved_ = (array)->count - at_;                         \
		array_extend(array, 1);                                                            \
		memmove(&(array)->items[at_ + 1], &(array)->items[at_],                            \
			moved_ * sizeof(*(array)->items));                                         \
		(array)->items[at_] = (__VA_ARGS__);                                               \
	})

/* Removes n items at index, keeping the order of the rest. */
#define array_remove(array, index, n)                                                              \
	({                                                                                         \
		const size_t at_ = (index), removed_ = (n);                                        \
		(array)->count -= removed_;                                                        \
		if (removed_)                                                                      \
			memmove(&(array)->items[at_], &(array)->items[at_ + removed_],             \
				((array)->count - at_) * sizeof(*(array)->items));                 \
	})

#define array_sort(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare)  \
			: (void)0)

/* The number of items at the start that meet the condition, which none after them may. */
// NOLINTBEGIN(bugprone-macro-parentheses): item is a declarator
#define array_bisect(item, array, condition)                                                       \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		for (size_t high_ = (array)->count; low_ < high_;) {                               \
			const size_t middle_ = low_ + (high_ - low_) / 2;                          \
			const __typeof__(*(array)->items) *item = &(array)->items[middle_];        \
			if (condition)                                                             \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})
// NOLINTEND(bugprone-macro-parentheses)

/* Shrinks the capacity to the count. */
#define array_trim(array)                                                                          \
	((array)->capacity = (array)->count,                                                       \
	 (array)->items = mem_resize((array)->items, (array)->count, sizeof(*(array)->items)))

#define array_bytes(array) ((array)->capacity * sizeof(*(array)->items))

#define array_free(array)                                                                          \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* Declares item as a pointer to each in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): item is a declarator
#define array_each(item, array)                                                                    \
	for (__typeof__(*(array)->items) *item = (array)->items;                                   \
	     item && item < (array)->items + (array)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)
