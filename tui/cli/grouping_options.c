#include "tui/cli/grouping_options.h"

#include "core/topology/grouping.h"

enum {
	FIRST_KEY = 0x1000
};

static const struct argp_option options[] = {
	{ "global", FIRST_KEY + GROUP_GLOBAL, .doc = "One row for all CPUs" },
	{ "per-node", FIRST_KEY + GROUP_NODE, .doc = "A row for each NUMA node" },
	{ "per-socket", FIRST_KEY + GROUP_SOCKET, .doc = "A row for each socket" },
	{ "per-die", FIRST_KEY + GROUP_DIE, .doc = "A row for each die" },
	{ "per-cluster", FIRST_KEY + GROUP_CLUSTER, .doc = "A row for each cluster of cores" },
	{ "per-cache", FIRST_KEY + GROUP_CACHE, .doc = "A row for each last-level cache" },
	{ "per-core", FIRST_KEY + GROUP_CORE, .doc = "A row for each core" },
	{ "per-cpu", 'A', .doc = "A row for each CPU" },
	{ "per-thread", FIRST_KEY + GROUP_THREAD, .doc = "A row for each thread" },
	{},
};

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_option(int key, UNUSED char *argument, struct argp_state *state)
{
	enum grouping *grouping = state->input;

	if (key == 'A')
		*grouping = GROUP_CPU;
	else if (key >= FIRST_KEY && key < FIRST_KEY + GROUPING_COUNT)
		*grouping = key - FIRST_KEY;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp grouping_options = { .options = options, .parser = parse_option };
