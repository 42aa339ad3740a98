#include "sources/counting/accounts.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = mem_strndup((const char *)data, size);
	struct cpu_accounts accounts = {};
	struct task_account account;

	cpu_accounts_parse(&accounts, text);
	array_free(&accounts.all);
	if (task_account_parse(&account, text) && account.comm[sizeof(account.comm) - 1])
		abort();
	return 0;
}
