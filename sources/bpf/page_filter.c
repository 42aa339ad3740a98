#include "sources/bpf/page_filter.h"

#include "sources/bpf/loader.h"

#include "sources/bpf/page_filter.skel.h"

#include <bpf/bpf.h>

struct page_filter_bpf *page_filter_open(const struct target *target, struct error *error)
{
	if (!loader_prepare(target, error))
		return NULL;

	struct page_filter_bpf *filter = page_filter_bpf__open_and_load();

	if (!filter)
		loader_fail(error);
	return filter;
}

void page_filter_close(struct page_filter_bpf *filter)
{
	page_filter_bpf__destroy(filter);
}

struct page_choice *page_filter_choice(const struct page_filter_bpf *filter)
{
	return &filter->bss->choice;
}

int page_filter_chain(const struct page_filter_bpf *filter, int program_fd)
{
	if (program_fd)
		bpf_map_update_elem(bpf_map__fd(filter->maps.after_choice), &(uint32_t){ 0 },
				    &program_fd, BPF_ANY);
	return bpf_program__fd(filter->progs.filter_page);
}
