#include "sources/symbolize/dwarf/child/symbol_index.h"

#include "core/base/text.h"

#include <elf.h>

enum {
	NAMESAKE_LIMIT = 8 /* a static function in a header can have a copy in every unit */
};

const struct indexed_symbol *symbol_index_named(const struct symbol_index *index, const char *name,
						struct hash_probe *probe)
{
	if (!probe->index)
		*probe = hash_probe(&index->by_name, hash_text(0, name));
	for (uint32_t at; hash_next(probe, &at);)
		if (text_equal(index->symbols.items[at].name, name))
			return &index->symbols.items[at];
	return NULL;
}

size_t rust_stem_length(const char *name)
{
	const size_t length = strlen(name), hash = strlen("17h0123456789abcdefE");

	return length > hash && text_after(name, "_ZN") && text_after(name + length - hash, "17h")
		       ? length - hash
		       : 0;
}

const struct indexed_symbol *symbol_index_instance(const struct symbol_index *index,
						   const char *name)
{
	const size_t length = rust_stem_length(name);
	struct hash_probe probe = hash_probe(&index->by_stem, hash_bytes(0, name, length));

	for (uint32_t at; length && hash_next(&probe, &at);) {
		const struct indexed_symbol *symbol = &index->symbols.items[at];

		if (rust_stem_length(symbol->name) == length && !memcmp(symbol->name, name, length))
			return symbol;
	}
	return NULL;
}

const struct indexed_symbol *symbol_index_at(const struct symbol_index *index, uint64_t address)
{
	struct hash_probe probe = hash_probe(&index->by_address, hash_mix(0, address));

	for (uint32_t at; hash_next(&probe, &at);)
		if (index->symbols.items[at].address == address)
			return &index->symbols.items[at];
	return NULL;
}

void symbol_index_add(struct symbol_index *index, struct indexed_symbol symbol)
{
	const uint64_t hash = hash_text(0, symbol.name);
	struct hash_probe probe = hash_probe(&index->by_name, hash);
	const size_t stem = rust_stem_length(symbol.name);
	unsigned namesakes = 0;

	for (uint32_t at; hash_next(&probe, &at);)
		namesakes++;
	if (namesakes < NAMESAKE_LIMIT || !symbol.local)
		hash_insert(&index->by_name, hash, index->symbols.count);
	if (stem && !symbol_index_instance(index, symbol.name))
		hash_insert(&index->by_stem, hash_bytes(0, symbol.name, stem),
			    index->symbols.count);
	if (symbol.local && !symbol_index_at(index, symbol.address))
		hash_insert(&index->by_address, hash_mix(0, symbol.address), index->symbols.count);
	array_push(&index->symbols, symbol);
}

void symbol_index_read(struct symbol_index *index, struct dwarf_shared *shared)
{
	const struct dwarf_object *object = &shared->main;
	const size_t size = object->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);

	for (struct cursor table = object->sections[SECTION_SYMTAB]; table.left >= size;) {
		struct cursor entry = cursor_slice(&table, size);
		struct cursor names =
			object_at(object, SECTION_STRTAB, object_number(object, &entry, 4));
		uint64_t address = object->wide ? 0 : object_number(object, &entry, 4);

		cursor_bytes(&entry, object->wide ? 0 : 4); /* its size */

		const uint8_t info = cursor_u8(&entry);

		cursor_bytes(&entry, 3); /* its visibility and section */
		if (object->wide)
			address = object_number(object, &entry, 8);

		const char *name =
			ELF64_ST_TYPE(info) == STT_FUNC && address ? cursor_text(&names) : NULL;

		if (!name)
			continue;
		symbol_index_add(index, (struct indexed_symbol){
						address, name, ELF64_ST_BIND(info) == STB_LOCAL });
		if (index->symbols.count % 4096 == 0)
			note_reading(shared, 1 << 20);
	}
	array_trim(&index->symbols);
}

void symbol_index_deinit(struct symbol_index *index)
{
	array_free(&index->symbols);
	hash_index_deinit(&index->by_name);
	hash_index_deinit(&index->by_stem);
	hash_index_deinit(&index->by_address);
}
