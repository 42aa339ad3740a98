/* Its main thread exits, and another spends all its time in orphan_work, until it is killed. */
#include "burn.h"

#include <pthread.h>

KEPT void *orphan_work(void *unused)
{
	burn(UINT64_MAX);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, orphan_work, NULL);
	pthread_exit(NULL);
}
