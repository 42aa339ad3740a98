/* gcc splits the slow half off this function, and then inlines that half back into it. */
#include <stdlib.h>

volatile int sink;

int halves(int count)
{
	if (__builtin_expect(!sink, 1))
		return 0;
	for (int i = 0; i < count; i++)
		sink = rand() + rand() % count + rand() / count;
	return sink;
}

int (*in_use)(int) = halves;

int main(void)
{
	return 0;
}
