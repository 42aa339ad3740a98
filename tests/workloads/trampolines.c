/*
 * trampolines SECONDS SIZE: calls through generated x86-64 stubs that keep no frame pointer, as
 * Python does with -X perf. Its map says that they have that size.
 */
#include "burn.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void stub(int depth, void (*function)(int depth));

/* sub $8,%rsp; call *%rsi; add $8,%rsp; ret */
static const uint8_t code[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd6, 0x48, 0x83, 0xc4, 8, 0xc3 };
static char *arena;
static volatile int calls;

KEPT void evaluate(int depth)
{
	if (depth)
		((stub *)(arena + 256))(0, evaluate);
	else
		burn(100000);
	calls++;
}

int main(int argc, char **argv)
{
	char path[64];

	arena = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	memcpy(arena, code, sizeof(code));
	memcpy(arena + 256, code, sizeof(code));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	fprintf(map, "%p %x outer\n", arena, atoi(argv[2]));
	fprintf(map, "%p %x inner\n", arena + 256, atoi(argv[2]));
	fclose(map);
	while (cpu_seconds() < seconds_to_run(argc, argv))
		((stub *)arena)(1, evaluate);
	unlink(path);
	return 0;
}
