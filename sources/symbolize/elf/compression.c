#include "sources/symbolize/elf/compression.h"

#include "core/base/text.h"

#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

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

bool dwarf_section_is_compressed(const struct elf_section *section)
{
	return section->header.sh_flags & SHF_COMPRESSED || text_after(section->name, ".zdebug_");
}

struct section_packing dwarf_section_packing(const struct elf_layout *layout,
					     const struct elf_section *section)
{
	uint64_t size = 0;

	if (section->header.sh_flags & SHF_COMPRESSED) {
		const GElf_Chdr header = compression_of(layout, section);

		return (struct section_packing){ layout->wide ? sizeof(Elf64_Chdr)
							      : sizeof(Elf32_Chdr),
						 header.ch_size,
						 header.ch_type == ELFCOMPRESS_ZSTD };
	}
	if (!dwarf_section_is_compressed(section))
		return (struct section_packing){ .size = section->header.sh_size };
	elf_file_read(layout->file, section->header.sh_offset + strlen("ZLIB"), &size,
		      sizeof(size));
	return (struct section_packing){ strlen("ZLIB") + sizeof(size), .size = be64toh(size) };
}

static bool decompress(const struct section_packing *packing, const void *from, size_t size,
		       void *to)
{
	uLongf made = packing->size;

	if (packing->zstd)
		return ZSTD_decompress(to, packing->size, from, size) == packing->size;
	return uncompress(to, &made, from, size) == Z_OK && made == packing->size;
}

/* libelf would keep its copy, and knows zstd only since 0.189. */
void *dwarf_copy_section(const struct elf_layout *layout, const struct elf_section *section,
			 size_t limit, size_t *size)
{
	const struct section_packing packing = dwarf_section_packing(layout, section);
	const GElf_Shdr *header = &section->header;

	*size = 0;
	if (!packing.size || packing.size > limit || header->sh_size > limit ||
	    header->sh_size < packing.header_size)
		return NULL;

	autofree uint8_t *stored = mem_resize(NULL, header->sh_size, 1);

	if (elf_file_read(layout->file, header->sh_offset, stored, header->sh_size) !=
	    header->sh_size)
		return NULL;

	autofree void *bytes =
		packing.header_size ? mem_resize(NULL, packing.size, 1) : TAKE(stored);

	if (packing.header_size && !decompress(&packing, stored + packing.header_size,
					       header->sh_size - packing.header_size, bytes))
		return NULL;
	*size = packing.size;
	return TAKE(bytes);
}
