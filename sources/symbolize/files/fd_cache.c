#include "sources/symbolize/files/fd_cache.h"

#include "core/base/clock.h"

#include <fcntl.h>
#include <sys/resource.h>

#define LIFETIME (5 * SECOND)

enum {
	HOLD_LIMIT = 256,
	SHARE_OF_DESCRIPTORS = 8, /* one in that many: the perf events need them more */
};

void holds_init(struct holds *holds)
{
	struct rlimit descriptors = {};

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*holds = (struct holds){
		.ends = { .older = &holds->ends, .newer = &holds->ends },
		.limit = CLAMP(descriptors.rlim_cur / SHARE_OF_DESCRIPTORS, 2, HOLD_LIMIT),
	};
	pthread_mutex_init(&holds->lock, NULL);
}

/* Returns its descriptor, or -1. Closing a deleted file can be slow, so do that unlocked. */
static int take_out(struct holds *holds, struct hold *hold)
{
	if (!hold->newer)
		return -1;
	hold->older->newer = hold->newer;
	hold->newer->older = hold->older;
	hold->older = hold->newer = NULL;
	holds->count--;
	return hold->fd;
}

static void put_in(struct holds *holds, struct hold *hold, int fd)
{
	if (fd < 0)
		return;
	hold->fd = fd;
	hold->expires = clock_now() + LIFETIME;
	hold->older = holds->ends.older;
	hold->newer = &holds->ends;
	hold->older->newer = hold->newer->older = hold;
	holds->count++;
}

static int take_expired(struct holds *holds, uint64_t now)
{
	int fd = -1;

	pthread_mutex_lock(&holds->lock);
	while (fd < 0 && holds->count && holds->ends.newer->expires < now) {
		struct hold *oldest = holds->ends.newer;

		fd = take_out(holds, oldest);
		if (oldest->awaited)
			put_in(holds, oldest, take_fd(&fd));
	}
	pthread_mutex_unlock(&holds->lock);
	return fd;
}

void holds_expire(struct holds *holds)
{
	for (int fd; (fd = take_expired(holds, clock_now())) >= 0;)
		close(fd);
}

void hold_set(struct holds *holds, struct hold *hold, int fd)
{
	pthread_mutex_lock(&holds->lock);

	autoclose int dropped = take_out(holds, hold);

	put_in(holds, hold, fd);
	if (holds->count > holds->limit)
		dropped = take_out(holds, holds->ends.newer);
	pthread_mutex_unlock(&holds->lock);
	(void)dropped;
}

bool hold_renew(struct holds *holds, struct hold *hold)
{
	pthread_mutex_lock(&holds->lock);

	const int fd = take_out(holds, hold);

	put_in(holds, hold, fd);
	pthread_mutex_unlock(&holds->lock);
	return fd >= 0;
}

int hold_open(struct holds *holds, struct hold *hold)
{
	pthread_mutex_lock(&holds->lock);

	const int fd = take_out(holds, hold), copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

	put_in(holds, hold, fd);
	pthread_mutex_unlock(&holds->lock);
	return copy;
}

bool hold_facts(struct holds *holds, struct hold *hold, struct file_facts *facts)
{
	pthread_mutex_lock(&holds->lock);

	const int fd = take_out(holds, hold);
	const bool known = handle_facts(fd, facts);

	put_in(holds, hold, fd);
	pthread_mutex_unlock(&holds->lock);
	return known;
}

bool hold_is_empty(struct holds *holds, const struct hold *hold)
{
	pthread_mutex_lock(&holds->lock);

	const bool empty = !hold->newer;

	pthread_mutex_unlock(&holds->lock);
	return empty;
}
