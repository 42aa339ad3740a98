/* Notices CPUs that come online, and keeps the topology up to date. */
#pragma once

#include "core/topology/topology.h"
#include "sources/live/instruments.h"

struct hotplug {
	const struct topology *topology;
	ARRAY(struct topology *) later; /* intervals point to them, so all are kept */
	long sequence;
	uint64_t next_look;
};

void hotplug_init(struct hotplug *hotplug, const struct topology *topology);
void hotplug_deinit(struct hotplug *hotplug);
/* Cheap when nothing has happened. */
void hotplug_look(struct hotplug *hotplug, uint64_t now, struct instruments *instruments);
