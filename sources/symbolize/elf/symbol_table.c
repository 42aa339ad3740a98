/*
 * Neither the symbols nor their strings are ever in memory whole: the wanted symbols are sorted by
 * where their names lie, and then the strings are read once, front to back. Those of a large table
 * are read only as its functions are sampled.
 */
#include "sources/symbolize/elf/symbol_table.h"

#include "core/base/sort.h"
#include "core/base/text.h"
#include "sources/symbolize/flow/code_ops.h"

#define SIZE_LIMIT ((UINT64_C(1) << 40) - 1)

enum {
	SYMBOL_LIMIT = 1 << 24,
	LARGE_STRINGS = 1 << 20,
	VERSION_LIMIT = 1024,
	VERSION_LENGTH_LIMIT = 128,
	VERSION_HIDDEN = 0x8000,
	/* For exports with no size. */
	MEASURED_LIMIT = 4096,
	MEASURED_BYTES_LIMIT = 4096,
};

struct elf_symbol {
	uint64_t name, start;
	uint64_t size : 40;
	uint64_t old_version : 15; /* its index; 0 for the default one */
	uint64_t type : 4, binding : 2, is_code : 1, open_ended : 1, name_only : 1;
};

struct symtab_reader {
	const struct elf_tables *tables;
	const struct elf_layout *layout;
	struct file_window strings;
	struct idmap versions; /* from index to name */
	ARRAY(struct elf_symbol) candidates;
	bool leaves_names;
	unsigned left_to_measure;
	size_t functions; /* that were added, and have a size */
};

static void read_versions(struct symtab_reader *reader)
{
	const struct elf_layout *layout = reader->layout;
	autowindow struct file_window table =
		layout_window(layout, layout_section_by_type(layout, SHT_GNU_verdef));
	uint64_t position = 0;
	GElf_Verdef version;
	uint32_t offset;
	size_t length;

	for (int i = 0; i < VERSION_LIMIT && !layout->swapped; i++, position += version.vd_next) {
		if (!layout_item(layout, &table, position, ELF_T_BYTE, &version, sizeof(version)) ||
		    !layout_item(layout, &table, position + version.vd_aux, ELF_T_WORD, &offset,
				 sizeof(offset)))
			return;

		const char *name = window_text(&reader->strings, offset, &length);

		if (name && !idmap_find(&reader->versions, version.vd_ndx))
			idmap_put(&reader->versions, version.vd_ndx)->pointer =
				mem_strndup(name, VERSION_LENGTH_LIMIT);
		if (!version.vd_next)
			return;
	}
}

/* How far code can run from the symbol's address; 0 if there is no code there. */
static uint64_t code_size_at(const struct elf_layout *layout, const GElf_Sym *symbol)
{
	if (layout->inferred) {
		const GElf_Phdr *segment = layout_segment(layout, symbol->st_value);

		return segment && segment->p_flags & PF_X
			       ? segment->p_vaddr + segment->p_filesz - symbol->st_value
			       : 0;
	}
	if (symbol->st_shndx >= layout->sections.count)
		return 0;

	const GElf_Shdr *section = &layout->sections.items[symbol->st_shndx].header;
	const uint64_t skipped = symbol->st_value - section->sh_addr;

	return section->sh_flags & SHF_EXECINSTR && skipped < section->sh_size
		       ? section->sh_size - skipped
		       : 0;
}

/* An export with no size cannot run up to the next one, since hidden functions lie between. */
static uint64_t measure(struct symtab_reader *reader, const GElf_Sym *symbol)
{
	const struct elf_layout *layout = reader->layout;
	const uint64_t limit = code_size_at(layout, symbol);

	if (!limit || !reader->left_to_measure)
		return limit;
	reader->left_to_measure--;

	autowindow struct file_window code = layout_window_at(layout, symbol->st_value);

	return code_function_size(window_at(&code, 0, MIN(limit, MEASURED_BYTES_LIMIT)),
				  abi_of_elf(&layout->header))
		       ?: limit;
}

/* In an object file or a module every section starts at 0, so addresses are taken as .text's. */
static bool has_address(const struct elf_layout *layout, const GElf_Sym *symbol)
{
	return layout->header.e_type != ET_REL ||
	       (symbol->st_shndx < layout->sections.count &&
		text_equal(layout->sections.items[symbol->st_shndx].name, ".text"));
}

static struct symtab *table_for(const struct symtab_reader *reader, bool is_code)
{
	return is_code ? reader->tables->functions : reader->tables->variables;
}

static struct new_symbol extent_of(const struct elf_symbol *candidate)
{
	return (struct new_symbol){ candidate->start, candidate->size,
				    .binding = candidate->binding,
				    .open_ended = candidate->open_ended,
				    .name_only = candidate->name_only };
}

static void consider(struct symtab_reader *reader, const GElf_Sym *symbol, uint16_t version)
{
	const struct elf_layout *layout = reader->layout;
	const int type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);
	const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	/* Assembly often says neither what a symbol is nor how long. */
	const bool is_code = is_function || (type == STT_NOTYPE && code_size_at(layout, symbol));
	const bool open_ended = is_code && !symbol->st_size;
	const bool is_thumb =
		is_function && layout->header.e_machine == EM_ARM && symbol->st_value & 1;
	const uint64_t start = symbol->st_value - is_thumb;
	const uint64_t size = open_ended ? measure(reader, symbol) : symbol->st_size;
	struct symtab *table = table_for(reader, is_code);

	if (!table || !symbol->st_name || symbol->st_shndx == SHN_UNDEF || type == STT_SECTION ||
	    type == STT_FILE || (symbol->st_shndx == SHN_ABS && !symbol->st_size) ||
	    symtab_has_start(table, start))
		return;

	const struct elf_symbol candidate = {
		.name = symbol->st_name,
		.start = start,
		.size = MIN(size, SIZE_LIMIT),
		.old_version = version & VERSION_HIDDEN ? version & ~VERSION_HIDDEN : 0,
		.type = type,
		.binding = binding == STB_LOCAL	 ? BINDING_LOCAL
			   : binding == STB_WEAK ? BINDING_WEAK
						 : BINDING_GLOBAL,
		.is_code = is_code,
		.open_ended = open_ended,
		.name_only = type == STT_TLS || !has_address(layout, symbol),
	};

	/* What becomes of the other kinds depends on their names. */
	if (reader->leaves_names && type == STT_FUNC && !candidate.old_version) {
		struct new_symbol unread = extent_of(&candidate);

		unread.name_offset = symbol->st_name;
		reader->functions += symtab_add(table, &unread) && !open_ended;
	} else {
		array_push(&reader->candidates, candidate);
	}
}

static void list_symbols(struct symtab_reader *reader, const struct elf_section *section)
{
	const struct elf_layout *layout = reader->layout;
	const bool dynamic = section->header.sh_type == SHT_DYNSYM;
	autowindow struct file_window symbols = layout_window(layout, section);
	autowindow struct file_window versions = layout_window(
		layout, dynamic ? layout_section_by_type(layout, SHT_GNU_versym) : NULL);
	GElf_Sym symbol;

	reader->left_to_measure = dynamic ? MEASURED_LIMIT : 0;
	for (uint64_t i = 1; i < SYMBOL_LIMIT && layout_symbol(layout, &symbols, i, &symbol); i++) {
		uint16_t version = 0;

		if (versions.size)
			layout_item(layout, &versions, 2 * i, ELF_T_HALF, &version,
				    sizeof(version));
		consider(reader, &symbol, version);
	}
}

/* Assemblers' own labels, Arm's marks between code and data, and linkers' marks of sections. */
static bool is_marker(const struct elf_symbol *candidate, const char *name)
{
	return candidate->open_ended && candidate->type == STT_NOTYPE &&
	       (*name == '$' || text_after(name, ".L") || text_after(name, ".annobin") ||
		text_after(name, "__start_") || text_after(name, "__stop_"));
}

/* A .symtab spells versions out: name@@DEFAULT, name@OLD. Go's names hold paths with @. */
static void set_name(struct new_symbol *symbol, const char *name, size_t length)
{
	const char *mark = memchr(name + 1, '@', length - 1);

	symbol->name = name;
	symbol->length = mark && mark[1] == '@' ? (size_t)(mark - name) : length;
	symbol->old_version = mark && mark[1] && mark[1] != '@' && !strchr(name, '/') &&
			      strcmp(mark, "@plt") != 0;
}

static bool add(const struct symtab_reader *reader, const struct elf_symbol *candidate,
		const char *name, size_t length)
{
	const char *version = candidate->old_version
				      ? idmap_pointer(&reader->versions, candidate->old_version)
				      : NULL;
	autofree char *versioned =
		version && !strchr(name + 1, '@') ? mem_printf("%s@%s", name, version) : NULL;
	struct new_symbol symbol = extent_of(candidate);

	set_name(&symbol, versioned ?: name, versioned ? strlen(versioned) : length);
	if (candidate->type == STT_GNU_IFUNC)
		symtab_add(reader->tables->ifuncs, &symbol);
	return symtab_add(table_for(reader, candidate->is_code), &symbol);
}

static void add_all(struct symtab_reader *reader)
{
	size_t length;

	array_each(candidate, &reader->candidates) {
		const char *name = window_text(&reader->strings, candidate->name, &length);

		if (!name || !length || is_marker(candidate, name))
			continue;
		if (!add(reader, candidate, name, length))
			break;
		reader->functions += candidate->is_code && !candidate->open_ended;
	}
}

size_t symbol_table_read(const struct elf_tables *tables, const struct elf_layout *layout,
			 uint32_t type)
{
	const struct elf_section *section = layout_section_by_type(layout, type);
	struct symtab_reader reader = {
		tables, layout, .strings = layout_window(layout, layout_linked(layout, section)),
		.leaves_names = section == tables->unread
	};

	if (!section)
		return 0;
	if (type == SHT_DYNSYM)
		read_versions(&reader);
	list_symbols(&reader, section);
	array_sort_by_key(&reader.candidates);
	add_all(&reader);
	array_free(&reader.candidates);
	array_each(version, &reader.versions.entries)
		free(version->pointer);
	idmap_deinit(&reader.versions);
	window_deinit(&reader.strings);
	symtab_checkpoint(tables->functions);
	if (tables->variables)
		symtab_checkpoint(tables->variables);
	return reader.functions;
}

const struct elf_section *symbol_table_main(const struct elf_layout *layout)
{
	return layout_section_by_type(layout, SHT_SYMTAB)
		       ?: layout_section_by_type(layout, SHT_DYNSYM);
}

bool symbol_table_is_large(const struct elf_layout *layout)
{
	const struct elf_section *strings = layout_linked(layout, symbol_table_main(layout));

	return strings && strings->header.sh_size >= LARGE_STRINGS &&
	       !(strings->header.sh_flags & SHF_COMPRESSED);
}

void symbol_table_read_names(const struct elf_layout *layout, struct idmap *names)
{
	autowindow struct file_window strings =
		layout_window(layout, layout_linked(layout, symbol_table_main(layout)));
	autofree uint64_t *order = mem_alloc(names->entries.count, sizeof(*order));

	for (size_t i = 0; i < names->entries.count; i++)
		order[i] = names->entries.items[i].key << 32 | i;
	sort_by_key(order, names->entries.count, sizeof(*order));
	for (size_t i = 0, length; i < names->entries.count; i++) {
		struct idmap_entry *entry = &names->entries.items[(uint32_t)order[i]];
		const char *text = window_text(&strings, entry->key, &length);
		struct new_symbol symbol;

		if (!text || !length)
			continue;
		set_name(&symbol, text, length);

		struct unread_name *name = entry->pointer =
			mem_alloc(1, sizeof(*name) + symbol.length + 1);

		name->old_version = symbol.old_version;
		memcpy(name->text, text, symbol.length);
	}
}
