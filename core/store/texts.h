/* A chunk's texts, by number. 0 stands for NULL. */
#pragma once

#include "core/base/stringset.h"
#include "core/store/numbering.h"

struct text_writer {
	struct stringset defined;
	bool with_cmdlines;
};

static inline uint64_t text_number(struct text_writer *writer, const char *text)
{
	return text ? stringset_add(&writer->defined, text) + 1 : 0;
}

struct text_reader {
	ARRAY(char *) defined;
	struct numbering numbering;
};

/* NULL also for one that is not defined, as after damage. It lasts until the chunk ends. */
static inline const char *text_of_number(const struct text_reader *reader, uint64_t number)
{
	const size_t place = numbering_find(&reader->numbering, reader->defined.count, number);

	return place == SIZE_MAX ? NULL : reader->defined.items[place];
}
