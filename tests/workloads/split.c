/* split [SECONDS]: 70% of its time is in hot_a, and 30% in hot_b. */
#include "burn.h"

/* Long against the sampling period, so that samples fall evenly and cannot beat with the loop. */
enum {
	TENTH = 1000000
};

KEPT void hot_a(void)
{
	burn(7 * TENTH);
}

KEPT void hot_b(void)
{
	burn(3 * TENTH);
}

int main(int argc, char **argv)
{
	const double end = cpu_seconds() + seconds_to_run(argc, argv);

	while (cpu_seconds() < end) {
		hot_a();
		hot_b();
	}
	return 0;
}
