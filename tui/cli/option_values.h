/* Parsers for the values of flags. Each exits with one line if the text is invalid. */
#pragma once

#include "tui/reports/report.h"

#include <argp.h>

uint64_t value_count(const char *flag, const char *text, uint64_t most, const char *example);
/* In nanoseconds. */
uint64_t value_seconds(const char *flag, const char *text);
/* In Unix time. */
uint64_t value_time(const char *flag, const char *text);
/* With a unit; in nanoseconds. */
uint64_t value_duration(const char *flag, const char *text);
/* With a unit; in bytes. As in coreutils, K and KiB are 1,024 and KB is 1,000. */
uint64_t value_size(const char *flag, const char *text);
/* Takes the next of a list with commas, or with the blanks of pidof or the lines of pgrep. */
int value_next_id(const char *flag, char **list);
int value_user(const char *text);
enum format value_format(const char *text);
enum stack_mode value_stack_mode(const char *text);
const char *value_directory(const char *flag, const char *text);

/*
 * --global, --per-socket and the like, as an argp child whose input is an enum grouping *. Its keys
 * are -A and 0x1000 upwards.
 */
extern const struct argp grouping_options;

enum {
	GROUPING_SECTION = 4 /* their place in --help */
};
/* "--per-socket", to be freed. NULL for GROUPING_COUNT. */
char *grouping_flag(enum grouping grouping);
