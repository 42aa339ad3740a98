/* Unwinds and names the frames of HotSpot 11, 17, 21 and 25, from the JVM's own tables. */
#pragma once

#include "sources/symbolize/runtime/class.h"

extern const struct runtime_class hotspot_class;
