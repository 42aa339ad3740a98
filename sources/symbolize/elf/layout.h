/* The segments and sections of an ELF file. */
#pragma once

#include "core/base/array.h"
#include "sources/symbolize/elf/window.h"

#include <gelf.h>

struct elf_section {
	char name[32]; /* cut to fit */
	GElf_Shdr header;
};

struct elf_layout {
	const struct elf_file *file;
	GElf_Ehdr header;
	bool wide;    /* 64 bits */
	bool swapped; /* not in this machine's byte order */
	ARRAY(GElf_Phdr) segments;
	ARRAY(struct elf_section) sections; /* by index */
	bool inferred; /* there are no section headers: the sections come from PT_DYNAMIC */
	struct build_id build_id;
};

#define autolayout CLEANUP(layout_deinit)

/* Borrows the file. Skips damaged headers. */
struct elf_layout layout_read(const struct elf_file *file);
void layout_deinit(struct elf_layout *layout);

/* These give NULL for a section that is missing or has no contents. */
const struct elf_section *layout_section_by_name(const struct elf_layout *layout, const char *name);
const struct elf_section *layout_section_by_type(const struct elf_layout *layout, uint32_t type);
const struct elf_section *layout_linked(const struct elf_layout *layout,
					const struct elf_section *section);
/* libelf's handle for one of the layout's sections. */
Elf_Scn *layout_handle(const struct elf_layout *layout, const struct elf_section *section);
/* Decompressed if need be. Empty for NULL. */
struct file_window layout_window(const struct elf_layout *layout,
				 const struct elf_section *section);
/* The loadable segment whose bytes in the file hold the address; or NULL. */
const GElf_Phdr *layout_segment(const struct elf_layout *layout, uint64_t address);
/* From an address to the end of its segment. */
struct file_window layout_window_at(const struct elf_layout *layout, uint64_t address);
/* Copies one entry of a table, converted to this machine's byte order. */
bool layout_item(const struct elf_layout *layout, struct file_window *window, uint64_t position,
		 Elf_Type type, void *item, size_t size);
/* An address, or a number of that width. 0 if it cannot be read. */
uint64_t layout_word(const struct elf_layout *layout, struct file_window *window,
		     uint64_t position);
bool layout_symbol(const struct elf_layout *layout, struct file_window *table, uint64_t index,
		   GElf_Sym *symbol);

/* Whether it has DWARF that describes functions, and not only lines. */
static inline bool layout_has_entries(const struct elf_layout *layout)
{
	return layout_section_by_name(layout, ".debug_info") ||
	       layout_section_by_name(layout, ".zdebug_info");
}

static inline size_t layout_word_size(const struct elf_layout *layout)
{
	return layout->wide ? sizeof(Elf64_Addr) : sizeof(Elf32_Addr);
}
