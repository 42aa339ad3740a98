/* The intervals that a recorder would take of a server with made-up services. */
#pragma once

#include "core/model/interval.h"

#define RECORDER_REFRESH (10 * SECOND)

enum {
	RECORDER_HERTZ = 19
};

enum incident {
	INCIDENT_NONE,
	INCIDENT_THROTTLING,
	INCIDENT_STUCK,
	INCIDENT_STEAL,
};

struct services;

extern const struct sampled_event *const services_event;

struct services *services_create(const struct topology *topology);
/* The load is the share of the CPUs that is busy. */
struct interval *services_run(struct services *services, uint64_t start, double load,
			      enum incident incident);
