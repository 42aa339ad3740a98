#include "core/model/user_state.h"

#include "core/base/array.h"

enum {
	/* Saved registers may be zero, and lie this near to a return address. */
	ZERO_MARGIN = 160,
	ZERO_RUN_MIN = 3 * ZERO_MARGIN,
};

size_t user_state_size(const struct user_state *user)
{
	size_t size = sizeof(*user) + user->range_count * sizeof(*user->ranges) +
		      word_aligned(user->heap_frames_size);

	for (size_t i = 0; i < user->range_count; i++)
		size += word_aligned(user->ranges[i].size);
	return size;
}

struct user_state *user_state_copy(void *block, const struct user_state *user)
{
	struct user_state *copy = block;
	struct stack_range *ranges = (struct stack_range *)(copy + 1);
	uint8_t *bytes = (uint8_t *)(ranges + user->range_count);

	*copy = *user;
	copy->ranges = ranges;
	if (user->heap_frames_size)
		copy->heap_frames = memcpy(bytes, user->heap_frames, user->heap_frames_size);
	bytes += word_aligned(user->heap_frames_size);
	for (size_t i = 0; i < user->range_count; i++) {
		ranges[i] =
			(struct stack_range){ user->ranges[i].start, bytes, user->ranges[i].size };
		if (ranges[i].size)
			memcpy(bytes, user->ranges[i].bytes, ranges[i].size);
		bytes += word_aligned(ranges[i].size);
	}
	return copy;
}

static struct stack_range part_of(const struct stack_range *range, size_t from, size_t to)
{
	return (struct stack_range){ range->start + from, range->bytes + from, to - from };
}

struct user_state *user_state_compact(const struct user_state *user)
{
	ARRAY(struct stack_range) parts = {};
	struct user_state compact = *user;

	for (size_t i = 0; i < user->range_count; i++) {
		const struct stack_range *range = &user->ranges[i];
		size_t kept_from = 0, zeros_from = 0;
		uint64_t word;

		for (size_t at = 0; at + sizeof(word) <= range->size; at += sizeof(word)) {
			memcpy(&word, range->bytes + at, sizeof(word));
			if (!word)
				continue;
			if (at - zeros_from >= ZERO_RUN_MIN) {
				array_push(&parts,
					   part_of(range, kept_from, zeros_from + ZERO_MARGIN));
				kept_from = at - ZERO_MARGIN;
			}
			zeros_from = at + sizeof(word);
		}
		array_push(&parts,
			   part_of(range, kept_from, MIN(zeros_from + ZERO_MARGIN, range->size)));
	}
	compact.ranges = parts.items;
	compact.range_count = parts.count;

	struct user_state *copy =
		user_state_copy(mem_resize(NULL, 1, user_state_size(&compact)), &compact);

	array_free(&parts);
	return copy;
}
