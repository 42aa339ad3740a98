/* Unix times as people write them: the forms of systemd.time(7), in the zone that TZ names. */
#pragma once

#include "core/base/error.h"

/*
 * The time is never 0, which stands for none. An error is of usage, and reads on from the quoted
 * text: "is a bare number; ...".
 */
bool timestamp_parse(const char *text, uint64_t now, uint64_t *time, struct error *error);
/* A length of time in the same units, as in 90m or 1h30m. Errors read on in the same way. */
bool duration_parse(const char *text, uint64_t *length, struct error *error);

struct timestamp_text {
	char text[48];
};

/* Local time, to the second. It parses back, so it has an offset where it would be ambiguous. */
struct timestamp_text timestamp_text(uint64_t time);
/* Says that a recording from first to last has nothing within since and until, where 0 is none. */
bool timestamp_explain_miss(uint64_t since, uint64_t until, uint64_t first, uint64_t last,
			    struct error *error);
