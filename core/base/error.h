/* A function that can fail returns false or NULL and explains itself in the caller's error. */
#pragma once

#include "core/base/common.h"

struct error {
	bool usage;	/* the user asked for something wrong: exit status 2, not 1 */
	char text[768]; /* one line: what failed, why, and what would work */
};

/* All three return false, so that a failure is one statement. %m gives errno's text. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_usage(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "context: " before the text. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
