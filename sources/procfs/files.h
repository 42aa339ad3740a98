/* The small text files of /proc and /sys. */
#pragma once

#include "core/base/array.h"

/* The whole file, less its last newline, to be freed. NULL and errno on failure. */
char *file_read(const char *path_format, ...) PRINTF_LIKE(1, 2);
/* A file that holds one decimal number. */
bool file_read_number(long *value, const char *path_format, ...) PRINTF_LIKE(2, 3);
/* Decimal numbers with blanks between them. Those that are missing read as 0. */
void parse_numbers(const char *text, uint64_t *numbers, size_t count);

struct id_list {
	ARRAY(int) all;
};

/* Adds the entries of a directory whose names are numbers: pids, tids. */
bool directory_read_ids(struct id_list *ids, const char *path_format, ...) PRINTF_LIKE(2, 3);
