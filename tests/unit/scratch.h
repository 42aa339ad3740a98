/* A folder in which a test program builds its inputs. */
#pragma once

#include "core/base/common.h"

extern char folder[];

/* The setup and teardown of a group. */
int make_folder(void **state);
int remove_folder(void **state);
/* The command must succeed. */
PRINTF_LIKE(1, 2) void shell(const char *format, ...);
/* The text may be NULL, and then fails. */
void assert_has(const char *text, const char *part);
