/* Finds out whether events work here by opening them, disabled, and closing them again. */
#pragma once

#include "core/pmu/events/machine.h"

enum event_access probe_group(const struct probe *members, size_t count);
