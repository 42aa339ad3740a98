/*
 * Finds the processes that run a language runtime, tells BPF about them, and opens their
 * symbolizers. For the collector alone.
 */
#pragma once

#include "core/unwind/runtime.h"
#include "sources/bpf/runtime_maps.h"
#include "sources/symbolize/symbolizers.h"

struct runtime_finder;

/* It borrows the arguments. */
struct runtime_finder *runtime_finder_create(struct symbolizers *symbolizers,
					     struct runtime_maps *maps, struct notices *notices);
/* After every runtime has been closed. NULL is allowed. */
void runtime_finder_destroy(struct runtime_finder *finder);

/*
 * After symbolizers_note_mapping. Sets MAPPING_RUNTIME if the file is, or may be, a runtime's.
 * Unless the process is known to be a target, BPF hears of it only when it is opened.
 */
void runtime_finder_note_mapping(struct runtime_finder *finder, struct record *record,
				 bool is_target);
/* Does the same for what a target has mapped already, ahead of its first sample. */
void runtime_finder_scan(struct runtime_finder *finder, int pid);
/* Has BPF ready before a command starts, if its name is that of a runtime. */
void runtime_finder_expect(struct runtime_finder *finder, const char *command);
/* For a mapping with MAPPING_RUNTIME. NULL if it is none, or that is not known yet. */
struct runtime *runtime_finder_open(struct runtime_finder *finder, const struct dso_user *user);
/* Withdraws the notices about runtimes that have not run for a while. */
void runtime_finder_poll(struct runtime_finder *finder, uint64_t now);
