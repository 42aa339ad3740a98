#include "sources/symbolize/elf/compression.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

enum {
	LIMIT = 1 << 16
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(elf_file_close) struct elf_file file;

	if (!elf_file_from_memory(&file, mem_copy(data, size), size))
		return 0;

	autolayout struct elf_layout layout = layout_read(&file);

	array_each(section, &layout.sections) {
		size_t copied;

		free(dwarf_copy_section(&layout, section, LIMIT, &copied));
		assert(copied <= LIMIT);
	}
	return 0;
}
