/* Names for the addresses that one function's instructions call, jump to or read. */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/symbols.h"
#include "sources/symbolize/elf/layout.h"

struct targets {
	const struct symbols *symbols;
	uint64_t start, end;
	const struct layout *layout; /* empty where there is no file */

	bool slots_read;
	struct idmap slots; /* from an address in the GOT to the name of what it points to */
};

/* "+0x1c" inside the function, "name", "name+0x8" or "name@got", to be freed; or NULL. */
char *targets_name(struct targets *targets, uint64_t address);
void targets_deinit(struct targets *targets);
