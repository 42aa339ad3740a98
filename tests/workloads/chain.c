/*
 * chain: prints the pid of a child, which waits for a line. Then each link works for a millisecond,
 * starts the next, and exits. So only a record of each fork shows where the last link came from.
 */
#include "burn.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

KEPT void in_link(void)
{
	while (cpu_seconds() < 0.001)
		burn(50000);
}

int main(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	const int first = fork();

	if (first == 0) {
		getchar();
		do
			in_link();
		while (fork() == 0);
		_exit(0);
	}
	printf("%d\n", first);
	fflush(stdout);
	while (wait(NULL) > 0)
		;
	return 0;
}
