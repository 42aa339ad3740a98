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

static void add_cie(struct cfi_section *section, Dwarf_Off offset, const Dwarf_CIE *from)
{
	struct cie cie = {
		.instructions = eh_cursor_between(section, from->initial_instructions,
						  from->initial_instructions_end)
					.cursor,
		.code_alignment = from->code_alignment_factor,
		.data_alignment = from->data_alignment_factor,
		.return_column = from->return_address_register,
		.encoding = DW_EH_PE_absptr,
	};

	if (from->initial_instructions > from->initial_instructions_end ||
	    !read_augmentation(section, from, &cie))
		return;
	idmap_put(&section->cie_by_offset, offset)->number = section->cies.count;
	array_push(&section->cies, cie);
}

static bool read_fde(const struct cfi_section *section, const Dwarf_FDE *from, struct fde *fde)
{
	const struct idmap_entry *cie = idmap_find(&section->cie_by_offset, from->CIE_pointer);
	struct eh_cursor body = eh_cursor_between(section, from->start, from->end);

	if (!cie)
		return false;
	fde->cie = &section->cies.items[cie->number];
	fde->start = eh_read_address(&body, fde->cie->encoding);
	fde->size = eh_read_number(&body, fde->cie->encoding);
	if (fde->cie->augmented)
		cursor_bytes(&body.cursor, cursor_leb(&body.cursor, false));
	fde->instructions = body.cursor;
	return !body.cursor.failed && fde->start && fde->size && fde->size <= UINT32_MAX;
}

void cfi_section_index(struct cfi_section *section)
{
	for (Dwarf_Off offset = 0, next; offset < section->size; offset = next) {
		Dwarf_CFI_Entry found;
		struct fde fde;
		const int result = read_at(section, offset, &next, &found);

		if (result == 0 && dwarf_cfi_cie_p(&found))
			add_cie(section, offset, &found.cie);
		else if (result == 0 && read_fde(section, &found.fde, &fde))
			array_push(&section->fdes,
				   (struct fde_range){ fde.start, fde.size, offset });
		if (next <= offset)
			break;
	}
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
	Dwarf_CFI_Entry found;
	Dwarf_Off next;

	return range && read_at(section, range->offset, &next, &found) == 0 &&
	       read_fde(section, &found.fde, fde);
}

void cfi_section_deinit(struct cfi_section *section)
{
	free(section->bytes);
	array_free(&section->cies);
	idmap_deinit(&section->cie_by_offset);
	array_free(&section->fdes);
}
