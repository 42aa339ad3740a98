#include "sources/symbolize/elf/go.h"

#define GO_1_2 0xfffffffbU
#define GO_1_16 0xfffffffaU
#define GO_1_18 0xfffffff0U
#define GO_1_20 0xfffffff1U

enum {
	FUNCTION_LIMIT = 1 << 23,
	SEARCH_LIMIT = 1 << 30,
	HEADER_SIZE = 8,
	HEADER_WORDS = 8,
	/* In the runtime's moduledata, after the table's address and six slices. */
	MODULE_LEAST_PC = 20,
};

struct header {
	uint32_t magic;
	size_t word, field; /* the size of an address, and of a field in the list of functions */
	uint64_t count;
	uint64_t names, list, records; /* where these start */
};

static uint64_t read_field(struct cursor *cursor, size_t size)
{
	return size == sizeof(uint64_t) ? cursor_u64(cursor) : cursor_u32(cursor);
}

static bool is_relative(const struct header *header)
{
	return header->magic == GO_1_18 || header->magic == GO_1_20;
}

static bool read_header(struct window *table, uint64_t position, struct header *header)
{
	struct cursor cursor = window_at(table, position, HEADER_SIZE + HEADER_WORDS * 8);
	const uint32_t magic = cursor_u32(&cursor);
	const uint16_t padding = cursor_u16(&cursor);
	const uint8_t quantum = cursor_u8(&cursor), word = cursor_u8(&cursor);
	uint64_t words[HEADER_WORDS];

	if (padding || !quantum || quantum > 4 || (word != 4 && word != 8))
		return false;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] = read_field(&cursor, word);
	if (magic == GO_1_2)
		*header = (struct header){ magic, word, word, words[0], 0, HEADER_SIZE + word, 0 };
	else if (magic == GO_1_16)
		*header = (struct header){
			magic, word, word, words[0], words[2], words[6], words[6]
		};
	else if (magic == GO_1_18 || magic == GO_1_20)
		*header = (struct header){ magic, word, 4, words[0], words[3], words[7], words[7] };
	else
		return false;
	return header->count && header->count < FUNCTION_LIMIT && header->list < table->size;
}

size_t go_read_names(void *table, struct window *functions, uint64_t text)
{
	autowindow struct window records = window_again(functions);
	autowindow struct window names = window_again(functions);
	struct header header;
	size_t added = 0, length;

	if (!read_header(functions, 0, &header))
		return 0;
	for (uint64_t i = 0; i < header.count; i++) {
		struct cursor item =
			window_at(functions, header.list + 2 * i * header.field, 3 * header.field);
		const uint64_t start = read_field(&item, header.field);
		const uint64_t place = read_field(&item, header.field);
		const uint64_t end = read_field(&item, header.field);
		struct cursor record =
			window_at(&records, header.records + place, header.field + 4);

		if (read_field(&record, header.field) != start || item.failed || end < start)
			break;

		const char *name = window_text(&names, header.names + cursor_u32(&record), &length);

		if (!name)
			break;

		const struct new_symbol symbol = { start + (is_relative(&header) ? text : 0),
						   end - start, name, .length = length };

		if (length && symbol.start && !symtab_has_start(table, symbol.start))
			added += symtab_add(table, &symbol);
	}
	return added;
}

/* Position-independent files may keep an address only in the relocation that will write it. */
static uint64_t relocated(const struct layout *layout, uint64_t value, size_t from, size_t to)
{
	autowindow struct window table = layout_window(layout, layout_typed(layout, SHT_RELA));
	const size_t word = layout_word_size(layout);

	for (uint64_t at = 0; at < MIN(table.size, SEARCH_LIMIT); at += 3 * word)
		if (layout_word(layout, &table, at + from * word) == value)
			return layout_word(layout, &table, at + to * word);
	return 0;
}

static uint64_t read_address(const struct layout *layout, uint64_t address)
{
	autowindow struct window window = layout_window_at(layout, address);
	const uint64_t value = layout_word(layout, &window, 0);

	return value ? value : relocated(layout, address, 0, 2);
}

/* The header has it up to Go 1.25. Later only the runtime's own description of the module does. */
static uint64_t text_start(const struct layout *layout, uint64_t table)
{
	const size_t word = layout_word_size(layout);
	const struct section *module = layout_named(layout, ".go.module");

	if (module && read_address(layout, module->header.sh_addr) == table)
		return read_address(layout, module->header.sh_addr + (MODULE_LEAST_PC + 2) * word);
	return read_address(layout, table + HEADER_SIZE + 2 * word);
}

static size_t read_at(const struct layout *layout, uint64_t address, go_reader *read, void *context)
{
	autowindow struct window window = layout_window_at(layout, address);
	struct header header;

	if (!read_header(&window, 0, &header))
		return 0;

	const uint64_t text = is_relative(&header) ? text_start(layout, address) : 0;

	return text || !is_relative(&header) ? read(context, &window, text) : 0;
}

/* The system's linker merges the table into a section of its own choice. */
static size_t search(const struct layout *layout, go_reader *read, void *context)
{
	const struct section *section = layout_named(layout, ".data.rel.ro");
	autowindow struct window window = layout_window(layout, section);
	struct header header;
	size_t added = 0;

	for (uint64_t at = 0, tries = 0; at < MIN(window.size, SEARCH_LIMIT) && !added && tries < 8;
	     at += layout_word_size(layout))
		if (read_header(&window, at, &header)) {
			added = read_at(layout, section->header.sh_addr + at, read, context);
			tries++;
		}
	return added;
}

size_t go_find(const struct layout *layout, go_reader *read, void *context)
{
	const struct section *own = layout_named(layout, ".gopclntab");

	if (layout->swapped)
		return 0;
	if (own || (own = layout_named(layout, ".data.rel.ro.gopclntab")))
		return read_at(layout, own->header.sh_addr, read, context);
	if (layout_named(layout, ".go.buildinfo") || layout_named(layout, ".note.go.buildid"))
		return search(layout, read, context);
	return 0;
}
