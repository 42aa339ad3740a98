/* A file with no section headers still tells the dynamic linker where its tables are. */
#include "sources/symbolize/elf/extents.h"
#include "sources/symbolize/elf/layout.h"

enum {
	TAG_LIMIT = 4096,
	HASH_WORD_LIMIT = 1 << 24,
	STRINGS_INDEX = 1,
};

static const GElf_Phdr *typed_segment(const struct layout *layout, uint32_t type)
{
	array_each(segment, &layout->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

static uint64_t dynamic_value(const struct layout *layout, uint64_t tag)
{
	const GElf_Phdr *segment = typed_segment(layout, PT_DYNAMIC);
	const size_t word = layout_word_size(layout);

	if (!segment)
		return 0;
	autowindow struct window tags =
		window_on_file(layout->file, segment->p_offset, segment->p_filesz);

	for (uint64_t i = 0, found;
	     i < TAG_LIMIT && (found = layout_word(layout, &tags, 2 * i * word)); i++)
		if (found == tag)
			return layout_word(layout, &tags, (2 * i + 1) * word);
	return 0;
}

static uint32_t hash_word(const struct layout *layout, struct window *table, uint64_t index)
{
	uint32_t word;

	layout_item(layout, table, index * sizeof(word), ELF_T_WORD, &word, sizeof(word));
	return word;
}

/* Only the hash tables know. In GNU's, the last symbol ends the chain that starts last. */
static uint64_t symbol_count(const struct layout *layout)
{
	const uint64_t classic = dynamic_value(layout, DT_HASH);
	autowindow struct window table =
		layout_window_at(layout, classic ? classic : dynamic_value(layout, DT_GNU_HASH));

	if (classic)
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

static void infer(struct layout *layout, const char *name, uint32_t type, uint64_t address,
		  uint64_t size)
{
	const GElf_Phdr *segment = address ? layout_segment(layout, address) : NULL;
	struct section section = { .header = { .sh_type = type, .sh_link = STRINGS_INDEX } };

	if (segment) {
		const uint64_t skipped = address - segment->p_vaddr;

		snprintf(section.name, sizeof(section.name), "%s", name);
		section.header.sh_addr = address;
		section.header.sh_offset = segment->p_offset + skipped;
		section.header.sh_size = MIN(size, segment->p_filesz - skipped);
	}
	array_push(&layout->sections, section);
}

static uint64_t frames_address(const struct layout *layout)
{
	const GElf_Phdr *segment = typed_segment(layout, PT_GNU_EH_FRAME);

	if (!segment)
		return 0;
	autowindow struct window header = layout_window_at(layout, segment->p_vaddr);

	return extents_locate(&header, segment->p_vaddr, layout->wide);
}

void layout_infer_sections(struct layout *layout)
{
	const size_t symbol_size = layout->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);

	layout->inferred = true;
	layout->sections.count = 0;
	infer(layout, "", SHT_NULL, 0, 0);
	infer(layout, ".dynstr", SHT_STRTAB, dynamic_value(layout, DT_STRTAB), UINT64_MAX);
	infer(layout, ".dynsym", SHT_DYNSYM, dynamic_value(layout, DT_SYMTAB),
	      symbol_count(layout) * symbol_size);
	infer(layout, ".gnu.version", SHT_GNU_versym, dynamic_value(layout, DT_VERSYM), UINT64_MAX);
	infer(layout, ".gnu.version_d", SHT_GNU_verdef, dynamic_value(layout, DT_VERDEF),
	      UINT64_MAX);
	infer(layout, ".eh_frame", SHT_PROGBITS, frames_address(layout), UINT64_MAX);
}
