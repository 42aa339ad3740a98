#include "sources/symbolize/kernel/names.h"

#include "core/base/text.h"

#include <string.h>

enum {
	PREFIX_SIZE = 24
};

/*
 * What follows the first of the prefixes that the name has; or NULL. Each of 100,000 names meets
 * them all, so their first bytes are compared as one number.
 */
static const char *after_any(const char *name, size_t length, const char (*prefixes)[PREFIX_SIZE],
			     size_t count)
{
	const char *rest = NULL;

	for (size_t i = 0; length >= sizeof(uint32_t) && i < count; i++)
		if (memcmp(name, prefixes[i], sizeof(uint32_t)) == 0 &&
		    (rest = text_after(name, prefixes[i])))
			break;
	return rest;
}

bool kernel_name_is_idle_loop(const char *name, size_t length)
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

	return after_any(name, length, prefixes, COUNT_OF(prefixes));
}

bool kernel_name_is_marker(const char *name, size_t length, bool is_code)
{
	static const char names[][PREFIX_SIZE] = {
		"_text",	   "_stext",	    "_etext",	    "_sinittext",
		"_einittext",	   "_sdata",	    "_edata",	    "_end",
		"__bss_start",	   "__bss_stop",    "__init_begin", "__init_end",
		"__per_cpu_start", "__per_cpu_end", "__pi__text"
	};
	static const char prefixes[][PREFIX_SIZE] = { "__start_", "__stop_", "__end_" };

	if (*name != '_')
		return false;
	return (!is_code && after_any(name, length, prefixes, COUNT_OF(prefixes))) ||
	       text_equal(after_any(name, length, names, COUNT_OF(names)), "") ||
	       text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end");
}

bool kernel_name_is_padding(const char *name, size_t length)
{
	const size_t size = strlen("__pfx_");

	return length >= size &&
	       (memcmp(name, "__pfx_", size) == 0 || memcmp(name, "__cfi_", size) == 0);
}

bool kernel_module_is_built_in(const char *module)
{
	return text_after(module, "[__builtin__");
}
