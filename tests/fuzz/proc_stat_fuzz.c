#include "sources/procfs/process.h"
#include "sources/procfs/system.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = mem_strndup((const char *)data, size);
	struct cpu_accounts accounts = {};
	struct process_stat stat;

	cpu_accounts_parse(&accounts, text);
	array_free(&accounts.all);
	if (process_parse_stat(text, &stat) && stat.comm[sizeof(stat.comm) - 1])
		abort();
	return 0;
}
