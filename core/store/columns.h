/* A header's counter columns with their formulas, so that a reader needs no PMU or catalog. */
#pragma once

#include "core/base/protobuf.h"
#include "core/pmu/selection.h"

/* Of all formulas together. A metric that would pass one is stored without its formula. */
enum {
	STORED_STEP_LIMIT = 1 << 18,
	STORED_INPUT_LIMIT = 1 << 13,
};

void columns_encode(const struct selection *selection, struct message *out);
/* Borrows the topology. NULL if the message is malformed or past a limit. */
struct selection *columns_decode(struct cursor message, const struct topology *topology,
				 struct error *error);

/* A repeated field of the events' names, and one of those. It fails past the limit of a list. */
void event_names_encode(const struct event_list *events, unsigned field, struct message *out);
bool event_name_decode(struct event_list *events, const struct message_field *field,
		       struct event event, struct error *error);
