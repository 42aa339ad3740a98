#include "sources/symbolize/runtime/exports.h"

enum {
	STEP_LIMIT = 1 << 19, /* past it nothing is found, so a crafted table takes milliseconds */
};

/* The words at the start of a GNU hash table. A Bloom filter, the buckets and the chains follow. */
enum {
	HASH_BUCKET_COUNT,
	HASH_FIRST_SYMBOL,
	HASH_BLOOM_SIZE,
	HASH_HEADER_WORDS = 4,
};

struct exports exports_open(const struct elf_layout *layout)
{
	const struct elf_section *symbols = layout_section_by_type(layout, SHT_DYNSYM);

	return (struct exports){
		layout,
		layout_window(layout, symbols),
		layout_window(layout, symbols ? layout_linked(layout, symbols) : NULL),
		.hashes = layout_window(layout, layout_section_by_type(layout, SHT_GNU_HASH)),
	};
}

void exports_deinit(struct exports *exports)
{
	window_deinit(&exports->symbols);
	window_deinit(&exports->names);
	window_deinit(&exports->hashes);
}

/* 0 past the table's end. */
static uint32_t hash_table_word(struct exports *exports, uint64_t index)
{
	uint32_t word = 0;

	layout_item(exports->layout, &exports->hashes, index * sizeof(word), ELF_T_WORD, &word,
		    sizeof(word));
	return word;
}

static bool is_named(struct exports *exports, uint64_t index, const char *name, GElf_Sym *symbol)
{
	const size_t size = strlen(name) + 1;

	if (!layout_symbol(exports->layout, &exports->symbols, index, symbol) ||
	    symbol->st_shndx == SHN_UNDEF)
		return false;

	const struct cursor text = window_at(&exports->names, symbol->st_name, size);

	return text.left == size && memcmp(text.at, name, size) == 0;
}

static bool find_by_hash(struct exports *exports, const char *name, GElf_Sym *symbol)
{
	const uint64_t bucket_count = hash_table_word(exports, HASH_BUCKET_COUNT);
	const uint64_t first = hash_table_word(exports, HASH_FIRST_SYMBOL);
	const uint64_t buckets = HASH_HEADER_WORDS + hash_table_word(exports, HASH_BLOOM_SIZE) *
							     layout_word_size(exports->layout) /
							     sizeof(uint32_t);
	const uint32_t hash = elf_gnu_hash(name);
	const uint64_t start =
		bucket_count ? hash_table_word(exports, buckets + hash % bucket_count) : 0;

	for (uint64_t i = start; start && i >= first && exports->steps++ < STEP_LIMIT; i++) {
		const uint32_t link = hash_table_word(exports, buckets + bucket_count + i - first);

		if ((link | 1) == (hash | 1) && is_named(exports, i, name, symbol))
			return true;
		if (!link || link & 1)
			break;
	}
	return false;
}

bool exports_find(struct exports *exports, const char *name, GElf_Sym *symbol)
{
	if (exports->hashes.size)
		return find_by_hash(exports, name, symbol);
	for (uint64_t i = 0;
	     i < exports->symbols.size / sizeof(Elf64_Sym) && exports->steps++ < STEP_LIMIT; i++)
		if (is_named(exports, i, name, symbol))
			return true;
	return false;
}

bool exports_read(struct exports *exports, const char *name, void *to, size_t size)
{
	GElf_Sym symbol;

	if (!exports_find(exports, name, &symbol) || symbol.st_size < size)
		return false;
	array_each(segment, &exports->layout->segments) {
		const uint64_t position = symbol.st_value - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || position >= segment->p_memsz)
			continue;
		/* What lies past the file's part of a segment starts as zeros. */
		const size_t stored =
			MIN(size, segment->p_filesz - MIN(position, segment->p_filesz));

		memset(to, 0, size);
		return elf_file_read(exports->layout->file, segment->p_offset + position, to,
				     stored) == stored;
	}
	return false;
}
