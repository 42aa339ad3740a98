#include "sources/symbolize/files/fd_cache.h"

#include "core/base/clock.h"
#include "sources/procfs/system.h"

#include <fcntl.h>

#define LIFETIME (5 * SECOND)

enum {
	CACHE_LIMIT = 256,
	SHARE_OF_DESCRIPTORS = 8, /* use at most an eighth; perf events need the rest */
};

void fd_cache_init(struct fd_cache *fd_cache)
{
	*fd_cache = (struct fd_cache){
		.ends = { .older = &fd_cache->ends, .newer = &fd_cache->ends },
		.limit = CLAMP(descriptor_limit() / SHARE_OF_DESCRIPTORS, 2, CACHE_LIMIT),
	};
	pthread_mutex_init(&fd_cache->lock, NULL);
}

/* Returns its descriptor, or -1. Closing a deleted file can be slow, so do that unlocked. */
static int unlink_entry(struct fd_cache *fd_cache, struct cached_fd *entry)
{
	if (!entry->newer)
		return -1;
	entry->older->newer = entry->newer;
	entry->newer->older = entry->older;
	entry->older = entry->newer = NULL;
	fd_cache->count--;
	return entry->fd;
}

static void link_entry(struct fd_cache *fd_cache, struct cached_fd *entry, int fd)
{
	if (fd < 0)
		return;
	entry->fd = fd;
	entry->expires = clock_now() + LIFETIME;
	entry->older = fd_cache->ends.older;
	entry->newer = &fd_cache->ends;
	entry->older->newer = entry->newer->older = entry;
	fd_cache->count++;
}

static int take_expired(struct fd_cache *fd_cache, uint64_t now)
{
	int fd = -1;

	pthread_mutex_lock(&fd_cache->lock);
	while (fd < 0 && fd_cache->count && fd_cache->ends.newer->expires < now) {
		struct cached_fd *oldest = fd_cache->ends.newer;

		fd = unlink_entry(fd_cache, oldest);
		if (oldest->pinned)
			link_entry(fd_cache, oldest, take_fd(&fd));
	}
	pthread_mutex_unlock(&fd_cache->lock);
	return fd;
}

void fd_cache_expire(struct fd_cache *fd_cache)
{
	for (int fd; (fd = take_expired(fd_cache, clock_now())) >= 0;)
		close(fd);
}

void fd_cache_set(struct fd_cache *fd_cache, struct cached_fd *entry, int fd)
{
	pthread_mutex_lock(&fd_cache->lock);

	autoclose int dropped = unlink_entry(fd_cache, entry);

	link_entry(fd_cache, entry, fd);
	if (fd_cache->count > fd_cache->limit)
		dropped = unlink_entry(fd_cache, fd_cache->ends.newer);
	pthread_mutex_unlock(&fd_cache->lock);
	(void)dropped;
}

bool fd_cache_renew(struct fd_cache *fd_cache, struct cached_fd *entry)
{
	pthread_mutex_lock(&fd_cache->lock);

	const int fd = unlink_entry(fd_cache, entry);

	link_entry(fd_cache, entry, fd);
	pthread_mutex_unlock(&fd_cache->lock);
	return fd >= 0;
}

int fd_cache_open(struct fd_cache *fd_cache, struct cached_fd *entry)
{
	pthread_mutex_lock(&fd_cache->lock);

	const int fd = unlink_entry(fd_cache, entry),
		  copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

	link_entry(fd_cache, entry, fd);
	pthread_mutex_unlock(&fd_cache->lock);
	return copy;
}

bool fd_cache_stat(struct fd_cache *fd_cache, struct cached_fd *entry, struct file_stat *stat)
{
	pthread_mutex_lock(&fd_cache->lock);

	const int fd = unlink_entry(fd_cache, entry);
	const bool known = handle_stat(fd, stat);

	link_entry(fd_cache, entry, fd);
	pthread_mutex_unlock(&fd_cache->lock);
	return known;
}

bool fd_cache_is_empty(struct fd_cache *fd_cache, const struct cached_fd *entry)
{
	pthread_mutex_lock(&fd_cache->lock);

	const bool empty = !entry->newer;

	pthread_mutex_unlock(&fd_cache->lock);
	return empty;
}
