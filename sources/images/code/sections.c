#include "sources/images/code/sections.h"

#include "core/base/text.h"

#include <endian.h>

const char *section_describe(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (!gelf_getshdr(section, header))
		*header = (GElf_Shdr){ .sh_type = SHT_NOBITS };
	if (elf_getshdrstrndx(elf, &names) != 0)
		return "";
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

Elf_Scn *section_find(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (text_equal(section_describe(elf, section, header), name) &&
		    header->sh_type != SHT_NOBITS)
			return section;
	return NULL;
}

struct cursor section_bytes(Elf_Scn *section)
{
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : (struct cursor){};
}

static bool is_wanted(const char *name, const char *const *wanted)
{
	const char *ending = text_after(name, ".debug_") ?: text_after(name, ".zdebug_");

	for (; ending && *wanted; wanted++)
		if (text_equal(ending, *wanted))
			return true;
	return false;
}

static uint64_t expanded_size(Elf_Scn *section, const char *name, const GElf_Shdr *header)
{
	GElf_Chdr compression;

	if (header->sh_size > DWARF_SIZE_LIMIT)
		return header->sh_size;
	if (header->sh_flags & SHF_COMPRESSED)
		return gelf_getchdr(section, &compression) ? compression.ch_size : 0;
	if (!text_after(name, ".zdebug_"))
		return header->sh_size;

	struct cursor bytes = section_bytes(section);

	cursor_bytes(&bytes, strlen("ZLIB"));
	return be64toh(cursor_u64(&bytes));
}

Dwarf *sections_open_dwarf(struct elf_file *file, const char *const *wanted, bool *too_large)
{
	uint64_t total = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = section_describe(file->elf, section, &header);

		if (header.sh_type == SHT_NOBITS)
			continue;
		if (is_wanted(name, wanted)) {
			total += MIN(expanded_size(section, name, &header), DWARF_SIZE_LIMIT + 1);
		} else if (strstr(name, "debug")) {
			header.sh_type = SHT_NOBITS;
			if (!gelf_update_shdr(section, &header))
				return NULL;
		}
		if (total > DWARF_SIZE_LIMIT) {
			*too_large = true;
			return NULL;
		}
	}
	return total ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

void sections_done(struct elf_file *file)
{
	if (file->fd < 0)
		return;
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(take_fd(&file->fd));
}
