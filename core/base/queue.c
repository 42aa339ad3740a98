#include "core/base/queue.h"

#include <err.h>
#include <sys/eventfd.h>

void queue_init(struct queue *queue)
{
	*queue = (struct queue){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (queue->fd < 0)
		err(EXIT_FAILURE, "cannot start (see ulimit -n)");
}

void queue_deinit(struct queue *queue)
{
	array_free(&queue->waiting);
	close(queue->fd);
}

void queue_push(struct queue *queue, void *item)
{
	pthread_mutex_lock(&queue->lock);
	if (!queue->waiting.count)
		eventfd_write(queue->fd, 1);
	array_push(&queue->waiting, item);
	pthread_mutex_unlock(&queue->lock);
}

void *queue_pop(struct queue *queue)
{
	void *item = NULL;
	eventfd_t signals;

	pthread_mutex_lock(&queue->lock);
	if (queue->waiting.count) {
		item = queue->waiting.items[queue->next++];
		if (queue->next * 2 >= queue->waiting.count) {
			array_remove(&queue->waiting, 0, queue->next);
			queue->next = 0;
		}
		if (!queue->waiting.count)
			eventfd_read(queue->fd, &signals);
	}
	pthread_mutex_unlock(&queue->lock);
	return item;
}
