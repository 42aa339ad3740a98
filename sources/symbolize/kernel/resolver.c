#include "sources/symbolize/kernel/resolver.h"

#include "core/base/text.h"
#include "sources/symbolize/kernel/names.h"

bool kernel_can_resolve(struct kernel *kernel)
{
	if (kernel->resolver.tried)
		return kernel->resolver.names;

	struct kernel_names *names = kernel->resolver.names = kernel_names_open();

	kernel->resolver.tried = true;
	if (!names)
		return false;
	kernel->resolver.text_start = kernel_names_address(names, "_stext");
	kernel->resolver.text_end = kernel_names_address(names, "_etext");
	kernel->resolver.idle_start = kernel_names_address(names, IDLE_TEXT_START);
	kernel->resolver.idle_end = kernel_names_address(names, IDLE_TEXT_END);
	return true;
}

static bool is_built_in(const struct kernel *kernel, const struct kernel_symbol *found)
{
	return found->module ? kernel_module_is_built_in(found->module)
			     : found->start >= kernel->resolver.text_start &&
				       found->start < kernel->resolver.text_end;
}

/* Of a function's names the kernel gives the first that it lists, which for these misleads. */
static char *usual_name(const struct kernel *kernel, const struct kernel_symbol *found)
{
	static const struct {
		const char *part, *usual;
	} aliases[] = {
		{ "__pi_", "" },
		{ "__ia32_sys_", "__x64_sys_" },
		{ "__do_sys_", "__x64_sys_" },
		{ "thunk_array", "thunk_rax" },
	};

	for (size_t i = 0; i < COUNT_OF(aliases); i++) {
		const char *at = strstr(found->name, aliases[i].part);
		autofree char *name =
			at ? mem_printf("%.*s%s%s", (int)(at - found->name), found->name,
					aliases[i].usual, at + strlen(aliases[i].part))
			   : NULL;

		if (name && kernel_names_address(kernel->resolver.names, name) == found->start)
			return TAKE(name);
	}
	return mem_strdup(found->name);
}

char *kernel_resolve(struct kernel *kernel, const char *module, uint64_t address,
		     struct symbol *symbol)
{
	struct kernel_symbol found;

	if (!kernel_names_find(kernel->resolver.names, address, &found) ||
	    !(module ? text_equal(found.module, module) : is_built_in(kernel, &found)))
		return NULL;

	const size_t length = strlen(found.name);

	if (kernel_name_is_marker(found.name, length, true) ||
	    kernel_name_is_padding(found.name, length))
		return NULL;
	*symbol = (struct symbol){ found.start, found.end,
				   .idle = kernel_name_is_idle_loop(found.name, length) ||
					   (found.start >= kernel->resolver.idle_start &&
					    found.start < kernel->resolver.idle_end) };
	return usual_name(kernel, &found);
}

char *kernel_resolve_unlisted(struct kernel *kernel, uint64_t address, struct symbol *symbol)
{
	struct kernel_symbol found;

	if (!kernel_names_find(kernel->resolver.names, address, &found) ||
	    is_built_in(kernel, &found) || !text_after(found.name, "bpf_") ||
	    (found.module && !text_equal(found.module, "[bpf]")))
		return NULL;
	pthread_mutex_lock(&kernel->lock);

	const bool is_new = programs_add_unlisted(&kernel->programs, found.start,
						  found.end - found.start, found.name);

	kernel->programs_unmapped |= is_new;
	pthread_mutex_unlock(&kernel->lock);
	*symbol = (struct symbol){ .start = found.start, .end = found.end };
	return is_new ? mem_strdup(found.name) : NULL;
}
