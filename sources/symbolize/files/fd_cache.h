/*
 * Descriptors that keep files reachable after their processes have gone. They also keep mounts
 * busy and deleted files on disk, so there are few of them and they soon expire. Any thread.
 */
#pragma once

#include "sources/symbolize/files/paths.h"

#include <pthread.h>

/* A zeroed one is empty. */
struct cached_fd {
	struct cached_fd *older, *newer; /* NULL while it is empty */
	int fd;
	uint64_t expires;
	_Atomic(bool) pinned; /* it does not expire, though it can still be evicted */
};

struct fd_cache {
	pthread_mutex_t lock;
	struct cached_fd ends; /* the head of a circular list, in order of use */
	size_t count, limit;
};

void fd_cache_init(struct fd_cache *fd_cache);
void fd_cache_expire(struct fd_cache *fd_cache);

/* Takes the descriptor, in place of any that it had. -1 empties it. */
void fd_cache_set(struct fd_cache *fd_cache, struct cached_fd *entry, int fd);
/* Puts off its expiry. False if it is empty. */
bool fd_cache_renew(struct fd_cache *fd_cache, struct cached_fd *entry);
/* Renews it and returns a descriptor to close; -1 if it is empty. */
int fd_cache_open(struct fd_cache *fd_cache, struct cached_fd *entry);
/* Renews it and stats its file. False if it is empty. */
bool fd_cache_stat(struct fd_cache *fd_cache, struct cached_fd *entry, struct file_stat *stat);
bool fd_cache_is_empty(struct fd_cache *fd_cache, const struct cached_fd *entry);
