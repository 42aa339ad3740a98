/* Whose code a frame is, and what it says of a wait, by its DSO, name and file. */
#pragma once

#include "core/model/stack.h"

/* The later ones tell a user more about why the program waits. */
enum code_layer {
	LAYER_UNKNOWN,
	LAYER_KERNEL,
	LAYER_NAMELESS, /* of libc or a runtime: it has no name, or one that any wait has */
	LAYER_LIBC,
	LAYER_PRIMITIVE, /* the part of a runtime that puts a thread to sleep */
	LAYER_RUNTIME,
	LAYER_STANDARD_LIBRARY, /* in the runtime's own language */
	LAYER_OWN,
};

enum wait_purpose {
	PURPOSE_UNKNOWN,
	PURPOSE_LOCK,  /* it takes a lock that another thread holds */
	PURPOSE_EVENT, /* it waits for work, a condition or another thread's end */
	PURPOSE_SLEEP, /* it lets time pass, on a futex */
};

struct code_role {
	enum code_layer layer;
	enum wait_purpose purpose;
};

/* The frame may be NULL. */
struct code_role code_role_of(const struct dso *dso, const struct frame *frame);
bool dso_is_python(const struct dso *dso);
