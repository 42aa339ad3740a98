/* The machine's topology, from sysfs. */
#pragma once

#include "core/topology/topology.h"

/* sysroot is "" for this machine. */
struct topology *topology_read(const char *sysroot, struct error *error);
/* A new topology: the known one, whose labels stay, and the CPUs that have come online since. */
struct topology *topology_reread(const struct topology *known, const char *sysroot,
				 struct error *error);
bool topology_read_online(const char *sysroot, struct cpuset *online, struct error *error);
