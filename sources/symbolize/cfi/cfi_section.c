#include "sources/symbolize/cfi/cfi_section.h"

#include "core/base/sort.h"
#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

_Static_assert(offsetof(struct fde_range, start) == 0, "array_sort_by_key takes the first field");
_Static_assert(CFI_SECTION_LIMIT <= UINT32_MAX, "the index has 32-bit offsets");

/* Returns 0 for an entry, 1 at the end, and -1 for damage, which *next may skip. */
static int read_at(const struct cfi_section *section, Dwarf_Off offset, Dwarf_Off *next,
		   Dwarf_CFI_Entry *found)
{
	const unsigned char e_ident[EI_NIDENT] = {
		[EI_CLASS] = section->wide ? ELFCLASS64 : ELFCLASS32, [EI_DATA] = ELFDATA2LSB
	};
	Elf_Data data = { .d_buf = section->bytes, .d_size = section->size };

	*next = offset;
	return dwarf_next_cfi(e_ident, &data, section->is_eh_frame, offset, next, found);
}

static struct eh_cursor eh_cursor_between(const struct cfi_section *section, const uint8_t *start,
					  const uint8_t *end)
{
	return (struct eh_cursor){ cursor_over(start, start < end ? end - start : 0),
				   section->address + (end - section->bytes), section->wide };
}

static bool read_augmentation(const struct cfi_section *section, const Dwarf_CIE *from,
			      struct cie *cie)
{
	struct eh_cursor data = {
		cursor_over(from->augmentation_data, from->augmentation_data_size),
		.wide = section->wide,
	};

	cie->augmented = *from->augmentation == 'z';
	for (const char *letter = from->augmentation + cie->augmented; *letter; letter++) {
		if (*letter == 'S')
			cie->signal = true;
		else if (!cie->augmented)
			return false;
		else if (*letter == 'R')
			cie->encoding = cursor_u8(&data.cursor);
		else if (*letter == 'P')
			eh_read_number(&data, cursor_u8(&data.cursor));
		else if (*letter == 'L')
			cursor_u8(&data.cursor);
	}
	return !data.cursor.failed;
}

/* Entries are read in order, and each one's instructions are moved down over those that have been.
 */
struct indexer {
	struct cfi_section *section;
	size_t kept;		    /* bytes */
	struct idmap cie_by_offset; /* from an offset in the section to an index in cies */
	ARRAY(uint32_t) cie_instructions;
	struct hash_index instructions;
};

/* It comes before the instructions, and is no larger than the header of any entry. */
struct instructions_header {
	uint32_t cie, size;
};

static struct cursor instructions_at(const struct cfi_section *section, uint32_t offset,
				     uint32_t *cie)
{
	struct instructions_header header;

	memcpy(&header, section->bytes + offset, sizeof(header));
	*cie = header.cie;
	return cursor_over(section->bytes + offset + sizeof(header), header.size);
}

/* Most functions have the same instructions as some other. Returns their offset. */
static uint32_t keep_instructions(struct indexer *indexer, uint32_t cie, struct cursor wanted)
{
	const uint64_t hash = hash_bytes(cie, wanted.at, wanted.left);
	const struct instructions_header header = { cie, wanted.left };
	struct hash_probe probe = hash_probe(&indexer->instructions, hash);
	uint32_t offset, its_cie;

	while (hash_next(&probe, &offset)) {
		const struct cursor kept = instructions_at(indexer->section, offset, &its_cie);

		if (its_cie == cie && kept.left == wanted.left &&
		    memcmp(kept.at, wanted.at, kept.left) == 0)
			return offset;
	}
	offset = indexer->kept;
	memmove(indexer->section->bytes + offset + sizeof(header), wanted.at, wanted.left);
	memcpy(indexer->section->bytes + offset, &header, sizeof(header));
	indexer->kept += sizeof(header) + wanted.left;
	hash_insert(&indexer->instructions, hash, offset);
	return offset;
}

static void add_cie(struct indexer *indexer, Dwarf_Off offset, const Dwarf_CIE *from)
{
	struct cfi_section *section = indexer->section;
	struct cie cie = {
		.code_alignment = from->code_alignment_factor,
		.data_alignment = from->data_alignment_factor,
		.return_column = from->return_address_register,
		.encoding = DW_EH_PE_absptr,
	};

	if (from->initial_instructions > from->initial_instructions_end ||
	    !read_augmentation(section, from, &cie))
		return;

	const struct cursor instructions =
		cursor_over(from->initial_instructions,
			    from->initial_instructions_end - from->initial_instructions);

	idmap_put(&indexer->cie_by_offset, offset)->number = section->cies.count;
	array_push(&indexer->cie_instructions,
		   keep_instructions(indexer, section->cies.count, instructions));
	array_push(&section->cies, cie);
}

static void add_fde(struct indexer *indexer, const Dwarf_FDE *from)
{
	struct cfi_section *section = indexer->section;
	const struct idmap_entry *known = idmap_find(&indexer->cie_by_offset, from->CIE_pointer);
	struct eh_cursor body = eh_cursor_between(section, from->start, from->end);

	if (!known)
		return;

	const struct cie *cie = &section->cies.items[known->number];
	const uint64_t start = eh_read_address(&body, cie->encoding);
	const uint64_t size = eh_read_number(&body, cie->encoding);

	if (cie->augmented)
		cursor_bytes(&body.cursor, cursor_leb(&body.cursor, false));
	if (!body.cursor.failed && start && size && size <= UINT32_MAX)
		array_push(&section->fdes,
			   (struct fde_range){
				   start, size,
				   keep_instructions(indexer, known->number, body.cursor) });
}

void cfi_section_index(struct cfi_section *section)
{
	struct indexer indexer = { .section = section };
	uint32_t cie;

	for (Dwarf_Off offset = 0, next; offset < section->size; offset = next) {
		Dwarf_CFI_Entry found;
		const int result = read_at(section, offset, &next, &found);

		if (result == 0 && dwarf_cfi_cie_p(&found))
			add_cie(&indexer, offset, &found.cie);
		else if (result == 0)
			add_fde(&indexer, &found.fde);
		if (next <= offset)
			break;
	}
	idmap_deinit(&indexer.cie_by_offset);
	hash_index_deinit(&indexer.instructions);
	section->size = indexer.kept;
	section->bytes = mem_resize(section->bytes, section->size, 1);
	array_each(offset, &indexer.cie_instructions) {
		const struct cursor instructions = instructions_at(section, *offset, &cie);

		section->cies.items[cie].instructions = instructions;
	}
	array_free(&indexer.cie_instructions);
	array_trim(&section->fdes);
	array_sort_by_key(&section->fdes);
}

static int compare_with_range(const void *key, const void *item)
{
	const uint64_t address = *(const uint64_t *)key;
	const struct fde_range *range = item;

	return address < range->start ? -1 : address - range->start >= range->size;
}

bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct fde *fde)
{
	if (!section->fdes.count)
		return false;

	const struct fde_range *range = bsearch(&address, section->fdes.items, section->fdes.count,
						sizeof(*range), compare_with_range);
	uint32_t cie;

	if (!range)
		return false;
	fde->instructions = instructions_at(section, range->offset, &cie);
	fde->cie = &section->cies.items[cie];
	fde->start = range->start;
	fde->size = range->size;
	return true;
}

void cfi_section_deinit(struct cfi_section *section)
{
	free(TAKE(section->bytes));
	array_free(&section->cies);
	array_free(&section->fdes);
}
