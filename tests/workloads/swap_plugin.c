/* A library whose run() spends 0.4 s in the function that -DNAME names. */
#include "burn.h"

#ifndef NAME
#define NAME in_plugin
#endif

KEPT void NAME(void)
{
	for (const double end = cpu_seconds() + 0.4; cpu_seconds() < end;)
		burn(1000000);
}

void run(void)
{
	NAME();
}
