/* What the core is told of each sampled event. */
#pragma once

#include "sources/instruments/instrument.h"

/* Intervals point to them, so all are kept. A zeroed one is empty. */
struct known_traits {
	ARRAY(struct sampled_event *) all;
};

/* The same for every event of that name. Posts a notice if the event can give no samples. */
struct sampled_event *traits_of(struct known_traits *known,
				const struct instrument_context *context,
				const struct event *event);
void known_traits_deinit(struct known_traits *known);
