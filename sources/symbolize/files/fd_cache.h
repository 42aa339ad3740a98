/*
 * Descriptors that keep files within reach after their processes have gone. They also keep mounts
 * busy and deleted files on disk, so there are few of them and they soon expire. Any thread.
 */
#pragma once

#include "sources/symbolize/files/paths.h"

#include <pthread.h>

/* A zeroed one is empty. */
struct hold {
	struct hold *older, *newer; /* NULL while it is empty */
	int fd;
	uint64_t expires;
	_Atomic(bool) awaited; /* it does not expire, though it can still be crowded out */
};

struct holds {
	pthread_mutex_t lock;
	struct hold ends; /* of the ring, which is in order of use */
	size_t count, limit;
};

void holds_init(struct holds *holds);
void holds_expire(struct holds *holds);

/* Takes the descriptor, in place of any that it had. -1 empties it. */
void hold_set(struct holds *holds, struct hold *hold, int fd);
/* Puts off its expiry. False if it is empty. */
bool hold_renew(struct holds *holds, struct hold *hold);
/* Renews it and returns a descriptor to close; -1 if it is empty. */
int hold_open(struct holds *holds, struct hold *hold);
/* Renews it and tells of its file. False if it is empty. */
bool hold_facts(struct holds *holds, struct hold *hold, struct file_facts *facts);
bool hold_is_empty(struct holds *holds, const struct hold *hold);
