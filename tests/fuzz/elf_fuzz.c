#include "sources/images/elf/read.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(elf_file_close) struct elf_file file;
	struct symbol symbol;
	bool complete;

	if (!elf_file_from_memory(&file, mem_copy(data, size), size))
		return 0;

	autolayout struct layout layout = layout_read(&file);
	struct symbols *symbols =
		elf_read_symbols(&(struct elf_request){ &layout, NULL, true, true }, &complete);

	for (uint64_t offset = 0; offset < size; offset += 16) {
		const uint64_t address = symbols_address(symbols, offset);

		if (symtab_find(symbols->functions, address, 0, &symbol))
			assert(symbol.start <= address && address < symbol.end);
	}
	symtab_find_name(symbols->variables, "counter@V1", &symbol, 1);
	symbols_release(symbols);
	return 0;
}
