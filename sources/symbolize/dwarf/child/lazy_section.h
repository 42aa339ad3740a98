/*
 * A section that was compressed with zlib, of which only the parts in use are kept inflated. Debug
 * packages are compressed, and few of a large one's units are ever sampled.
 */
#pragma once

#include "core/base/cursor.h"

struct lazy_section;

/* Borrows the stream. */
struct lazy_section *lazy_section_create(struct cursor stream, size_t size);
/* NULL is allowed. */
void lazy_section_destroy(struct lazy_section *section);
/* The whole section. What has not been loaded reads as zeros. */
struct cursor lazy_section_bytes(const struct lazy_section *section);
/* Inflates the next block that the part lacks. False if it lacks none, or the stream is damaged. */
bool lazy_section_load_more(struct lazy_section *section, struct cursor part);
/* Gives back the memory of what lies before that place. It can be loaded again. */
void lazy_section_drop_before(struct lazy_section *section, const uint8_t *at);
/* Drops all if much more is loaded than the part that is about to be read. NULL is allowed. */
void lazy_section_trim(struct lazy_section *section, struct cursor wanted);
