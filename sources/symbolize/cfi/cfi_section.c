#include "sources/symbolize/cfi/cfi_section.h"

#include "core/base/sort.h"
#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Gives 0 for an entry, 1 at the end, and -1 for damage, which it may be able to step over. */
static int read_at(const struct cfi_section *table, Dwarf_Off position, Dwarf_Off *next,
		   Dwarf_CFI_Entry *entry)
{
	const unsigned char identity[EI_NIDENT] = {
		[EI_CLASS] = table->wide ? ELFCLASS64 : ELFCLASS32, [EI_DATA] = ELFDATA2LSB
	};
	Elf_Data data = { .d_buf = table->bytes, .d_size = table->size };

	*next = position;
	return dwarf_next_cfi(identity, &data, table->is_eh_frame, position, next, entry);
}

static struct encoded encoded_between(const struct cfi_section *table, const uint8_t *start,
				      const uint8_t *end)
{
	return (struct encoded){ cursor_over(start, start < end ? end - start : 0),
				 table->address + (end - table->bytes), table->wide };
}

static bool read_augmentation(const struct cfi_section *table, const Dwarf_CIE *from,
			      struct cie *common)
{
	struct encoded data = {
		cursor_over(from->augmentation_data, from->augmentation_data_size),
		.wide = table->wide,
	};

	common->augmented = *from->augmentation == 'z';
	for (const char *letter = from->augmentation + common->augmented; *letter; letter++) {
		if (*letter == 'S')
			common->signal = true;
		else if (!common->augmented)
			return false;
		else if (*letter == 'R')
			common->encoding = cursor_u8(&data.cursor);
		else if (*letter == 'P')
			encoded_number(&data, cursor_u8(&data.cursor));
		else if (*letter == 'L')
			cursor_u8(&data.cursor);
	}
	return !data.cursor.failed;
}

static void add_common(struct cfi_section *table, Dwarf_Off position, const Dwarf_CIE *from)
{
	struct cie common = {
		.instructions = encoded_between(table, from->initial_instructions,
						from->initial_instructions_end)
					.cursor,
		.code_alignment = from->code_alignment_factor,
		.data_alignment = from->data_alignment_factor,
		.return_column = from->return_address_register,
		.encoding = DW_EH_PE_absptr,
	};

	if (from->initial_instructions > from->initial_instructions_end ||
	    !read_augmentation(table, from, &common))
		return;
	idmap_put(&table->common_at, position)->number = table->commons.count;
	array_push(&table->commons, common);
}

static bool read_entry(const struct cfi_section *table, const Dwarf_FDE *from, struct fde *entry)
{
	const struct idmap_entry *common = idmap_find(&table->common_at, from->CIE_pointer);
	struct encoded body = encoded_between(table, from->start, from->end);

	if (!common)
		return false;
	entry->common = &table->commons.items[common->number];
	entry->start = encoded_address(&body, entry->common->encoding);
	entry->size = encoded_number(&body, entry->common->encoding);
	if (entry->common->augmented)
		cursor_bytes(&body.cursor, cursor_leb(&body.cursor, false));
	entry->instructions = body.cursor;
	return !body.cursor.failed && entry->start && entry->size && entry->size <= UINT32_MAX;
}

void cfi_section_index(struct cfi_section *table)
{
	for (Dwarf_Off position = 0, next; position < table->size; position = next) {
		Dwarf_CFI_Entry found;
		struct fde entry;
		const int result = read_at(table, position, &next, &found);

		if (result == 0 && dwarf_cfi_cie_p(&found))
			add_common(table, position, &found.cie);
		else if (result == 0 && read_entry(table, &found.fde, &entry))
			array_push(&table->places,
				   (struct cfi_place){ entry.start, entry.size, position });
		if (next <= position)
			break;
	}
	array_trim(&table->places);
	array_sort_by_key(&table->places);
}

static int compare_with_place(const void *key, const void *item)
{
	const uint64_t address = *(const uint64_t *)key;
	const struct cfi_place *place = item;

	return address < place->start ? -1 : address - place->start >= place->size;
}

bool cfi_section_find(const struct cfi_section *table, uint64_t address, struct fde *entry)
{
	if (!table->places.count)
		return false;

	const struct cfi_place *place = bsearch(&address, table->places.items, table->places.count,
						sizeof(*place), compare_with_place);
	Dwarf_CFI_Entry found;
	Dwarf_Off next;

	return place && read_at(table, place->position, &next, &found) == 0 &&
	       read_entry(table, &found.fde, entry);
}

void cfi_section_deinit(struct cfi_section *table)
{
	free(table->bytes);
	array_free(&table->commons);
	idmap_deinit(&table->common_at);
	array_free(&table->places);
}
