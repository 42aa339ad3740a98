/* Hands pointers, and with them ownership, from one thread to another. */
#pragma once

#include "core/base/array.h"

#include <pthread.h>

struct queue {
	pthread_mutex_t lock;
	ARRAY(void *) waiting;
	size_t next;
	int fd; /* an eventfd, readable while the queue is not empty */
};

void queue_init(struct queue *queue);
/* The queue must be empty. */
void queue_deinit(struct queue *queue);
void queue_push(struct queue *queue, void *item);
/* NULL when empty. */
void *queue_pop(struct queue *queue);
