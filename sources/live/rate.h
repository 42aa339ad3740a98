/* How often a live run samples. */
#pragma once

#include "sources/live/instruments.h"

/* Lowers what is above the kernel's limit, with a notice. */
void rate_limit(const struct instruments *instruments, struct capture *capture);
/* The same, after filling in the default. */
void rate_settle(const struct instruments *instruments, struct capture *capture);
