#include "sources/symbolize/kernel/tables.h"

#include "core/base/text.h"

/* kallsyms has no sizes. The next symbol ends each, and these limit the last of a region. */
enum {
	BUILT_IN_LIMIT = 16 << 20,
	LOADED_LIMIT = 64 << 10,
	PAGE_LIMIT = 4 << 10,
	MODULE_LIMIT = 4096,
	PREFIX_SIZE = 24,
};

/*
 * What follows the first of the prefixes that the name has; or NULL. Each of 100,000 names meets
 * them all, so their first bytes are compared as one number.
 */
static const char *after_any(const struct kallsyms_line *line, const char (*prefixes)[PREFIX_SIZE],
			     size_t count)
{
	const char *rest = NULL;

	for (size_t i = 0; line->length >= sizeof(uint32_t) && i < count; i++)
		if (memcmp(line->name, prefixes[i], sizeof(uint32_t)) == 0 &&
		    (rest = text_after(line->name, prefixes[i])))
			break;
	return rest;
}

/* In addition to the code between __cpuidle_text_start and its end. */
static bool is_idle_loop(const struct kallsyms_line *line)
{
	static const char prefixes[][PREFIX_SIZE] = {
		"acpi_idle_",
		"acpi_processor_ffh_",
		"acpi_safe_halt",
		"amd_e400_idle",
		"arch_cpu_idle",
		"call_cpuidle",
		"cpu_do_idle",
		"cpu_idle_",
		"cpu_startup_entry",
		"cpuidle_",
		"ct_idle_",
		"default_enter_idle",
		"default_idle",
		"do_idle",
		"haltpoll_",
		"intel_idle",
		"io_idle",
		"ladder_select_state",
		"menu_reflect",
		"menu_select",
		"menu_update",
		"mwait_idle",
		"native_halt",
		"native_safe_halt",
		"poll_idle",
		"psci_cpu_suspend",
		"psci_enter_",
		"pv_native_safe_halt",
		"rcu_idle_",
		"tdx_safe_halt",
		"teo_reflect",
		"teo_select",
		"tick_nohz_get_sleep",
		"tick_nohz_idle_",
		"xen_hypercall_sched_op",
		"xen_safe_halt",
	};

	return after_any(line, prefixes, COUNT_OF(prefixes));
}

/* The linker's marks of where sections start and end. */
static bool is_marker(const struct kallsyms_line *line)
{
	static const char names[][PREFIX_SIZE] = {
		"_text",	   "_stext",	    "_etext",	    "_sinittext",
		"_einittext",	   "_sdata",	    "_edata",	    "_end",
		"__bss_start",	   "__bss_stop",    "__init_begin", "__init_end",
		"__per_cpu_start", "__per_cpu_end", "__pi__text"
	};
	static const char prefixes[][PREFIX_SIZE] = { "__start_", "__stop_", "__end_" };

	if (*line->name != '_')
		return false;
	return (!kallsyms_is_code(line) && after_any(line, prefixes, COUNT_OF(prefixes))) ||
	       text_equal(after_any(line, names, COUNT_OF(names)), "") ||
	       text_ends_with(line->name, "_text_start") || text_ends_with(line->name, "_text_end");
}

/* Some kernels name the bytes before each function too. Nothing runs there. */
static bool is_padding(const struct kallsyms_line *line)
{
	const size_t length = strlen("__pfx_");

	return line->length >= length && (memcmp(line->name, "__pfx_", length) == 0 ||
					  memcmp(line->name, "__cfi_", length) == 0);
}

static void add(const struct kernel_tables *tables, struct symtab *table,
		const struct kallsyms_line *line, uint64_t limit)
{
	const bool is_code = kallsyms_is_code(line);

	/* Assemblers' labels and Arm's marks of code and data lie inside functions. */
	if (!table || *line->name == '$' || (line->name[0] == '.' && line->name[1] == 'L'))
		return;
	if (is_padding(line) && !tables->with_variables) {
		symtab_end_last(table, line->address);
		return;
	}
	const bool marker = (line->type | 0x20) == 'a' || is_marker(line);

	symtab_add(table, &(struct new_symbol){
				  line->address,
				  marker ? 0 : limit,
				  line->name,
				  line->length,
				  (line->type | 0x20) == 'w' ? BINDING_WEAK
				  : line->type & 0x20	     ? BINDING_LOCAL
							     : BINDING_GLOBAL,
				  .open_ended = !marker,
				  .idle = is_code && is_idle_loop(line),
			  });
}

const struct module_table *kernel_tables_module(const struct kernel_tables *tables,
						const char *name)
{
	for (size_t i = tables->modules.count; i--;)
		if (strcmp(tables->modules.items[i].name, name) == 0)
			return &tables->modules.items[i];
	return NULL;
}

static void add_to_module(struct kernel_tables *tables, const struct kallsyms_line *line)
{
	const struct module_table *module = kernel_tables_module(tables, line->module);

	if (!module && tables->modules.count < MODULE_LIMIT) {
		array_push(
			&tables->modules,
			(struct module_table){ mem_strdup(line->module), symtab_create(),
					       tables->with_variables ? symtab_create() : NULL });
		module = &tables->modules.items[tables->modules.count - 1];
	}
	if (module)
		add(tables, kallsyms_is_code(line) ? module->functions : module->variables, line,
		    LOADED_LIMIT);
}

static void note_landmark(struct kernel_tables *tables, const struct kallsyms_line *line)
{
	if (tables->anchor && strcmp(line->name, tables->anchor) == 0)
		tables->anchor_address = line->address;
	if (*line->name != '_' || is_padding(line))
		return;
	if (strcmp(line->name, "__cpuidle_text_start") == 0)
		tables->idle_start = line->address;
	else if (strcmp(line->name, "__cpuidle_text_end") == 0)
		tables->idle_end = line->address;
}

static bool visit(void *context, const struct kallsyms_line *line)
{
	struct kernel_tables *tables = context;
	struct symtab *own = kallsyms_is_code(line) ? tables->functions : tables->variables;

	if (!line->address && kallsyms_is_code(line) && !line->module) {
		tables->hidden = true;
		return false;
	}
	if (!line->module) {
		note_landmark(tables, line);
		add(tables, own, line, BUILT_IN_LIMIT);
	} else if (text_after(line->module, "[__builtin__")) { /* ftrace's and kprobes' pages */
		add(tables, own, line, PAGE_LIMIT);
	} else if (tables->merged) {
		add(tables, own, line, LOADED_LIMIT);
	} else if (text_equal(line->module, "[bpf]")) {
		array_push(&tables->bpf,
			   (struct listed_code){ line->address, mem_strdup(line->name) });
	} else {
		add_to_module(tables, line);
	}
	return true;
}

static void finish(struct symtab *table)
{
	if (table)
		symtab_finish(table);
}

bool kernel_tables_read(struct kernel_tables *tables, int fd)
{
	if (tables->with_kernel) {
		tables->functions = symtab_create();
		tables->variables = tables->with_variables ? symtab_create() : NULL;
	}
	const bool read = fd >= 0 && kallsyms_read(fd, visit, tables);

	if (tables->functions)
		symtab_mark_idle(tables->functions, tables->idle_start, tables->idle_end);
	finish(tables->functions);
	finish(tables->variables);
	array_each(module, &tables->modules) {
		finish(module->functions);
		finish(module->variables);
	}
	return read;
}

void kernel_tables_deinit(struct kernel_tables *tables)
{
	array_each(module, &tables->modules) {
		free(module->name);
		symtab_release(module->functions);
		symtab_release(module->variables);
	}
	array_each(code, &tables->bpf)
		free(code->name);
	array_free(&tables->modules);
	array_free(&tables->bpf);
	symtab_release(tables->functions);
	symtab_release(tables->variables);
	*tables = (struct kernel_tables){};
}
