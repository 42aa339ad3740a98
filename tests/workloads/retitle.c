/* retitle TITLE MEGABYTES [idle]: takes that much memory and that command line, and spins. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile memory;

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	const size_t size = strtoul(argv[2], NULL, 10) << 20, length = strlen(argv[1]);
	char *const end = argv[argc - 1] + strlen(argv[argc - 1]);

	memory = memset(malloc(size), 1, size);
	memmove(argv[0], argv[1], length);
	memset(argv[0] + length, 0, end - argv[0] - length);
	for (;;)
		if (argc > 3)
			pause();
}
