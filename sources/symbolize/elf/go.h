/* Go's pclntab: the table of functions that the runtime needs, so stripping leaves it. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/layout.h"

#define GO_1_2 0xfffffffbU
#define GO_1_16 0xfffffffaU
#define GO_1_18 0xfffffff0U
#define GO_1_20 0xfffffff1U

struct pclntab_header {
	uint32_t magic;
	uint8_t quantum; /* the unit of pc deltas */
	size_t field;	 /* the size of a field in the list of functions */
	uint64_t count;
	uint64_t names, list, records, pctab; /* offsets; pctab only since Go 1.18 */
};

/* False unless a plausible header is at the position. */
bool go_read_header(struct file_window *table, uint64_t position, struct pclntab_header *header);

/* Whether function addresses are offsets from the start of Go's code. */
static inline bool go_is_relative(const struct pclntab_header *header)
{
	return header->magic == GO_1_18 || header->magic == GO_1_20;
}

/* text is the start of Go's code, for Go 1.18 and later. Returns 0 if the table is not valid. */
typedef size_t go_reader(void *context, struct file_window *functions, uint64_t text);

/* Calls the reader on the file's pclntab and returns its result; 0 if there is no pclntab. */
size_t go_find(const struct elf_layout *layout, go_reader *read, void *context);
/* A reader that adds the functions to a symtab, and returns how many. */
size_t go_read_names(void *table, struct file_window *functions, uint64_t text);
