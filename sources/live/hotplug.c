#include "sources/live/hotplug.h"

#include "core/base/clock.h"
#include "sources/procfs/topology.h"

#define LOOK_PAUSE (500 * MILLISECOND)

/* It counts all device events, so it moves even if a CPU has gone and come back meanwhile. */
static long read_sequence(long otherwise)
{
	file_read_number(&otherwise, "/sys/kernel/uevent_seqnum");
	return otherwise;
}

void hotplug_init(struct hotplug *hotplug, const struct topology *topology)
{
	*hotplug = (struct hotplug){ topology, .sequence = read_sequence(0) };
}

void hotplug_deinit(struct hotplug *hotplug)
{
	array_each(topology, &hotplug->later)
		topology_destroy(*topology);
	array_free(&hotplug->later);
}

static void learn_places(struct hotplug *hotplug, const struct cpuset *online)
{
	struct cpuset placed = *online;
	struct error error;

	cpuset_intersect(&placed, &hotplug->topology->cpus);
	if (cpuset_equal(&placed, online))
		return;

	struct topology *topology = topology_reread(hotplug->topology, "", &error);

	if (topology) {
		array_push(&hotplug->later, topology);
		hotplug->topology = topology;
	}
}

void hotplug_look(struct hotplug *hotplug, uint64_t now, struct instruments *instruments)
{
	if (now < hotplug->next_look)
		return;
	hotplug->next_look = now + LOOK_PAUSE;

	const long sequence = read_sequence(hotplug->sequence + 1);
	struct cpuset online, returned = {};
	struct error error;

	if (sequence == hotplug->sequence || !topology_read_online("", &online, &error))
		return;
	hotplug->sequence = sequence;
	if (instruments->sampler)
		sampler_find_dead(instruments->sampler, &returned);
	cpuset_each(cpu, &online)
		if (!cpuset_has(&instruments->online, cpu))
			cpuset_add(&returned, cpu);
	cpuset_intersect(&returned, &online);
	instruments->online = online;
	learn_places(hotplug, &online);
	if (cpuset_count(&returned))
		instruments_revive(instruments, &returned);
}
