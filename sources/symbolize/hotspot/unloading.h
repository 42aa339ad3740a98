/* Finds out when a JVM unloads classes, from the counters that it keeps for jstat. */
#pragma once

#include "sources/symbolize/hotspot/jvm.h"

/* Gives its memory a counter to look at, unless that has one or the JVM is still starting. */
void watch_class_unloading(struct jvm *jvm);
