/*
 * Positions from optimised code's exits to the deoptimiser, which lie at its end. A frame whose
 * code has been discarded returns to one of them. And Maglev writes no other positions.
 */
#pragma once

#include "sources/symbolize/flow/code_ops.h"
#include "sources/symbolize/v8/positions.h"

/* Adds a span for each exit in the relocation info. Each starts a byte early, as callers do. */
void v8_exits_decode(v8_spans *exits, struct cursor relocations, const struct v8_layout *layout);
/*
 * A call has the position of its exit, which the safepoint table names. Any other instruction gets
 * that of the nearest call, or of the nearest check that branches to an exit.
 */
void v8_spans_of_maglev(v8_spans *spans, struct cursor code, struct cursor safepoints,
			const v8_spans *exits, const struct v8_layout *layout);
