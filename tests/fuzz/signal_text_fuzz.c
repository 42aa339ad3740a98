/* Users choose the names of processes, cgroups and mounts in these texts. */
#include "sources/instruments/signals/oom.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *record = mem_strndup((const char *)data, size);
	autofree char *mounts = mem_strdup(record);
	struct membership membership = {};
	struct hierarchies hierarchies;
	struct oom_kill kill;

	keyed_number(record, "VmRSS:");
	pressure_seconds(record);
	hierarchies_init(&hierarchies, mounts);
	membership_parse(&membership, mem_strdup(record), &(struct cgroup_spec){});
	for (enum controller i = 0; i < CONTROLLER_COUNT; i++)
		free(hierarchy_folder(&hierarchies.of[i], membership.paths[i]));
	free(membership.text);
	hierarchies_deinit(&hierarchies);
	if (oom_parse_record(record, &kill) && (kill.pid < 0 || strlen(kill.victim) > size))
		abort();
	return 0;
}
