#include "sources/symbolize/elf/layout.h"

enum {
	SEGMENT_LIMIT = 256,
	COMPRESSED_LIMIT = 1 << 30,
};

static void read_segments(struct layout *layout)
{
	GElf_Phdr segment;

	for (int i = 0; i < MIN(layout->header.e_phnum, SEGMENT_LIMIT); i++)
		if (gelf_getphdr(layout->file->elf, i, &segment))
			array_push(&layout->segments, segment);
}

static void read_sections(struct layout *layout)
{
	GElf_Shdr header;

	for (size_t i = 0; gelf_getshdr(elf_getscn(layout->file->elf, i), &header); i++)
		array_push(&layout->sections, (struct section){ .header = header });
	if (layout->header.e_shstrndx >= layout->sections.count)
		return;

	autowindow struct window names =
		layout_window(layout, &layout->sections.items[layout->header.e_shstrndx]);

	array_each(section, &layout->sections) {
		struct cursor name =
			window_at(&names, section->header.sh_name, sizeof(section->name) - 1);

		cursor_copy(&name, section->name, name.left);
	}
}

static bool read_notes(struct layout *layout, uint64_t offset, uint64_t size)
{
	autowindow struct window window = window_on_file(layout->file, offset, size);
	const struct cursor notes = window_at(&window, 0, WINDOW_LIMIT);

	return build_id_from_notes(&layout->build_id, notes.at, notes.left, layout->swapped);
}

/* Sections first: a debug file keeps the segments of the file that it was split from. */
static void read_build_id(struct layout *layout)
{
	const struct section *note = layout_named(layout, ".note.gnu.build-id");

	if (note || (note = layout_named(layout, ".notes")) ||
	    (note = layout_named(layout, ".note")))
		if (read_notes(layout, note->header.sh_offset, note->header.sh_size))
			return;
	array_each(segment, &layout->segments)
		if (segment->p_type == PT_NOTE &&
		    read_notes(layout, segment->p_offset, segment->p_filesz))
			return;
}

struct layout layout_read(const struct elf_file *file)
{
	const int native = BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
	struct layout layout = { .file = file };

	if (!file->elf || !gelf_getehdr(file->elf, &layout.header))
		return layout;
	layout.wide = layout.header.e_ident[EI_CLASS] == ELFCLASS64;
	layout.swapped = layout.header.e_ident[EI_DATA] != native;
	read_segments(&layout);
	read_sections(&layout);
	if (!layout_typed(&layout, SHT_SYMTAB) && !layout_typed(&layout, SHT_DYNSYM) &&
	    !layout_typed(&layout, SHT_PROGBITS))
		layout_infer_sections(&layout);
	read_build_id(&layout);
	return layout;
}

void layout_deinit(struct layout *layout)
{
	array_free(&layout->segments);
	array_free(&layout->sections);
}

static bool has_contents(const struct section *section)
{
	return section->header.sh_size && section->header.sh_type != SHT_NOBITS;
}

const struct section *layout_named(const struct layout *layout, const char *name)
{
	array_each(section, &layout->sections)
		if (has_contents(section) && strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

const struct section *layout_typed(const struct layout *layout, uint32_t type)
{
	array_each(section, &layout->sections)
		if (has_contents(section) && section->header.sh_type == type)
			return section;
	return NULL;
}

const struct section *layout_linked(const struct layout *layout, const struct section *section)
{
	const size_t index = section ? section->header.sh_link : SHN_UNDEF;

	return index != SHN_UNDEF && index < layout->sections.count ? &layout->sections.items[index]
								    : NULL;
}

static struct window decompressed(const struct layout *layout, const struct section *section)
{
	Elf_Scn *handle = elf_getscn(layout->file->elf, section - layout->sections.items);
	GElf_Chdr header;

	if (section->header.sh_size > COMPRESSED_LIMIT)
		return (struct window){};
	/* It has no such header once it has been decompressed. */
	if (gelf_getchdr(handle, &header) &&
	    (header.ch_size > COMPRESSED_LIMIT || elf_compress(handle, 0, 0) < 0))
		return (struct window){};

	const Elf_Data *data = elf_rawdata(handle, NULL);

	return data && data->d_buf ? window_on_memory(data->d_buf, data->d_size)
				   : (struct window){};
}

struct window layout_window(const struct layout *layout, const struct section *section)
{
	if (!section || !has_contents(section))
		return (struct window){};
	if (section->header.sh_flags & SHF_COMPRESSED)
		return decompressed(layout, section);
	return window_on_file(layout->file, section->header.sh_offset, section->header.sh_size);
}

const GElf_Phdr *layout_segment(const struct layout *layout, uint64_t address)
{
	array_each(segment, &layout->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

struct window layout_window_at(const struct layout *layout, uint64_t address)
{
	const GElf_Phdr *segment = layout_segment(layout, address);
	const uint64_t skipped = segment ? address - segment->p_vaddr : 0;

	return segment ? window_on_file(layout->file, segment->p_offset + skipped,
					segment->p_filesz - skipped)
		       : (struct window){};
}

bool layout_item(const struct layout *layout, struct window *window, uint64_t position,
		 Elf_Type type, void *item, size_t size)
{
	struct cursor cursor = window_at(window, position, size);

	cursor_copy(&cursor, item, size);
	if (layout->swapped) {
		Elf_Data data = { item, type, EV_CURRENT, .d_size = size };

		gelf_xlatetom(layout->file->elf, &data, &data, layout->header.e_ident[EI_DATA]);
	}
	return !cursor.failed;
}

uint64_t layout_word(const struct layout *layout, struct window *window, uint64_t position)
{
	Elf64_Addr wide;
	Elf32_Addr narrow;

	if (layout->wide)
		return layout_item(layout, window, position, ELF_T_ADDR, &wide, sizeof(wide)) ? wide
											      : 0;
	return layout_item(layout, window, position, ELF_T_ADDR, &narrow, sizeof(narrow)) ? narrow
											  : 0;
}

bool layout_symbol(const struct layout *layout, struct window *table, uint64_t index,
		   GElf_Sym *symbol)
{
	Elf32_Sym narrow;

	if (layout->wide)
		return layout_item(layout, table, index * sizeof(*symbol), ELF_T_SYM, symbol,
				   sizeof(*symbol));
	if (!layout_item(layout, table, index * sizeof(narrow), ELF_T_SYM, &narrow, sizeof(narrow)))
		return false;
	*symbol = (GElf_Sym){ narrow.st_name,  narrow.st_info,	narrow.st_other,
			      narrow.st_shndx, narrow.st_value, narrow.st_size };
	return true;
}
