/* ptop topology: which CPUs make up each row of the counter pane. */
#include "sources/procfs/topology.h"
#include "core/topology/grouping.h"
#include "tui/cli/commands.h"
#include "tui/cli/option_values.h"
#include "tui/cli/usage.h"
#include "tui/reports/json_values.h"

enum {
	OPTION_SYSROOT = 0x100,
	OPTION_JSON,
	WIDEST_LIST = 40, /* a longer list of CPUs does not widen the column */
};

struct topology_options {
	enum grouping grouping; /* GROUPING_COUNT until one is named */
	const char *sysroot;
	bool json;
};

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct topology_options *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &request->grouping;
	else if (key == OPTION_SYSROOT)
		request->sysroot = argument;
	else if (key == OPTION_JSON)
		request->json = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static void print_json(const struct group_map *map)
{
	array_each(group, &map->groups)
		json_write_line(json_pack("{s:s, s:o, s:o}", "id", group->label, "cpus",
					  json_take_text(cpuset_list(&group->cpus)), "mask",
					  json_take_text(cpuset_mask(&group->cpus))),
				stdout);
}

static void print_count(const struct topology *topology, enum grouping grouping, const char *after)
{
	const size_t count = grouping_count(topology, grouping);

	printf("%zu %s%s%s", count, grouping_name(grouping), count == 1 ? "" : "s", after);
}

static void print_overview(const struct topology *topology)
{
	struct cpuset offline = topology->present;

	print_count(topology, GROUP_NODE, ", ");
	print_count(topology, GROUP_SOCKET, ", ");
	print_count(topology, GROUP_DIE, ", ");
	print_count(topology, GROUP_CORE, ", ");
	print_count(topology, GROUP_CPU, "");
	cpuset_each(cpu, &topology->cpus)
		cpuset_remove(&offline, cpu);

	autofree char *list = cpuset_list(&offline);

	printf("%s%s\n\n", *list ? "; offline: " : "", list);
}

static void print_table(const struct group_map *map, enum grouping grouping)
{
	int label_width = (int)strlen(grouping_name(grouping)), list_width = (int)strlen("CPUs");

	array_each(group, &map->groups) {
		autofree char *list = cpuset_list(&group->cpus);

		label_width = MAX(label_width, (int)strlen(group->label));
		list_width = MAX(list_width, MIN((int)strlen(list), WIDEST_LIST));
	}
	printf("%-*s  %-*s  mask\n", label_width, grouping_name(grouping), list_width, "CPUs");
	array_each(group, &map->groups) {
		autofree char *list = cpuset_list(&group->cpus), *mask = cpuset_mask(&group->cpus);

		printf("%-*s  %-*s  %s\n", label_width, group->label, list_width, list, mask);
	}
}

int topology_command(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "sysroot", OPTION_SYSROOT, "DIR",
		  .doc = "Read DIR/sys, a copy from any machine" },
		{ "json", OPTION_JSON, .doc = "One JSON object for each group" },
		{},
	};
	const struct argp_child children[] = {
		{ &grouping_options,
		  .header = "Grouping (by socket if there are several, else by core):" },
		{},
	};
	const struct argp argp = {
		options, parse_option, .children = children,
		.doc = "Show which CPUs make up each socket, core or other group."
	};
	struct topology_options request = { .grouping = GROUPING_COUNT, .sysroot = "" };
	struct group_map map;
	struct error error;

	usage_parse(&argp, "ptop topology", argc, argv, &request);
	if (request.grouping == GROUP_THREAD)
		usage_fail("'--per-thread' does not group CPUs; try --per-cpu or --per-core");

	struct topology *topology = topology_read(request.sysroot, &error);

	if (!topology)
		return usage_report(&error);
	if (request.grouping == GROUPING_COUNT)
		request.grouping = grouping_default(topology);
	group_map_init(&map, topology, request.grouping);
	if (request.json) {
		print_json(&map);
	} else {
		print_overview(topology);
		print_table(&map, request.grouping);
	}
	group_map_deinit(&map);
	topology_destroy(topology);
	return usage_flush_output(&error) ? EXIT_SUCCESS : usage_report(&error);
}
