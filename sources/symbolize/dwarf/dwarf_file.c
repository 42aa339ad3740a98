#include "sources/symbolize/dwarf/dwarf_file.h"

#include "core/base/text.h"

#include <endian.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static bool is_wanted(const char *name, const char *const *wanted)
{
	const char *suffix = text_after(name, ".debug_") ?: text_after(name, ".zdebug_");

	for (; suffix && *wanted; wanted++)
		if (text_equal(suffix, *wanted))
			return true;
	return false;
}

/* Zeros if it is not compressed. gelf_getchdr would read the whole section, and keep it. */
static GElf_Chdr compression_of(const struct elf_layout *layout, const struct elf_section *section)
{
	autowindow struct file_window window =
		window_on_file(layout->file, section->header.sh_offset, section->header.sh_size);
	GElf_Chdr wide;
	Elf32_Chdr narrow;

	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return (GElf_Chdr){};
	if (layout->wide) {
		layout_item(layout, &window, 0, ELF_T_CHDR, &wide, sizeof(wide));
		return wide;
	}
	layout_item(layout, &window, 0, ELF_T_CHDR, &narrow, sizeof(narrow));
	return (GElf_Chdr){ .ch_type = narrow.ch_type, .ch_size = narrow.ch_size };
}

/* libelf decompresses zstd only since 0.189, and only if it was built to. */
static bool is_zstd(const struct elf_layout *layout, const struct elf_section *section)
{
	return compression_of(layout, section).ch_type == ELFCOMPRESS_ZSTD;
}

/* To be freed; NULL, with a size of 0, if it is damaged. The file may change, hence the limit. */
static void *decompress_zstd(const struct elf_layout *layout, const struct elf_section *section,
			     size_t limit, size_t *size)
{
	const size_t header_size = layout->wide ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	autofree void *compressed = mem_resize(NULL, section->header.sh_size, 1);
	const size_t compressed_size =
		elf_file_read(layout->file, section->header.sh_offset + header_size, compressed,
			      section->header.sh_size - header_size);
	const size_t wanted = MIN(compression_of(layout, section).ch_size, limit);
	autofree void *bytes = mem_resize(NULL, wanted, 1);

	*size = ZSTD_decompress(bytes, wanted, compressed, compressed_size) == wanted ? wanted : 0;
	return *size ? TAKE(bytes) : NULL;
}

/* The decompressed size, capped just above DWARF_SIZE_LIMIT. */
static uint64_t decompressed_size(const struct elf_layout *layout,
				  const struct elf_section *section)
{
	const GElf_Shdr *header = &section->header;
	uint64_t size = 0;

	if (header->sh_flags & SHF_COMPRESSED) {
		size = compression_of(layout, section).ch_size;
	} else if (text_after(section->name, ".zdebug_")) {
		elf_file_read(layout->file, header->sh_offset + strlen("ZLIB"), &size,
			      sizeof(size));
		size = be64toh(size);
	}
	return MIN(MAX(size, header->sh_size), DWARF_SIZE_LIMIT + 1);
}

/* Only libelf's copy of the header changes. */
static bool hide(const struct elf_layout *layout, struct elf_section *section)
{
	section->header.sh_type = SHT_NOBITS;
	return gelf_update_shdr(layout_handle(layout, section), &section->header);
}

/* Tells libelf that the section is empty, so that it reads nothing, then lends it the bytes. */
static bool lend_decompressed(struct dwarf_file *from, const struct elf_layout *layout,
			      const struct elf_section *section)
{
	Elf_Scn *handle = layout_handle(layout, section);
	GElf_Shdr header = section->header;

	header.sh_flags &= ~SHF_COMPRESSED;
	header.sh_size = 0;

	Elf_Data *data = gelf_update_shdr(handle, &header) ? elf_getdata(handle, NULL) : NULL;
	Elf_Data *raw = data ? elf_rawdata(handle, NULL) : NULL;

	if (!raw)
		return false;
	/* Older versions of libdw read the one, and newer ones the other. */
	raw->d_buf = data->d_buf =
		decompress_zstd(layout, section, DWARF_SIZE_LIMIT, &data->d_size);
	raw->d_size = data->d_size;
	array_push(&from->decompressed, data->d_buf);
	return true;
}

static uint64_t code_start(const struct elf_layout *layout)
{
	uint64_t start = UINT64_MAX;

	array_each(section, &layout->sections)
		if (section->header.sh_flags & SHF_EXECINSTR)
			start = MIN(start, section->header.sh_addr);
	/* In range lists linkers give discarded code address 1, since 0 would end the list. */
	return start == UINT64_MAX ? 2 : MAX(start, 2);
}

/* Edits the section in libelf's memory, before libdw parses it. */
static void erase_dropped_lines(const struct dwarf_file *from, const struct elf_layout *layout)
{
	const struct elf_section *section =
		layout_section_by_name(layout, ".debug_line")
			?: layout_section_by_name(layout, ".zdebug_line");
	const Elf_Data *data = section ? elf_getdata(layout_handle(layout, section), NULL) : NULL;

	if (data && data->d_buf && !layout->swapped)
		dropped_lines_erase(data->d_buf, data->d_size, from->code_start);
}

bool dwarf_file_read(struct dwarf_file *from, const char *const *wanted)
{
	autolayout struct elf_layout layout = layout_read(&from->file);
	bool usable = !layout.inferred;
	uint64_t total = 0;

	array_each(section, &layout.sections) {
		if (section->header.sh_type == SHT_NOBITS)
			continue;
		if (is_wanted(section->name, wanted))
			total += decompressed_size(&layout, section);
		else if (strstr(section->name, "debug"))
			usable = usable && hide(&layout, section);
	}
	from->too_large = total > DWARF_SIZE_LIMIT;
	usable = usable && total && !from->too_large;
	array_each(section, &layout.sections)
		if (usable && section->header.sh_type != SHT_NOBITS &&
		    is_wanted(section->name, wanted) && is_zstd(&layout, section))
			usable = lend_decompressed(from, &layout, section);
	if (usable)
		from->dwarf = dwarf_begin_elf(from->file.elf, DWARF_C_READ, NULL);
	if (!from->dwarf) {
		dwarf_file_close(from);
		return false;
	}
	from->code_start = code_start(&layout);
	erase_dropped_lines(from, &layout);
	/* What libelf has read stays usable, and it reads no more. */
	if (from->file.fd >= 0) {
		elf_cntl(from->file.elf, ELF_C_FDDONE);
		close(take_fd(&from->file.fd));
	}
	return true;
}

void dwarf_file_close(struct dwarf_file *from)
{
	dwarf_end(TAKE(from->dwarf));
	elf_file_close(&from->file);
	array_each(bytes, &from->decompressed)
		free(*bytes);
	array_free(&from->decompressed);
}

static struct file_window decompressed_window(const struct elf_layout *layout,
					      const struct elf_section *section)
{
	if (!text_after(section->name, ".zdebug_"))
		return layout_window(layout, section);

	Elf_Scn *handle = layout_handle(layout, section);
	const Elf_Data *data =
		elf_compress_gnu(handle, 0, 0) > 0 ? elf_rawdata(handle, NULL) : NULL;

	return data && data->d_buf ? window_on_memory(data->d_buf, data->d_size)
				   : (struct file_window){};
}

void *dwarf_copy_section(const struct elf_layout *layout, const struct elf_section *section,
			 size_t limit, size_t *size)
{
	const bool fits = decompressed_size(layout, section) <= limit;

	if (fits && is_zstd(layout, section))
		return decompress_zstd(layout, section, limit, size);

	const struct file_window window =
		fits ? decompressed_window(layout, section) : (struct file_window){};

	*size = window.size;
	if (!window.size)
		return NULL;
	if (!window.file)
		return mem_copy(window.bytes, window.size);

	void *bytes = mem_resize(NULL, window.size, 1);

	*size = elf_file_read(window.file, window.offset, bytes, window.size);
	return bytes;
}
