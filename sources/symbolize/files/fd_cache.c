#include "sources/symbolize/files/fd_cache.h"

#include "core/base/worker.h"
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

static void close_file(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	close((int)job->resource);
}

static void free_job(struct job *job)
{
	free(job);
}

/* Closing the last descriptor of a deleted file or a detached mount waits for the file system. */
static void close_on_worker(int fd)
{
	static const struct job_ops ops = { close_file, .finish = free_job };
	static struct pool pool = { "ptop-close", .group_limit = 8, .stuck_time = STUCK_TIME };

	if (fd < 0)
		return;

	struct job *job = NEW(struct job);

	*job = (struct job){ &ops, .resource = fd };
	pool_submit(&pool, job);
}

/* Returns its descriptor, or -1. */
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
		close_on_worker(fd);
}

void fd_cache_set(struct fd_cache *fd_cache, struct cached_fd *entry, int fd)
{
	pthread_mutex_lock(&fd_cache->lock);

	int dropped = unlink_entry(fd_cache, entry);
	/* Its replacement keeps the file open. */
	autoclose const int replaced = fd >= 0 ? take_fd(&dropped) : -1;

	link_entry(fd_cache, entry, fd);
	if (fd_cache->count > fd_cache->limit)
		dropped = unlink_entry(fd_cache, fd_cache->ends.newer);
	pthread_mutex_unlock(&fd_cache->lock);
	close_on_worker(dropped);
	(void)replaced;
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
	/* It does not wait for the file system, and a copy of the descriptor would cost as much. */
	const bool found = handle_stat(fd, stat);

	link_entry(fd_cache, entry, fd);
	pthread_mutex_unlock(&fd_cache->lock);
	return found;
}

bool fd_cache_is_empty(struct fd_cache *fd_cache, const struct cached_fd *entry)
{
	pthread_mutex_lock(&fd_cache->lock);

	const bool empty = !entry->newer;

	pthread_mutex_unlock(&fd_cache->lock);
	return empty;
}
