/* For LD_PRELOAD. While the file $FAILING_SYNC exists, fdatasync fails with the errno in it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int fd) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
	FILE *flag = fopen(getenv("FAILING_SYNC") ?: "", "re");
	char text[16] = {};

	if (!flag)
		return (int)syscall(SYS_fdatasync, fd);

	const int cause = fgets(text, sizeof(text), flag) ? (int)strtol(text, NULL, 10) : EIO;

	fclose(flag);
	errno = cause;
	return -1;
}
