/* The input is read both as /proc/kallsyms and as /proc/modules. */
#include "sources/symbolize/kernel/modules.h"
#include "sources/symbolize/kernel/programs.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose const int fd = memfd_create("kallsyms", 0);
	autofree char *text = mem_strndup((const char *)data, size);
	struct kernel_tables tables = { .with_kernel = true,
					.with_variables = size % 2,
					.anchor = "_text" };
	struct programs programs = {};
	struct modules modules = {};

	if (pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	kernel_tables_read(&tables, fd);
	programs_merge(&programs, &tables);
	symtab_release(programs_table(&programs));
	programs_deinit(&programs);
	kernel_tables_deinit(&tables);
	modules_parse(&modules, text);
	array_free(&modules.all);
	return 0;
}
