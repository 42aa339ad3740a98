/*
 * known_faults PAGES threads|children: when its input ends, runs three workers one after another.
 * workerN takes N times PAGES page faults and exits.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t pages;

static void *work(void *number)
{
	const size_t page_size = (size_t)getpagesize(), size = pages * page_size;
	char name[16];

	snprintf(name, sizeof(name), "worker%d", *(int *)number);
	prctl(PR_SET_NAME, name);
	for (int round = 0; round < *(int *)number; round++) {
		volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		madvise((void *)memory, size, MADV_NOHUGEPAGE);
		for (size_t offset = 0; offset < size; offset += page_size)
			memory[offset] = 1;
		munmap((void *)memory, size);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	pages = strtoul(argv[1], NULL, 10);
	while (getchar() != EOF)
		continue;
	for (int number = 1; number <= 3; number++) {
		if (strcmp(argv[2], "threads") == 0) {
			pthread_create(&thread, NULL, work, &number);
			pthread_join(thread, NULL);
		} else if (fork() == 0) {
			work(&number);
			_exit(0);
		}
		wait(NULL);
	}
	return 0;
}
