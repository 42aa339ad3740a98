#include "sources/symbolize/elf/layout.h"

#include "sources/symbolize/elf/extents.h"

#include <assert.h>

enum {
	SEGMENT_LIMIT = 256,
	COMPRESSED_LIMIT = 1 << 30,
	DYNAMIC_TAG_LIMIT = 4096,
	HASH_WORD_LIMIT = 1 << 24,
	DYNSTR_INDEX = 1, /* among inferred sections */
};

static void read_segments(struct elf_layout *layout)
{
	GElf_Phdr segment;

	for (int i = 0; i < MIN(layout->header.e_phnum, SEGMENT_LIMIT); i++)
		if (gelf_getphdr(layout->file->elf, i, &segment))
			array_push(&layout->segments, segment);
	array_each(each, &layout->segments)
		each->p_offset += layout->file->start;
}

static void read_sections(struct elf_layout *layout)
{
	GElf_Shdr header;

	for (size_t i = 0; gelf_getshdr(elf_getscn(layout->file->elf, i), &header); i++)
		array_push(&layout->sections, (struct elf_section){ .header = header });
	array_each(section, &layout->sections)
		section->header.sh_offset += layout->file->start;
	if (layout->header.e_shstrndx >= layout->sections.count)
		return;

	autowindow struct file_window names =
		layout_window(layout, &layout->sections.items[layout->header.e_shstrndx]);

	array_each(section, &layout->sections) {
		struct cursor name =
			window_at(&names, section->header.sh_name, sizeof(section->name) - 1);

		cursor_copy(&name, section->name, name.left);
	}
}

static bool read_notes(struct elf_layout *layout, uint64_t offset, uint64_t size)
{
	autowindow struct file_window window = window_on_file(layout->file, offset, size);
	const struct cursor notes = window_at(&window, 0, WINDOW_LIMIT);

	return build_id_from_notes(&layout->build_id, notes.at, notes.left, layout->swapped);
}

/* Sections first: a debug file keeps the segments of the file that it was split from. */
static void read_build_id(struct elf_layout *layout)
{
	const struct elf_section *note = layout_section_by_name(layout, ".note.gnu.build-id") ?: layout_section_by_name(layout, ".notes") ?: layout_section_by_name(layout, ".note");

	if (note && read_notes(layout, note->header.sh_offset, note->header.sh_size))
		return;
	array_each(segment, &layout->segments)
		if (segment->p_type == PT_NOTE &&
		    read_notes(layout, segment->p_offset, segment->p_filesz))
			return;
}

static const GElf_Phdr *typed_segment(const struct elf_layout *layout, uint32_t type)
{
	array_each(segment, &layout->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

static uint64_t dynamic_value(const struct elf_layout *layout, uint64_t tag)
{
	const GElf_Phdr *segment = typed_segment(layout, PT_DYNAMIC);
	const size_t word = layout_word_size(layout);

	if (!segment)
		return 0;
	autowindow struct file_window tags =
		window_on_file(layout->file, segment->p_offset, segment->p_filesz);

	for (uint64_t i = 0, found;
	     i < DYNAMIC_TAG_LIMIT && (found = layout_word(layout, &tags, 2 * i * word)); i++)
		if (found == tag)
			return layout_word(layout, &tags, (2 * i + 1) * word);
	return 0;
}

static uint32_t hash_word(const struct elf_layout *layout, struct file_window *table,
			  uint64_t index)
{
	uint32_t word;

	layout_item(layout, table, index * sizeof(word), ELF_T_WORD, &word, sizeof(word));
	return word;
}

/* Only the hash tables give it. In DT_GNU_HASH, the last symbol ends the last chain. */
static uint64_t dynamic_symbol_count(const struct elf_layout *layout)
{
	const uint64_t sysv = dynamic_value(layout, DT_HASH);
	autowindow struct file_window table =
		layout_window_at(layout, sysv ? sysv : dynamic_value(layout, DT_GNU_HASH));

	if (sysv)
		return hash_word(layout, &table, 1);

	const uint64_t buckets = hash_word(layout, &table, 0),
		       unhashed = hash_word(layout, &table, 1);
	const uint64_t first = 4 + hash_word(layout, &table, 2) * layout_word_size(layout) / 4;
	const uint64_t words = MIN(table.size / 4, HASH_WORD_LIMIT);
	uint64_t last = 0;

	for (uint64_t i = first; i < MIN(first + buckets, words); i++) {
		const uint32_t chain = hash_word(layout, &table, i);

		last = MAX(last, chain);
	}
	if (last < unhashed)
		return unhashed;
	for (uint64_t i = first + buckets + last - unhashed; i < words; i++, last++)
		if (hash_word(layout, &table, i) & 1)
			return last + 1;
	return 0;
}

static void infer_section(struct elf_layout *layout, const char *name, uint32_t type,
			  uint64_t address, uint64_t size)
{
	const GElf_Phdr *segment = address ? layout_segment(layout, address) : NULL;
	struct elf_section section = { .header = { .sh_type = type, .sh_link = DYNSTR_INDEX } };

	if (segment) {
		const uint64_t skipped = address - segment->p_vaddr;

		snprintf(section.name, sizeof(section.name), "%s", name);
		section.header.sh_addr = address;
		section.header.sh_offset = segment->p_offset + skipped;
		section.header.sh_size = MIN(size, segment->p_filesz - skipped);
	}
	array_push(&layout->sections, section);
}

static uint64_t eh_frame_address(const struct elf_layout *layout)
{
	const GElf_Phdr *segment = typed_segment(layout, PT_GNU_EH_FRAME);

	if (!segment)
		return 0;
	autowindow struct file_window header = layout_window_at(layout, segment->p_vaddr);

	return extents_locate(&header, segment->p_vaddr, layout->wide);
}

/* A file with no section headers still tells the dynamic linker where its tables are. */
static void infer_sections(struct elf_layout *layout)
{
	const size_t symbol_size = layout->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);

	layout->inferred = true;
	layout->sections.count = 0;
	infer_section(layout, "", SHT_NULL, 0, 0);
	assert(layout->sections.count == DYNSTR_INDEX);
	infer_section(layout, ".dynstr", SHT_STRTAB, dynamic_value(layout, DT_STRTAB), UINT64_MAX);
	infer_section(layout, ".dynsym", SHT_DYNSYM, dynamic_value(layout, DT_SYMTAB),
		      dynamic_symbol_count(layout) * symbol_size);
	infer_section(layout, ".gnu.version", SHT_GNU_versym, dynamic_value(layout, DT_VERSYM),
		      UINT64_MAX);
	infer_section(layout, ".gnu.version_d", SHT_GNU_verdef, dynamic_value(layout, DT_VERDEF),
		      UINT64_MAX);
	infer_section(layout, ".eh_frame", SHT_PROGBITS, eh_frame_address(layout), UINT64_MAX);
}

struct elf_layout layout_read(const struct elf_file *file)
{
	const int native = BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
	struct elf_layout layout = { .file = file };

	if (!file->elf || !gelf_getehdr(file->elf, &layout.header))
		return layout;
	layout.wide = layout.header.e_ident[EI_CLASS] == ELFCLASS64;
	layout.swapped = layout.header.e_ident[EI_DATA] != native;
	read_segments(&layout);
	read_sections(&layout);
	if (!layout_section_by_type(&layout, SHT_SYMTAB) &&
	    !layout_section_by_type(&layout, SHT_DYNSYM) &&
	    !layout_section_by_type(&layout, SHT_PROGBITS))
		infer_sections(&layout);
	read_build_id(&layout);
	return layout;
}

void layout_deinit(struct elf_layout *layout)
{
	array_free(&layout->segments);
	array_free(&layout->sections);
}

static bool has_contents(const struct elf_section *section)
{
	return section->header.sh_size && section->header.sh_type != SHT_NOBITS;
}

const struct elf_section *layout_section_by_name(const struct elf_layout *layout, const char *name)
{
	array_each(section, &layout->sections)
		if (has_contents(section) && strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

const struct elf_section *layout_section_by_type(const struct elf_layout *layout, uint32_t type)
{
	array_each(section, &layout->sections)
		if (has_contents(section) && section->header.sh_type == type)
			return section;
	return NULL;
}

const struct elf_section *layout_linked(const struct elf_layout *layout,
					const struct elf_section *section)
{
	const size_t index = section ? section->header.sh_link : SHN_UNDEF;

	return index != SHN_UNDEF && index < layout->sections.count ? &layout->sections.items[index]
								    : NULL;
}

Elf_Scn *layout_handle(const struct elf_layout *layout, const struct elf_section *section)
{
	const size_t index = section - layout->sections.items;

	assert(index < layout->sections.count);
	return elf_getscn(layout->file->elf, index);
}

static struct file_window decompressed(const struct elf_layout *layout,
				       const struct elf_section *section)
{
	Elf_Scn *handle = layout_handle(layout, section);
	GElf_Chdr header;

	if (section->header.sh_size > COMPRESSED_LIMIT)
		return (struct file_window){};
	elf_file_fetch(layout->file, section->header.sh_offset, section->header.sh_size);
	/* A section that was already decompressed has no compression header. */
	if (gelf_getchdr(handle, &header) &&
	    (header.ch_size > COMPRESSED_LIMIT || elf_compress(handle, 0, 0) < 0))
		return (struct file_window){};

	const Elf_Data *data = elf_rawdata(handle, NULL);

	return data && data->d_buf ? window_on_memory(data->d_buf, data->d_size)
				   : (struct file_window){};
}

struct file_window layout_window(const struct elf_layout *layout, const struct elf_section *section)
{
	if (!section || !has_contents(section))
		return (struct file_window){};
	if (section->header.sh_flags & SHF_COMPRESSED)
		return decompressed(layout, section);
	return window_on_file(layout->file, section->header.sh_offset, section->header.sh_size);
}

const GElf_Phdr *layout_segment(const struct elf_layout *layout, uint64_t address)
{
	array_each(segment, &layout->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

struct file_window layout_window_at(const struct elf_layout *layout, uint64_t address)
{
	const GElf_Phdr *segment = layout_segment(layout, address);
	const uint64_t skipped = segment ? address - segment->p_vaddr : 0;

	return segment ? window_on_file(layout->file, segment->p_offset + skipped,
					segment->p_filesz - skipped)
		       : (struct file_window){};
}

bool layout_item(const struct elf_layout *layout, struct file_window *window, uint64_t position,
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

uint64_t layout_word(const struct elf_layout *layout, struct file_window *window, uint64_t position)
{
	Elf64_Addr wide;
	Elf32_Addr narrow;

	/* An item that cannot be read is zeroed. */
	if (layout->wide) {
		layout_item(layout, window, position, ELF_T_ADDR, &wide, sizeof(wide));
		return wide;
	}
	layout_item(layout, window, position, ELF_T_ADDR, &narrow, sizeof(narrow));
	return narrow;
}

bool layout_symbol(const struct elf_layout *layout, struct file_window *table, uint64_t index,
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
