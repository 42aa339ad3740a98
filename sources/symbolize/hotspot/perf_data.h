/* The counters that a JVM keeps for jstat. */
#pragma once

#include "sources/symbolize/hotspot/jvm.h"

/* Has each fetch look at the count of unloaded classes, if the JVM keeps one. */
void watch_class_unloading(struct jvm *jvm);
