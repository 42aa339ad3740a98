/* The catalog has moved above events and metrics. Include it from there. */
#pragma once

#include "core/pmu/catalog.h"
