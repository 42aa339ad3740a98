/* The running kernel's answers through BPF, held against its /proc/kallsyms. */
#include "sources/symbolize/kernel/resolver.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

static int create(void **state)
{
	*state = kernel_create();
	return 0;
}

static int destroy(void **state)
{
	kernel_destroy(*state);
	return 0;
}

static struct kernel *resolving(void **state)
{
	if (!kernel_can_resolve(*state))
		skip();
	return *state;
}

static void every_function_is_the_one_that_kallsyms_lists(void **state)
{
	struct kernel *kernel = resolving(state);
	autoclose const int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	CLEANUP(kernel_tables_deinit) struct kernel_tables tables = { .with_kernel = true };
	size_t functions = 0, idle = 0, aliases = 0;

	assert_true(kernel_tables_read(&tables, fd));
	for (uint64_t at = kernel->resolver.text_start; at < kernel->resolver.text_end; at += 16) {
		struct symbol listed, asked;

		if (!symtab_find(tables.functions, at, 0, &listed))
			continue;

		autofree char *name = kernel_resolve(kernel, NULL, listed.end - 1, &asked);

		at = MAX(at, (listed.end - 1) & ~15ULL);
		functions++;
		aliases += !name || strcmp(name, listed.name) != 0;
		if (!name)
			continue;
		assert_int_equal(asked.start, listed.start);
		assert_int_equal(asked.end, listed.end);
		assert_int_equal(asked.idle, listed.idle);
		idle += asked.idle;
	}
	assert_true(functions > 10000 && idle > 5);
	/* A few functions have several names, each as good as the next. */
	assert_in_range(aliases, 0, functions / 2000);
}

static void an_address_that_is_not_the_owners_has_no_name(void **state)
{
	struct kernel *kernel = resolving(state);
	const uint64_t address = kernel_names_address(kernel->resolver.names, "schedule");
	struct symbol symbol;
	autofree char *name = kernel_resolve(kernel, NULL, address + 1, &symbol);

	assert_string_equal(name, "schedule");
	assert_null(kernel_resolve(kernel, "[ext4]", address, &symbol));
	assert_null(kernel_resolve_unlisted(kernel, address, &symbol));
	assert_null(kernel_resolve(kernel, NULL, 0, &symbol));
	assert_null(kernel_resolve(kernel, NULL, 0x400000, &symbol));
	assert_null(kernel_resolve(kernel, NULL, UINT64_MAX, &symbol));
}

/* As for a trampoline, nothing has told of the program that answers. */
static void code_that_no_list_has_becomes_a_program(void **state)
{
	struct kernel *kernel = resolving(state);
	struct programs all = {};
	struct symbol symbol;

	if (!programs_discover(&all, 0))
		skip();

	const struct bpf_code *newest = &all.all.items[all.all.count - 1];
	autofree char *name = kernel_resolve_unlisted(kernel, newest->start + 1, &symbol);

	assert_null(kernel_resolve(kernel, NULL, newest->start, &(struct symbol){}));
	assert_non_null(strstr(name, newest->name));
	assert_int_equal(symbol.end, newest->start + newest->size);
	assert_int_equal(kernel->programs.all.count, 1);
	assert_true(kernel->programs_unmapped);
	programs_deinit(&all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_function_is_the_one_that_kallsyms_lists),
		cmocka_unit_test(an_address_that_is_not_the_owners_has_no_name),
		cmocka_unit_test(code_that_no_list_has_becomes_a_program),
	};

	return cmocka_run_group_tests(tests, create, destroy);
}
