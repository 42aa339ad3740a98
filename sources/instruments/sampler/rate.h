/* How often to sample. */
#pragma once

#include "sources/instruments/instrument.h"

/* The kernel refuses a frequency above this, and may lower it at any time. 0 if it is unknown. */
uint64_t rate_maximum(void);
/* Lowers what is above that, with a notice. */
void rate_limit(const struct instrument_context *context, struct capture *capture);
/* Fills in the default rate too, and posts the other warnings. */
void rate_resolve(const struct instrument_context *context, struct capture *capture);
