#include "sources/counting/descriptors.h"

#include "sources/procfs/files.h"

#include <sys/resource.h>

size_t descriptor_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(limit.rlim_cur, INT32_MAX);
}

size_t descriptors_to_spare(void)
{
	const size_t limit = descriptor_limit(), reserve = CLAMP(limit / 8, 12, 256);
	struct id_list used = {};

	if (!directory_read_ids(&used, "/proc/self/fd"))
		return 0;

	const size_t spare = limit - MIN(used.all.count + reserve, limit);

	array_free(&used.all);
	return spare;
}
