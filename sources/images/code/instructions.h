/* Gives a listing its instructions: from the DSO's file, the kernel's memory or a process's. */
#pragma once

#include "core/image.h"

/* Adds a remark instead where they cannot be had. */
void instructions_add(struct listing *listing, struct image *image, const struct symbols *symbols,
		      uint64_t start, uint64_t end);
