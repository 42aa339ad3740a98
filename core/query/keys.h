/* The keys' names, and their values in a row. */
#pragma once

#include "core/base/error.h"
#include "core/query/query.h"

/* In the order that the user gave. */
struct key_list {
	enum key keys[KEY_COUNT];
	size_t count;
};

/* The grouping that a key of CPUs stands for, or GROUPING_COUNT for any other key. */
enum grouping key_grouping(enum key key);
/* A list as for --sort. */
bool key_list_parse(struct key_list *list, const char *text, struct error *error);
unsigned key_list_bits(const struct key_list *list);

const struct thread *row_thread(const struct row *row);
/* NULL unless the event has data addresses or waits. */
const struct detail *row_detail(const struct row *row);
struct dso *row_dso(const struct row *row);
/* As nm prints it. */
uint64_t row_address(const struct row *row);
void row_function(const struct row *row, struct function *function);
/* False if the row has no samples of its own. */
bool row_hottest(const struct row *row, struct function *function);
/* A key's value as full, raw text, to be freed. NULL where it is unknown. */
char *row_text(const struct row *row, enum key key, bool demangle);
/* The same for rows that mean the same thing before and after a restart or an upgrade. */
uint64_t row_match_id(const struct row *row, unsigned keys);

const char *wait_reason_name(enum wait_reason reason);
/* For a person: a container's short id where the path holds one, else the path. To be freed. */
char *cgroup_label(const char *path);
