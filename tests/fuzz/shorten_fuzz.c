#include "core/base/memory.h"
#include "core/symbols/names.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const size_t columns = size % 40;
	autofree char *name = mem_strndup((const char *)data, size);
	autofree char *shown = name_shorten(name, columns, "..");
	size_t width = 0;

	for (const char *byte = shown; *byte; byte++)
		width += (*byte & 0xc0) != 0x80;
	assert(width <= columns && name_matches(name, name));
	return 0;
}
