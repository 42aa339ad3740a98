#include "sources/images/code/dwarf_file.h"

#include "core/base/text.h"

#include <endian.h>

static bool is_wanted(const char *name, const char *const *wanted)
{
	const char *ending = text_after(name, ".debug_") ?: text_after(name, ".zdebug_");

	for (; ending && *wanted; wanted++)
		if (text_equal(ending, *wanted))
			return true;
	return false;
}

/* What it takes in memory, or a number past the limit. */
static uint64_t expanded_size(const struct layout *layout, const struct section *section)
{
	const GElf_Shdr *header = &section->header;
	uint64_t size = 0;
	GElf_Chdr compression;

	if (header->sh_size <= DWARF_SIZE_LIMIT && header->sh_flags & SHF_COMPRESSED) {
		if (gelf_getchdr(elf_getscn(layout->file->elf, section - layout->sections.items),
				 &compression))
			size = compression.ch_size;
	} else if (text_after(section->name, ".zdebug_")) {
		elf_file_read(layout->file, header->sh_offset + strlen("ZLIB"), &size,
			      sizeof(size));
		size = be64toh(size);
	}
	return MIN(MAX(size, header->sh_size), DWARF_SIZE_LIMIT + 1);
}

/* Only libelf's copy of the header changes. */
static bool hide(const struct layout *layout, struct section *section)
{
	section->header.sh_type = SHT_NOBITS;
	return gelf_update_shdr(elf_getscn(layout->file->elf, section - layout->sections.items),
				&section->header);
}

/* Closes the descriptor. What was read stays usable, and no more will be. */
static void let_go(struct elf_file *file)
{
	if (file->fd < 0)
		return;
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(take_fd(&file->fd));
}

bool dwarf_file_read(struct dwarf_file *from, const char *const *wanted)
{
	autolayout struct layout layout = layout_read(&from->file);
	bool usable = !layout.inferred;
	uint64_t total = 0;

	array_each(section, &layout.sections) {
		if (section->header.sh_type == SHT_NOBITS)
			continue;
		if (is_wanted(section->name, wanted))
			total += expanded_size(&layout, section);
		else if (strstr(section->name, "debug"))
			usable = usable && hide(&layout, section);
	}
	from->too_large = total > DWARF_SIZE_LIMIT;
	if (usable && total && !from->too_large)
		from->dwarf = dwarf_begin_elf(from->file.elf, DWARF_C_READ, NULL);
	if (from->dwarf)
		let_go(&from->file);
	else
		elf_file_close(&from->file);
	return from->dwarf;
}

void dwarf_file_close(struct dwarf_file *from)
{
	dwarf_end(TAKE(from->dwarf));
	elf_file_close(&from->file);
}

static struct window expanded(const struct layout *layout, const struct section *section)
{
	if (!text_after(section->name, ".zdebug_"))
		return layout_window(layout, section);

	Elf_Scn *handle = elf_getscn(layout->file->elf, section - layout->sections.items);
	const Elf_Data *data =
		elf_compress_gnu(handle, 0, 0) > 0 ? elf_rawdata(handle, NULL) : NULL;

	return data && data->d_buf ? window_on_memory(data->d_buf, data->d_size)
				   : (struct window){};
}

void *dwarf_copy_section(const struct layout *layout, const struct section *section, size_t limit,
			 size_t *size)
{
	const struct window window = expanded_size(layout, section) <= limit
					     ? expanded(layout, section)
					     : (struct window){};

	*size = window.size;
	if (!window.size)
		return NULL;
	if (!window.file)
		return mem_copy(window.bytes, window.size);

	void *bytes = mem_resize(NULL, window.size, 1);

	*size = elf_file_read(window.file, window.offset, bytes, window.size);
	return bytes;
}
