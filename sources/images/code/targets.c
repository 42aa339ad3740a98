#include "sources/images/code/targets.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "sources/images/code/sections.h"

#include <inttypes.h>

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
	Elf_Scn *table = elf_getscn(targets->elf, table_index);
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
	return elf_strptr(targets->elf, header.sh_link, symbol.st_name);
}

static void read_slots(struct targets *targets)
{
	uint64_t start = UINT64_MAX, end = 0, bytes = 0;
	GElf_Rela relocation;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(targets->elf, section));) {
		if (text_after(section_describe(targets->elf, section, &header), ".got")) {
			start = MIN(start, header.sh_addr);
			end = MAX(end, header.sh_addr + header.sh_size);
		}
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(targets->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
		    (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
		    (bytes += MIN(header.sh_size, DWARF_SIZE_LIMIT)) >= DWARF_SIZE_LIMIT)
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; read_relocation(data, header.sh_type, i, &relocation); i++)
			if (relocation.r_offset >= start && relocation.r_offset < end)
				idmap_put(&targets->slots, relocation.r_offset)->pointer =
					(void *)pointee(targets, header.sh_link, &relocation);
	}
}

static char *slot_name(struct targets *targets, uint64_t address)
{
	if (targets->elf && !targets->slots_read)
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
