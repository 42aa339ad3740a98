/* A chunk's texts, by number. 0 stands for NULL. */
#pragma once

#include "core/base/stringset.h"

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
};

/* NULL also for one that is not defined, as after damage. It lasts until the chunk ends. */
static inline const char *text_of_number(const struct text_reader *reader, uint64_t number)
{
	return number - 1 < reader->defined.count ? reader->defined.items[number - 1] : NULL;
}
