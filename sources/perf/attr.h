/* Between ptop's events and the kernel's perf_event_attr. */
#pragma once

#include "core/pmu/events/event.h"

#include <linux/perf_event.h>

/* The flags of perf_event_attr that the headers of Linux 5.10 lack. Reach them only through this.
 */
struct __attribute__((may_alias)) newer_flags {
	uint64_t : 35, inherit_thread : 1;
};
#define ATTR_NEWER(attr)                                                                           \
	((struct newer_flags *)((char *)(attr) + offsetof(struct perf_event_attr, read_format)) + 1)

/* Zeroes attr, then sets its size, code and modifiers. */
void attr_init(struct perf_event_attr *attr, const struct event_code *code,
	       const struct event_modifiers *modifiers);
/* A disabled event that counts nothing, and needs the fewest rights. */
struct perf_event_attr attr_dummy(void);
void attr_read(const struct perf_event_attr *attr, struct event_code *code,
	       struct event_modifiers *modifiers);
/*
 * perf_event_open(2), with close-on-exec added to the flags. -1 and errno on failure. Where the
 * kernel insists, it sets exclude_guest or clears ksymbol, and the caller is to tell the user.
 */
int attr_open(struct perf_event_attr *attr, int pid, int cpu, int group_fd, unsigned long flags);
