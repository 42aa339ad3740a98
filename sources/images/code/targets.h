/* Names for the addresses that one function's instructions call, jump to or read. */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/symbols.h"

#include <libelf.h>

struct targets {
	const struct symbols *symbols;
	uint64_t start, end;
	Elf *elf; /* or NULL */

	bool slots_read;
	struct idmap slots; /* from an address in the GOT to the name of what it points to */
};

/* "+0x1c" inside the function, "name", "name+0x8" or "name@got", to be freed; or NULL. */
char *targets_name(struct targets *targets, uint64_t address);
void targets_deinit(struct targets *targets);
