/* Labels for a line whose columns divide a stretch of time evenly. */
#pragma once

#include "tui/screen/state/profile.h"
#include "tui/screen/terminal/pen.h"

/* Both ends, and between them round times of day. The wall clock must be known. */
void time_axis_draw(const struct profile *profile, uint64_t start, uint64_t end, struct pen pen);
