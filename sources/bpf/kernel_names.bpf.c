/* Looks up one kernel symbol. It is attached to nothing, and needs none of the kernel's types. */
#include "sources/bpf/kernel.bpf.h"
#include "sources/bpf/kernel_names_types.h"

struct address_query query;

SEC("syscall")
int look_up_symbol(void *context UNUSED)
{
	static const char format[] = "%pS";

	if (query.address)
		bpf_snprintf(query.text, sizeof(query.text), format, &query.address,
			     sizeof(query.address));
	else
		bpf_kallsyms_lookup_name(query.text, sizeof(query.text), 0, &query.address);
	return 0;
}
