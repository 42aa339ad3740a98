/* Lines on standard error that nobody waits for, since it may be a file on the stalled disk. */
#pragma once

#include "core/base/common.h"

/* On any thread. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* Waits for what can be written. False if a write is stuck. */
bool log_close(void);
