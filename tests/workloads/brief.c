/* brief SECONDS: spends that much CPU time after its exec, to within a tenth of a millisecond. */
#include "burn.h"

int main(int argc, char **argv)
{
	const double end = cpu_seconds() + seconds_to_run(argc, argv);

	while (cpu_seconds() < end)
		burn(30000);
	return 0;
}
