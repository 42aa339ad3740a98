#include "core/symbols/frame_cache.h"
#include "sources/symbolize/elf/read.h"
#include "sources/symbolize/elf/symbol_table.h"
#include "sources/symbolize/runtime/exports.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

static bool read_names(void *layout, struct idmap *names)
{
	symbol_table_read_names(layout, names);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(elf_file_close) struct elf_file file;
	struct symbol symbol;
	bool complete;

	if (!elf_file_from_memory(&file, mem_copy(data, size), size))
		return 0;

	autolayout struct elf_layout layout = layout_read(&file);
	const bool leave_names = size % 2;
	const struct elf_request request = { &layout, NULL, !leave_names, leave_names,
					     .follow_jumps = !leave_names };
	struct symbols *symbols = elf_read_symbols(&request, &complete);
	struct frame_cache cache;

	frame_cache_init(&cache, DSO_FILE);
	frame_cache_set_symbols(&cache, symbols, false);
	for (struct location location = {}; location.offset < size; location.offset += 16) {
		const uint64_t address = symbol_info_address(&symbols->info, &location);
		const struct frame *frame = NULL;

		frame_cache_read_names(&cache, &location, 1, read_names, &layout);
		frame_cache_symbolize(&cache, &location, &frame, 1);
		assert(frame->kind != FUNCTION_LOADING);
		assert(frame->kind == FUNCTION_ADDRESS ||
		       (frame->start <= address && address < frame->end));
	}
	symtab_find_name(symbols->variables ?: symbols->functions, "counter@V1", &symbol, 1);
	frame_cache_deinit(&cache);

	autoexports struct exports exports = exports_open(&layout);
	uint32_t value;

	exports_read(&exports, "counter", &value, sizeof(value));
	return 0;
}
