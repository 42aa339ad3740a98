/* clock_loop [SECONDS]: reads the clock, which the vDSO does without the kernel. */
#include "burn.h"

int main(int argc, char **argv)
{
	struct timespec now;

	while (cpu_seconds() < seconds_to_run(argc, argv))
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return 0;
}
