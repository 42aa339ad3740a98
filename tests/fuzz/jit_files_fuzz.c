/* The input is read both as a perf map and as a jitdump, in two parts as if it grew. */
#include "core/base/clock.h"
#include "sources/symbolize/jit/jitdump.h"
#include "sources/symbolize/jit/perf_map.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map map = {};
	struct jitdump dump = {};
	struct codes codes = {};
	struct symbol symbol;

	for (size_t part = 1; part <= 2; part++) {
		struct file_window file = window_on_memory(data, size * part / 2);

		perf_map_read(&map, &file, part * SECOND, size % 2, &codes);
		jitdump_read(&dump, &file, part * SECOND, &codes);
		map.looked = part * SECOND;
		codes_settle(&codes);
	}
	for (uint64_t address = 0x1000; address < 0x1100; address += 8)
		if (symtab_find(codes.settled, address, 20, &symbol))
			assert(*symbol.name && symbol.start <= address && address < symbol.end);
	jitdump_deinit(&dump);
	codes_deinit(&codes);
	return 0;
}
