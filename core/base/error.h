/* A function that can fail returns false or NULL and explains itself in the caller's error. */
#pragma once

#include "core/base/common.h"

struct error {
	bool usage;	/* the user asked for something wrong: exit status 2, not 1 */
	char text[768]; /* one line: what failed, why, and what would work */
};

/* All return false, so that a failure is one statement. %m gives errno's text. */
bool error_format(struct error *error, bool usage, const char *format, ...) PRINTF_LIKE(3, 4);
#define error_set(error, ...) error_format(error, false, __VA_ARGS__)
#define error_usage(error, ...) error_format(error, true, __VA_ARGS__)
/* Puts "context: " before the text. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
