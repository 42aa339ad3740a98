/* The modules that are loaded, and where. */
#pragma once

#include "core/base/array.h"
#include "core/model/record.h"

struct module {
	char name[64]; /* "[ext4]" */
	uint64_t start, end;
	uint64_t seen; /* when it was first found, which also tells one loading from the next */
};

/* By address. Modules whose addresses are hidden are left out. */
struct modules {
	ARRAY(struct module) all;
};

/* From the text of /proc/modules, which it cuts up. */
void modules_parse(struct modules *modules, char *text);
void modules_read(struct modules *modules);
/* The one with that name, and with that start unless it is 0; or NULL. */
struct module *modules_find(const struct modules *modules, const char *name, uint64_t start);
/*
 * Of a loaded module, or of the running kernel if the name is NULL. Its size is 0 if it has none.
 */
struct build_id running_build_id(const char *module);
