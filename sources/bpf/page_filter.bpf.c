/* Keeps every page fault of some pages, and none of the rest. */
#include "sources/bpf/kernel.bpf.h"
#include "sources/bpf/page_filter_types.h"

#include <linux/bpf_perf_event.h>

/* The program that the event would have without this one, if any. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} after_choice SEC(".maps");

struct page_choice choice;

SEC("perf_event")
int filter_page(struct bpf_perf_event_data *context)
{
	const __u64 page = context->addr >> choice.page_shift;

	/* A huge page shows as a fault of its first page, and none of its second. */
	if (!page_is_chosen(page, choice.sparseness) && page_place(&choice, page) > 1)
		return 0;
	bpf_tail_call(context, &after_choice, 0);
	return 1;
}
