/* Hardware breakpoints: mem:ADDRESS/LENGTH:ACCESS. */
#pragma once

#include "core/pmu/events/event.h"

/* The length and the access may be NULL. */
bool breakpoint_parse(const char *address, const char *length, const char *access,
		      struct event_code *code, struct error *error);
/* To be freed. */
char *breakpoint_name(const struct event_code *code);
