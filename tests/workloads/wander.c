/* wander DEPTH SECONDS: calls down a new random path of that depth through 64 functions, again and
 * again. */
#include "burn.h"

static void (*const steps[64])(int);
static volatile int sink;

#define FOUR(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define SIXTEEN(each, n) FOUR(each, n##0) FOUR(each, n##1) FOUR(each, n##2) FOUR(each, n##3)
#define ALL(each) SIXTEEN(each, 10) SIXTEEN(each, 11) SIXTEEN(each, 12) SIXTEEN(each, 13)
#define DEFINE(n)                                                                                  \
	KEPT static void step_##n(int depth)                                                       \
	{                                                                                          \
		if (depth)                                                                         \
			steps[random() % 64](depth - 1);                                           \
		for (int i = 0; !depth && i < 20000; i++)                                          \
			sink++;                                                                    \
		sink += (n);                                                                       \
	}
#define LIST(n) step_##n,

ALL(DEFINE)
static void (*const steps[64])(int) = { ALL(LIST) };

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (const long end = strtol(argv[2], NULL, 10) * CLOCKS_PER_SEC; clock() < end;)
		steps[0]((int)strtol(argv[1], NULL, 10));
	return 0;
}
