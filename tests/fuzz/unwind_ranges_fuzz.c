#include "sources/symbolize/elf/extents.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct file_window frames = window_on_memory(data, size);
	struct symtab *table = symtab_create();

	extents_locate(&frames, 0x2000, size % 2);
	extents_read(table, &frames, 0x2000, size % 2 == 0);
	symtab_finish(table);
	symtab_release(table);
	return 0;
}
