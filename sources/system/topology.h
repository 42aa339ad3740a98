/* The machine's topology, from sysfs. */
#pragma once

#include "core/topology/topology.h"

/* sysroot is "" for this machine. */
struct topology *topology_read(const char *sysroot, struct error *error);
bool topology_read_online(const char *sysroot, struct cpuset *online, struct error *error);
