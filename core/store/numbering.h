/* From the numbers of a chunk's definitions to their places in an array that lacks the lost ones.
 */
#pragma once

#include "core/base/array.h"

/* Zeroed, number 1 is at place 0 and none is lost. */
struct numbering {
	ARRAY(struct number_jump {
		uint64_t number;
		size_t place;
	}) jumps;
};

/* Of so many definitions; or SIZE_MAX. */
static inline size_t numbering_find(const struct numbering *numbering, size_t count,
				    uint64_t number)
{
	const size_t next = array_bisect(jump, &numbering->jumps, jump->number <= number);
	const struct number_jump from =
		next ? numbering->jumps.items[next - 1] : (struct number_jump){ 1, 0 };
	const size_t end =
		next < numbering->jumps.count ? numbering->jumps.items[next].place : count;

	return number - from.number < end - from.place ? from.place + (number - from.number)
						       : SIZE_MAX;
}

/* Says that the next definition has that number. False if it has been passed. */
static inline bool numbering_continue(struct numbering *numbering, size_t count, uint64_t number)
{
	const size_t jumps = numbering->jumps.count;
	const struct number_jump from =
		jumps ? numbering->jumps.items[jumps - 1] : (struct number_jump){ 1, 0 };
	const uint64_t expected = from.number + (count - from.place);

	if (number > expected && number <= UINT32_MAX)
		array_push(&numbering->jumps, (struct number_jump){ number, count });
	return number >= expected && number <= UINT32_MAX;
}
