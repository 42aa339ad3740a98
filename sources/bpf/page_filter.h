/* A program for the event of page faults, which keeps those of the chosen pages. */
#pragma once

#include "core/base/error.h"
#include "sources/bpf/page_filter_types.h"
#include "sources/perf/target.h"

struct page_filter_bpf;

/* NULL if BPF is not to be had. */
struct page_filter_bpf *page_filter_open(const struct target *target, struct error *error);
/* NULL is allowed. */
void page_filter_close(struct page_filter_bpf *filter);
/* Shared with the program, so changes count at once. It starts zeroed. */
struct page_choice *page_filter_choice(const struct page_filter_bpf *filter);
/* Has another program, or with 0 none, see the faults that pass. Returns the filter's own. */
int page_filter_chain(const struct page_filter_bpf *filter, int program_fd);
