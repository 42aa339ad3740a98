/*
 * Many calls that can block, made in one visit to a worker. A call that blocks is left behind with
 * its thread, and another worker goes on with the rest.
 */
#pragma once

#include "core/base/array.h"

struct batch_read {
	char *(*read)(int id); /* gives a text to be freed, or NULL */
	int id;
	int owner;   /* of the lock: none of its calls is made while an earlier one is blocked */
	bool risky;  /* it is the likeliest to block, and comes after the others */
	char **text; /* gets the result, unless the call was not made or was given up */
};

struct batch_job;

/* A zeroed one is empty. */
struct locked_batch {
	ARRAY(struct batch_read) reads;
	ARRAY(struct batch_job *) blocked;
};

/* Makes the calls, and empties the list. */
void locked_batch_run(struct locked_batch *batch);
/* Each blocked call keeps a thread. With many, leave out the calls that are likely to block. */
bool locked_batch_is_crowded(const struct locked_batch *batch);
void locked_batch_deinit(struct locked_batch *batch);
