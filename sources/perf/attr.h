/* Between ptop's events and the kernel's perf_event_attr. */
#pragma once

#include "core/pmu/events/event.h"

#include <linux/perf_event.h>

/* Zeroes attr, then sets its size, code and modifiers. */
void attr_init(struct perf_event_attr *attr, const struct event_code *code,
	       const struct event_modifiers *modifiers);
/* A disabled event that counts nothing, and needs the fewest rights. */
struct perf_event_attr attr_dummy(void);
void attr_read(const struct perf_event_attr *attr, struct event_code *code,
	       struct event_modifiers *modifiers);
/* perf_event_open(2), with close-on-exec added to the flags. -1 and errno on failure. */
int attr_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
	      unsigned long flags);
