#include "sources/procfs/kernel_clock.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/procfs/files.h"

int64_t kernel_clock_offset(void)
{
	autofree char *offsets = file_read("/proc/self/timens_offsets");
	const char *numbers = offsets ? text_after(offsets, "monotonic") : NULL;
	char *rest;

	if (!numbers)
		return 0;

	const int64_t seconds = strtoll(numbers, &rest, 10);

	return seconds * (int64_t)SECOND + strtoll(rest, NULL, 10);
}
