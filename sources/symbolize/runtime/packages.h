/*
 * The functions that runtimes have named. Each package is a DSO, as "[python] shop", which all
 * processes share, and whose symbolizer answers from this table.
 */
#pragma once

#include "sources/symbolize/runtime/class.h"

/* The texts are a process's own, and may hold any byte. Long ones are cut. */
struct function_description {
	const char *package; /* "shop", "com.acme" */
	const char *name;    /* "Cart.total" */
	/* As the process would open it. For Java, by its package: "com/acme/Cart.java". */
	const char *file;		/* or NULL */
	uint32_t first_line, last_line; /* 0 if unknown */
};

struct packages *packages_create(void);
void packages_destroy(struct packages *packages);
/*
 * On the collector. Two functions are one if they have the same package, name, file and first line.
 * Never NULL: past a limit on memory, new functions share one that says so.
 */
const struct runtime_function *packages_add(const struct runtime_process *process,
					    const struct function_description *description);
/* Whether so much of that limit is used that a sweep should not wait. */
bool packages_are_crowded(void);
/* Frees the packages that nothing shows any longer, if they are many. Returns whether it did. */
bool packages_sweep(struct packages *packages);
