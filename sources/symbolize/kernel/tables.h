/* Turns one reading of kallsyms into tables: the kernel's, and one for each module. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/procfs/kallsyms.h"

struct module_table {
	char *name; /* "[ext4]" */
	struct symtab *functions, *variables;
};

struct listed_code {
	uint64_t start;
	char *name;
};

/* Set the first four fields, and leave the rest zeroed. */
struct kernel_tables {
	bool with_kernel; /* else only the modules and BPF are wanted */
	bool with_variables;
	bool merged;	    /* all go into the kernel's tables */
	const char *anchor; /* a symbol whose address is wanted; or NULL */

	struct symtab *functions, *variables;
	ARRAY(struct module_table) modules;
	ARRAY(struct listed_code) bpf;
	uint64_t anchor_address;
	bool hidden; /* its addresses read as zeros */
	uint64_t idle_start, idle_end;
};

/* False and errno if it cannot be read. */
bool kernel_tables_read(struct kernel_tables *tables, int fd);
const struct module_table *kernel_tables_module(const struct kernel_tables *tables,
						const char *name);
void kernel_tables_deinit(struct kernel_tables *tables);
