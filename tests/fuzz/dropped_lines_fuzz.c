#include "core/base/memory.h"
#include "sources/symbolize/dwarf/dwarf_file.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree uint8_t *section = mem_copy(data, size);

	dropped_lines_erase(section, size, 0);
	assert(!size || memcmp(section, data, size) == 0);
	dropped_lines_erase(section, size, 0x1000);
	return 0;
}
