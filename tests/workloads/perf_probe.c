/* perf_probe user|kernel|cycles: succeeds if this user may sample that, with no help from ptop. */
#include <linux/perf_event.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	const bool cycles = strcmp(argv[1], "cycles") == 0;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
		.config = cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000,
		.disabled = true,
		.exclude_kernel = strcmp(argv[1], "kernel") != 0,
	};

	return syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0;
}
