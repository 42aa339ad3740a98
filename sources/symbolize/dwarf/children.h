/*
 * The processes that parse DWARF: one for each file in use, so that a crafted file can spoil or
 * see no other's answers. Any thread may call these.
 */
#pragma once

#include "core/base/error.h"
#include "sources/symbolize/dwarf/child/protocol.h"

#include <pthread.h>

struct dwarf_child;

struct dwarf_children {
	pthread_mutex_t lock;
	ARRAY(struct dwarf_child *) idle; /* by expiry */
	ARRAY(int) killed;		  /* pids, until they are reaped */
};

void dwarf_children_init(struct dwarf_children *children);
void dwarf_children_deinit(struct dwarf_children *children);
/* These two never block. The first ends those that have long been idle. */
void dwarf_children_sweep(struct dwarf_children *children);
void dwarf_children_dismiss(struct dwarf_children *children, const void *owner);

/* The owner's idle child, or a new one. NULL and errno on failure. */
struct dwarf_child *dwarf_child_take(struct dwarf_children *children, const void *owner);
/* Gives it back. It may be ended at any time from now on, to make room. */
void dwarf_child_put(struct dwarf_children *children, struct dwarf_child *child);
/* Ends one that has not answered as it should, and says what became of it. */
void dwarf_child_fail(struct dwarf_children *children, struct dwarf_child *child,
		      struct error *error);

/* With a descriptor, unless that is -1. */
bool dwarf_child_send(struct dwarf_child *child, struct dwarf_message header, const void *bytes,
		      int fd);
/* What follows the header, with a NUL added, to be freed; NULL on failure. */
void *dwarf_child_receive(struct dwarf_child *child, struct dwarf_message *header);
