#include "sources/images/code/dwarf_file.h"

#include "core/base/text.h"
#include "sources/images/code/dropped_lines.h"

#include <endian.h>

static bool is_wanted(const char *name, const char *const *wanted)
{
	const char *ending = text_after(name, ".debug_") ?: text_after(name, ".zdebug_");

	for (; ending && *wanted; wanted++)
		if (text_equal(ending, *wanted))
			return true;
	return false;
}

static Elf_Scn *handle_of(const struct layout *layout, const struct section *section)
{
	return elf_getscn(layout->file->elf, section - layout->sections.items);
}

/* What it takes in memory, or a number past the limit. */
static uint64_t expanded_size(const struct layout *layout, const struct section *section)
{
	const GElf_Shdr *header = &section->header;
	uint64_t size = 0;
	GElf_Chdr compression;

	if (header->sh_size <= DWARF_SIZE_LIMIT && header->sh_flags & SHF_COMPRESSED) {
		if (gelf_getchdr(handle_of(layout, section), &compression))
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
	return gelf_update_shdr(handle_of(layout, section), &section->header);
}

static uint64_t code_start(const struct layout *layout)
{
	uint64_t start = UINT64_MAX;

	array_each(section, &layout->sections)
		if (section->header.sh_flags & SHF_EXECINSTR)
			start = MIN(start, section->header.sh_addr);
	/* In lists of ranges they write 1, since 0 would end the list. */
	return start == UINT64_MAX ? 2 : MAX(start, 2);
}

/* In the bytes that libdw has taken, before it reads them. */
static void erase_dropped_lines(const struct dwarf_file *from, const struct layout *layout)
{
	const struct section *section =
		layout_named(layout, ".debug_line") ?: layout_named(layout, ".zdebug_line");
	const Elf_Data *data = section ? elf_getdata(handle_of(layout, section), NULL) : NULL;

	if (data && data->d_buf && !layout->swapped)
		dropped_lines_erase(data->d_buf, data->d_size, from->code_start);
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
	if (!from->dwarf) {
		dwarf_file_close(from);
		return false;
	}
	from->code_start = code_start(&layout);
	erase_dropped_lines(from, &layout);
	let_go(&from->file);
	return true;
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

	Elf_Scn *handle = handle_of(layout, section);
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
