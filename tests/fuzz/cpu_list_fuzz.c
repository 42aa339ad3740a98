#include "core/base/memory.h"
#include "core/topology/cpuset.h"
#include "tests/fuzz/fuzz.h"

/* Whatever parses must come back the same from both printed forms. */
static void check_round_trip(const struct cpuset *set)
{
	autofree char *list = cpuset_list(set), *mask = cpuset_mask(set);
	struct cpuset again;
	struct error error;

	if (*list && (!cpuset_parse(&again, list, &error) || !cpuset_equal(set, &again)))
		abort();
	if (!cpuset_parse_mask(&again, mask) || !cpuset_equal(set, &again))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = mem_strndup((const char *)data, size);
	struct cpuset set;
	struct error error;

	if (cpuset_parse(&set, text, &error))
		check_round_trip(&set);
	if (cpuset_parse_mask(&set, text))
		check_round_trip(&set);
	return 0;
}
