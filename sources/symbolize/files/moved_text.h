/* Programs copy their code onto huge pages, which belong to no file, and run it from there. */
#pragma once

#include "core/model/record.h"

#include <limits.h>

enum {
	HUGE_PAGE = 2 << 20
};

/*
 * If the mapping lies where a file's code belongs, makes it a mapping of that file, whose path is
 * kept in the buffer. Sets neighbour to a mapping through which the file can still be reached.
 */
bool moved_text_restore(struct record *record, struct record *neighbour, char path[PATH_MAX]);
/* Whether the path is one that the kernel or libhugetlbfs gives to memory with no real file. */
bool path_is_anonymous(const char *path);
