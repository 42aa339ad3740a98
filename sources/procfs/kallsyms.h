/* /proc/kallsyms: five megabytes that the kernel formats again for each reader. */
#pragma once

#include "core/base/common.h"

struct kallsyms_line {
	uint64_t address;
	char type; /* as nm prints it */
	const char *name;
	size_t length;	    /* of the name */
	const char *module; /* "[ext4]", "[bpf]"; NULL for the kernel itself */
};

/* Visits each line, until the visitor returns false. False and errno if it cannot be read. */
bool kallsyms_read(int fd, bool (*visit)(void *context, const struct kallsyms_line *line),
		   void *context);

static inline bool kallsyms_is_code(const struct kallsyms_line *line)
{
	return (line->type | 0x20) == 't' || (line->type | 0x20) == 'w';
}
