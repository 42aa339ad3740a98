#include "sources/symbolize/elf/go.h"

enum {
	FUNCTION_LIMIT = 1 << 23,
	SEARCH_LIMIT = 1 << 30,
	HEADER_SIZE = 8,
	HEADER_WORDS = 8,
	/* The word of minpc in the runtime's moduledata: after a pointer and six slices. */
	MODULE_MIN_PC = 20,
};

static uint64_t read_field(struct cursor *cursor, size_t size)
{
	return size == sizeof(uint64_t) ? cursor_u64(cursor) : cursor_u32(cursor);
}

bool go_read_header(struct file_window *table, uint64_t position, struct pclntab_header *header)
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
	*header = (struct pclntab_header){ magic, quantum, .field = word, .count = words[0] };
	if (magic == GO_1_2) {
		header->list = HEADER_SIZE + word;
	} else if (magic == GO_1_16) {
		header->names = words[2];
		header->list = header->records = words[6];
	} else if (go_is_relative(header)) {
		header->field = 4;
		header->names = words[3];
		header->pctab = words[6];
		header->list = header->records = words[7];
	} else {
		return false;
	}
	return header->count && header->count < FUNCTION_LIMIT && header->list < table->size;
}

size_t go_read_names(void *table, struct file_window *functions, uint64_t text)
{
	autowindow struct file_window records = window_again(functions);
	autowindow struct file_window names = window_again(functions);
	struct pclntab_header header;
	size_t added = 0, length;

	if (!go_read_header(functions, 0, &header))
		return 0;
	for (uint64_t i = 0; i < header.count; i++) {
		struct cursor item =
			window_at(functions, header.list + 2 * i * header.field, 3 * header.field);
		const uint64_t start = read_field(&item, header.field);
		const uint64_t offset = read_field(&item, header.field);
		const uint64_t end = read_field(&item, header.field);
		struct cursor record =
			window_at(&records, header.records + offset, header.field + 4);

		if (read_field(&record, header.field) != start || item.failed || end < start)
			break;

		const char *name = window_text(&names, header.names + cursor_u32(&record), &length);

		if (!name)
			break;

		const struct new_symbol symbol = { start + (go_is_relative(&header) ? text : 0),
						   end - start, name, .length = length };

		if (length && symbol.start && !symtab_has_start(table, symbol.start))
			added += symtab_add(table, &symbol);
	}
	return added;
}

/* A position-independent file may have an address only in a relocation's addend. */
static uint64_t relocation_addend(const struct elf_layout *layout, uint64_t address)
{
	autowindow struct file_window table =
		layout_window(layout, layout_section_by_type(layout, SHT_RELA));
	const size_t word = layout_word_size(layout);

	for (uint64_t at = 0; at < MIN(table.size, SEARCH_LIMIT); at += 3 * word)
		if (layout_word(layout, &table, at) == address)
			return layout_word(layout, &table, at + 2 * word);
	return 0;
}

static uint64_t read_address(const struct elf_layout *layout, uint64_t address)
{
	autowindow struct file_window window = layout_window_at(layout, address);
	const uint64_t value = layout_word(layout, &window, 0);

	return value ?: relocation_addend(layout, address);
}

/* The pclntab header has it up to Go 1.25. Later only the runtime's moduledata does. */
static uint64_t text_start(const struct elf_layout *layout, uint64_t table)
{
	const size_t word = layout_word_size(layout);
	const struct elf_section *module = layout_section_by_name(layout, ".go.module");

	if (module && read_address(layout, module->header.sh_addr) == table)
		return read_address(layout, module->header.sh_addr + (MODULE_MIN_PC + 2) * word);
	return read_address(layout, table + HEADER_SIZE + 2 * word);
}

static size_t read_at(const struct elf_layout *layout, uint64_t address, go_reader *read,
		      void *context)
{
	autowindow struct file_window window = layout_window_at(layout, address);
	struct pclntab_header header;

	if (!go_read_header(&window, 0, &header))
		return 0;

	const uint64_t text = go_is_relative(&header) ? text_start(layout, address) : 0;

	return text || !go_is_relative(&header) ? read(context, &window, text) : 0;
}

/* An external linker merges the pclntab into .data.rel.ro. */
static size_t search(const struct elf_layout *layout, go_reader *read, void *context)
{
	const struct elf_section *section = layout_section_by_name(layout, ".data.rel.ro");
	autowindow struct file_window window = layout_window(layout, section);
	struct pclntab_header header;
	size_t added = 0;

	for (uint64_t at = 0, tries = 0; at < MIN(window.size, SEARCH_LIMIT) && !added && tries < 8;
	     at += layout_word_size(layout))
		if (go_read_header(&window, at, &header)) {
			added = read_at(layout, section->header.sh_addr + at, read, context);
			tries++;
		}
	return added;
}

size_t go_find(const struct elf_layout *layout, go_reader *read, void *context)
{
	const struct elf_section *own = layout_section_by_name(layout, ".gopclntab");

	if (layout->swapped)
		return 0;
	if (own || (own = layout_section_by_name(layout, ".data.rel.ro.gopclntab")))
		return read_at(layout, own->header.sh_addr, read, context);
	if (layout_section_by_name(layout, ".go.buildinfo") ||
	    layout_section_by_name(layout, ".note.go.buildid"))
		return search(layout, read, context);
	return 0;
}
