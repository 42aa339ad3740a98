/*
 * Linkers differ in the size and the order of their stubs, so neither is assumed. Each stub is
 * decoded for the GOT slot that it jumps through, and the slot's relocation gives the symbol.
 */
#include "sources/symbolize/elf/read.h"

#include "core/base/idmap.h"
#include "core/base/sort.h"
#include "core/base/text.h"

enum {
	STUB_LIMIT = 1 << 20,
	RELOCATION_LIMIT = 1 << 25,
	DECODED_BYTES = 20,
	USUAL_SIZE = 16,
};

struct plt_stub {
	uint64_t start, slot;
	const struct elf_section *section;
	bool relocated;
	uint32_t symbol;   /* in .dynsym; or 0 */
	uint64_t resolver; /* if it calls an ifunc of this same file */
};

struct plt_reader {
	const struct elf_layout *layout;
	uint64_t got; /* what position-independent i386 code keeps in %ebx */
	ARRAY(struct plt_stub) stubs;
	struct idmap by_slot;
	/* The number of early-bound stubs whose relocation has not been found yet. */
	size_t missing;
};

static bool skip(struct cursor *code, const char *bytes)
{
	const size_t size = strlen(bytes);

	return code->left >= size && memcmp(code->at, bytes, size) == 0 && cursor_bytes(code, size);
}

static uint64_t decode_x86(const struct plt_reader *reader, struct cursor code, uint64_t address)
{
	const bool wide = reader->layout->header.e_machine == EM_X86_64;
	const uint64_t end = address + code.left;

	skip(&code, wide ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb"); /* endbr */
	if (skip(&code, wide ? "\x41\xbb" : "\xb9"))		     /* mold's mov $index */
		cursor_u32(&code);
	skip(&code, "\xf2"); /* bnd */
	if (!wide && skip(&code, "\xff\xa3"))
		return (uint32_t)(reader->got + cursor_u32(&code));
	/* jmp *slot, or a retpoline's mov slot, %r11 */
	if (!skip(&code, "\xff\x25") && !(wide && skip(&code, "\x4c\x8b\x1d")))
		return 0;

	const int32_t operand = (int32_t)cursor_u32(&code);

	return wide ? end - code.left + operand : (uint32_t)operand;
}

static uint64_t decode_arm64(struct cursor code, uint64_t address)
{
	if (skip(&code, "\x5f\x24\x03\xd5")) /* bti c */
		address += 4;

	const uint32_t adrp = cursor_u32(&code), ldr = cursor_u32(&code);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;

	const uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	const int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;

	return (address & ~UINT64_C(0xfff)) + distance + (ldr >> 10 & 0xfff) * 8;
}

/* Their slots are filled at startup, by the relocations in .rela.dyn. */
static bool is_bound_early(const struct elf_section *section)
{
	return text_equal(section->name, ".plt.got") || text_equal(section->name, ".iplt");
}

static void find_stubs(struct plt_reader *reader, const struct elf_section *section)
{
	const bool arm64 = reader->layout->header.e_machine == EM_AARCH64;
	autowindow struct file_window window = layout_window(reader->layout, section);

	for (uint64_t at = 0; at < MIN(window.size, STUB_LIMIT * USUAL_SIZE); at += arm64 ? 4 : 8) {
		const struct cursor code = window_at(&window, at, DECODED_BYTES);
		const uint64_t start = section->header.sh_addr + at;
		const uint64_t slot =
			arm64 ? decode_arm64(code, start) : decode_x86(reader, code, start);

		if (!slot || idmap_find(&reader->by_slot, slot))
			continue;
		idmap_put(&reader->by_slot, slot)->number = reader->stubs.count;
		array_push(&reader->stubs, (struct plt_stub){ start, slot, .section = section });
		reader->missing += is_bound_early(section);
	}
}

static void relocate(struct plt_reader *reader, struct file_window *table, uint64_t at,
		     bool has_addends)
{
	const struct elf_layout *layout = reader->layout;
	const size_t word = layout_word_size(layout);
	const uint64_t slot = layout_word(layout, table, at);
	const struct idmap_entry *known = idmap_find(&reader->by_slot, slot);

	if (!known)
		return;

	struct plt_stub *stub = &reader->stubs.items[known->number];
	autowindow struct file_window contents = layout_window_at(layout, slot);

	reader->missing -= !stub->relocated && is_bound_early(stub->section);
	stub->relocated = true;
	stub->symbol = layout_word(layout, table, at + word) >> (layout->wide ? 32 : 8);
	if (!stub->symbol)
		stub->resolver = has_addends ? layout_word(layout, table, at + 2 * word)
					     : layout_word(layout, &contents, 0);
}

/* A block at a time from the end, since megabytes of relocations without symbols come first. */
static void read_relocations(struct plt_reader *reader, const char *name, bool only_missing)
{
	const struct elf_section *section = layout_section_by_name(reader->layout, name);
	const bool has_addends = section && section->header.sh_type == SHT_RELA;
	const size_t size = (2 + has_addends) * layout_word_size(reader->layout);
	autowindow struct file_window table = layout_window(reader->layout, section);

	for (uint64_t end = MIN(table.size / size, RELOCATION_LIMIT), first;
	     end && (reader->missing || !only_missing); end = first) {
		first = end - MIN(end, WINDOW_LIMIT / size);
		window_at(&table, first * size, (end - first) * size);
		for (uint64_t i = first; i < end; i++)
			relocate(reader, &table, i * size, has_addends);
	}
}

/* The stubs of a section are all alike, so the least distance between two is their size. */
static uint64_t stub_size(const struct plt_reader *reader, const struct elf_section *section)
{
	uint64_t size = UINT64_MAX, last = 0;

	array_each(stub, &reader->stubs)
		if (stub->relocated && stub->section == section) {
			size = last ? MIN(size, stub->start - last) : size;
			last = stub->start;
		}
	return size == UINT64_MAX ? USUAL_SIZE : size;
}

/* Sorts stubs by symbol index and then by name offset, so that both tables are read forwards. */
struct plt_lookup {
	uint64_t position;
	_Alignas(uint64_t) const struct plt_stub *stub;
};

_Static_assert(sizeof(struct plt_lookup) % sizeof(uint64_t) == 0,
	       "array_sort_by_key needs whole words");

static void add_stubs(const struct plt_reader *reader, const struct elf_section *section,
		      struct symtab *table, const struct symtab *ifuncs)
{
	const struct elf_layout *layout = reader->layout;
	const struct elf_section *dynamic = layout_section_by_type(layout, SHT_DYNSYM);
	autowindow struct file_window symbols = layout_window(layout, dynamic);
	autowindow struct file_window strings =
		layout_window(layout, layout_linked(layout, dynamic));
	const uint64_t size = stub_size(reader, section);
	const uint64_t end = section->header.sh_addr + section->header.sh_size;
	ARRAY(struct plt_lookup) lookups = {};
	GElf_Sym symbol;

	array_each(stub, &reader->stubs)
		if (stub->relocated && stub->section == section)
			array_push(&lookups, (struct plt_lookup){ stub->symbol, .stub = stub });
	array_sort_by_key(&lookups);
	array_each(lookup, &lookups)
		lookup->position = lookup->position && layout_symbol(layout, &symbols,
								     lookup->position, &symbol)
					   ? symbol.st_name
					   : 0;
	array_sort_by_key(&lookups);
	array_each(lookup, &lookups) {
		const struct plt_stub *stub = lookup->stub;
		const char *target = NULL;
		struct symbol ifunc;
		size_t length;

		if (lookup->position)
			target = window_text(&strings, lookup->position, &length);
		else if (symtab_find(ifuncs, stub->resolver, 0, &ifunc))
			target = ifunc.name;

		autofree char *name = target ? mem_printf("%s@plt", target) : NULL;

		symtab_add(table, &(struct new_symbol){ stub->start, MIN(size, end - stub->start),
							.name = name });
	}
	array_free(&lookups);
}

void plt_read(struct symtab *table, const struct elf_layout *layout, const struct symtab *ifuncs)
{
	const struct elf_section *const sections[] = {
		layout_section_by_name(layout, ".plt.sec"),
		layout_section_by_name(layout, ".plt.bnd"),
		layout_section_by_name(layout, ".plt.got"),
		layout_section_by_name(layout, ".plt"),
		layout_section_by_name(layout, ".iplt"),
	};
	const struct elf_section *got = layout_section_by_name(layout, ".got.plt");
	const int machine = layout->header.e_machine;
	struct plt_reader reader = { .layout = layout };

	if (layout->swapped || (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64))
		return;
	if (got || (got = layout_section_by_name(layout, ".got")))
		reader.got = got->header.sh_addr;
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (sections[i])
			find_stubs(&reader, sections[i]);
	read_relocations(&reader, machine == EM_386 ? ".rel.plt" : ".rela.plt", false);
	read_relocations(&reader, machine == EM_386 ? ".rel.iplt" : ".rela.iplt", false);
	read_relocations(&reader, machine == EM_386 ? ".rel.dyn" : ".rela.dyn", true);
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (sections[i])
			add_stubs(&reader, sections[i], table, ifuncs);
	array_free(&reader.stubs);
	idmap_deinit(&reader.by_slot);
}
