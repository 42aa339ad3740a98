#include "sources/symbolize/kernel/tables.h"

#include "core/base/text.h"
#include "sources/symbolize/kernel/names.h"

/* kallsyms has no sizes. The next symbol ends each, and these limit the last of a region. */
enum {
	BUILT_IN_LIMIT = 16 << 20,
	LOADED_LIMIT = 64 << 10,
	PAGE_LIMIT = 4 << 10,
	MODULE_LIMIT = 4096,
};

static void add(const struct kernel_tables *tables, struct symtab *table,
		const struct kallsyms_line *line, uint64_t limit)
{
	const bool is_code = kallsyms_is_code(line);

	/* Assemblers' labels and Arm's marks of code and data lie inside functions. */
	if (!table || *line->name == '$' || (line->name[0] == '.' && line->name[1] == 'L'))
		return;
	if (kernel_name_is_padding(line->name, line->length) && !tables->with_variables) {
		symtab_end_last(table, line->address);
		return;
	}
	const bool marker = (line->type | 0x20) == 'a' ||
			    kernel_name_is_marker(line->name, line->length, is_code);

	symtab_add(table,
		   &(struct new_symbol){
			   line->address,
			   marker ? 0 : limit,
			   line->name,
			   line->length,
			   (line->type | 0x20) == 'w' ? BINDING_WEAK
			   : line->type & 0x20	      ? BINDING_LOCAL
						      : BINDING_GLOBAL,
			   .open_ended = !marker,
			   .idle = is_code && kernel_name_is_idle_loop(line->name, line->length),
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
	if (*line->name != '_' || kernel_name_is_padding(line->name, line->length))
		return;
	if (strcmp(line->name, IDLE_TEXT_START) == 0)
		tables->idle_start = line->address;
	else if (strcmp(line->name, IDLE_TEXT_END) == 0)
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
	} else if (kernel_module_is_built_in(line->module)) {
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
