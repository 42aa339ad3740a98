/* The letters after an event's name, as in cycles:upp. */
#pragma once

#include "core/pmu/events/event.h"

#define MODIFIER_LETTERS "ukhpPGHSDIWeb"

/* Adds to the modifiers, so that a group's letters can follow those of its member. */
bool modifiers_parse(struct event_modifiers *modifiers, const char *letters, struct error *error);
/* The letters that bear on what is counted; "" for none, or for NULL. To be freed. */
char *modifiers_letters(const struct event_modifiers *modifiers);
