#include "sources/symbolize/disasm/targets.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/symbols/names.h"

#include <inttypes.h>

enum {
	RELOCATIONS_SIZE_LIMIT = 1 << 28
};

static bool find_symbol(const struct symbols *symbols, uint64_t address, struct symbol *symbol)
{
	const uint32_t now = clock_tick(clock_now());

	return symtab_find(symbols->functions, address, now, symbol) ||
	       symtab_find(symbols->variables, address, now, symbol);
}

static bool read_relocation(Elf_Data *data, unsigned type, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (type == SHT_RELA)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

/* A relocation names a symbol of another file, or else gives an address in this one. */
static const char *pointee(const struct targets *targets, size_t table_index,
			   const GElf_Rela *relocation)
{
	Elf *elf = targets->layout->file->elf;
	Elf_Scn *table = elf_getscn(elf, table_index);
	struct symbol local;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!GELF_R_SYM(relocation->r_info))
		return find_symbol(targets->symbols, relocation->r_addend, &local) &&
				       local.start == (uint64_t)relocation->r_addend
			       ? local.name
			       : NULL;
	if (!gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void read_slots(struct targets *targets)
{
	const struct layout *layout = targets->layout;
	uint64_t start = UINT64_MAX, end = 0, room = RELOCATIONS_SIZE_LIMIT;
	GElf_Rela relocation;

	array_each(section, &layout->sections) {
		if (text_after(section->name, ".got")) {
			start = MIN(start, section->header.sh_addr);
			end = MAX(end, section->header.sh_addr + section->header.sh_size);
		}
	}
	array_each(section, &layout->sections) {
		const GElf_Shdr *header = &section->header;

		if ((header->sh_type != SHT_RELA && header->sh_type != SHT_REL) ||
		    !(header->sh_flags & SHF_ALLOC) || header->sh_size > room)
			continue;
		room -= header->sh_size;

		Elf_Data *data = elf_getdata(
			elf_getscn(layout->file->elf, section - layout->sections.items), NULL);

		for (int i = 0; read_relocation(data, header->sh_type, i, &relocation); i++)
			if (relocation.r_offset >= start && relocation.r_offset < end)
				idmap_put(&targets->slots, relocation.r_offset)->pointer =
					(void *)pointee(targets, header->sh_link, &relocation);
	}
}

static char *slot_name(struct targets *targets, uint64_t address)
{
	if (!targets->slots_read)
		read_slots(targets);
	targets->slots_read = true;

	const char *name = idmap_pointer(&targets->slots, address);
	autofree char *text = name && *name ? name_demangle(name) : NULL;

	return text ? mem_printf("%s@got", text) : NULL;
}

char *targets_name(struct targets *targets, uint64_t address)
{
	struct symbol symbol;

	if (address > targets->start && address < targets->end)
		return mem_printf("+0x%" PRIx64, address - targets->start);
	if (!find_symbol(targets->symbols, address, &symbol))
		return slot_name(targets, address);

	autofree char *name = symbol.name ? name_demangle(symbol.name)
					  : mem_printf("fn@0x%" PRIx64, symbol.start);

	if (address == symbol.start)
		return TAKE(name);
	return mem_printf("%s+0x%" PRIx64, name, address - symbol.start);
}

void targets_deinit(struct targets *targets)
{
	idmap_deinit(&targets->slots);
}
