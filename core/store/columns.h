/* A header's counter columns with their formulas, so that a reader needs no PMU or catalog. */
#pragma once

#include "core/base/protobuf.h"
#include "core/pmu/selection.h"

/*
 * The operations that it may take to evaluate all metrics for every CPU, on a machine with at least
 * so many. A metric that would pass it is stored without its formula.
 */
enum {
	FORMULA_WORK_LIMIT = 1 << 28,
	FORMULA_LEAST_CPUS = 256,
};

void columns_encode(const struct selection *selection, const struct topology *topology,
		    struct message *out);
/* Borrows the topology. NULL if the message is malformed or past a limit. */
struct selection *columns_decode(struct cursor message, const struct topology *topology,
				 struct error *error);

/* A repeated field of the events' names, and one of those. It fails past the limit of a list. */
void event_names_encode(const struct event_list *events, unsigned field, struct message *out);
bool event_name_decode(struct event_list *events, const struct message_field *field,
		       struct event event, struct error *error);
