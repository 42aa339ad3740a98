/* The BPF programs and trampolines that the kernel has held, and when. */
#pragma once

#include "core/base/idmap.h"
#include "sources/bpf/kernel_names.h"
#include "sources/perf/decode.h"
#include "sources/symbolize/kernel/tables.h"

struct bpf_code {
	uint64_t start, size, born;
	char *name;
	bool name_is_cut; /* kallsyms has the whole one */
	bool gone;
};

/* A zeroed one is empty. */
struct programs {
	ARRAY(struct bpf_code) all; /* the oldest first */
	struct idmap present;	    /* from start to index */
	uint32_t last_id;
	uint64_t changes; /* to the names */
};

void programs_note(struct programs *programs, const struct perf_kernel_code *code);
/* Appends those that are new since the last call, and returns how many. Needs CAP_SYS_ADMIN. */
size_t programs_discover(struct programs *programs, uint64_t since);
/* Completes the names that were cut, appends what only kallsyms lists, and returns how many. */
size_t programs_merge(struct programs *programs, const struct kernel_tables *listed);
/* Appends code that has always been there, unless any has been known at that address. */
bool programs_add_unlisted(struct programs *programs, uint64_t start, uint64_t size,
			   const char *name);
void programs_complete_names(struct programs *programs, struct kernel_names *names);
bool programs_have_cut_names(const struct programs *programs);
struct symtab *programs_table(const struct programs *programs);
void programs_deinit(struct programs *programs);
