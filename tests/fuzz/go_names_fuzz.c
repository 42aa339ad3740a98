#include "sources/symbolize/elf/go.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct file_window functions = window_on_memory(data, size);
	struct symtab *table = symtab_create();

	go_read_names(table, &functions, 0x401000);
	symtab_finish(table);
	symtab_release(table);
	return 0;
}
