#include "core/symbols/unread.h"
#include "sources/symbolize/elf/read.h"
#include "sources/symbolize/elf/symbol_table.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

static void read_name(struct symtab *table, const struct layout *layout, uint64_t address)
{
	struct idmap places = {};

	if (symtab_want_name(table, address, &places)) {
		symbol_table_read_names(layout, &places);
		symtab_supply_name(table, address, &places);
	}
	array_each(place, &places.entries)
		free(place->pointer);
	idmap_deinit(&places);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(elf_file_close) struct elf_file file;
	struct symbol symbol;
	bool complete;

	if (!elf_file_from_memory(&file, mem_copy(data, size), size))
		return 0;

	autolayout struct layout layout = layout_read(&file);
	const bool leave_names = size % 2;
	const struct elf_request request = { &layout, NULL, !leave_names, leave_names,
					     .follow_jumps = !leave_names };
	struct symbols *symbols = elf_read_symbols(&request, &complete);

	for (uint64_t offset = 0; offset < size; offset += 16) {
		const uint64_t address = symbols_address(symbols, offset);

		read_name(symbols->functions, &layout, address);
		if (symtab_find(symbols->functions, address, 0, &symbol))
			assert(symbol.start <= address && address < symbol.end);
	}
	symtab_find_name(symbols->variables ?: symbols->functions, "counter@V1", &symbol, 1);
	symbols_release(symbols);
	return 0;
}
