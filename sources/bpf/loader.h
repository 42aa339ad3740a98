/* Loads and runs BPF programs. Nothing is pinned, so all of it goes when ptop does. */
#pragma once

#include "core/base/error.h"
#include "sources/bpf/scope_types.h"
#include "sources/perf/target.h"

#include <bpf/libbpf.h>

/* From this version on, every program loads. Older kernels are still tried, for their backports. */
#define LOADER_LINUX "6.1"

bool loader_kernel_is_old(void);
/* Call this before any other libbpf function. It fails if our rights or the kernel fall short. */
bool loader_prepare(const struct target *target, struct error *error);
/* The same for an object that reads none of the kernel's memory, and so needs none of its types. */
bool loader_prepare_plain(struct error *error);
/* Explains the errno of a libbpf call that failed, and returns false. */
bool loader_fail(struct error *error);

/*
 * For an object that includes scope.bpf.h: fills in its config, loads and attaches it, and
 * registers the target's tasks. False and errno on failure.
 */
bool scope_start(struct bpf_object_skeleton *skeleton, struct scope_config *config,
		 const struct target *target, const struct task_list *tasks);
void scope_attach(const struct bpf_object *object, const struct target_task *task);

/* Runs a raw_tp program that is attached to nothing, on one CPU or, with -1, on this one. */
bool program_run(const struct bpf_program *program, int cpu, uint64_t argument);
/*
 * Starts an iterator over one task or, with tid 0, all of them. It advances as the descriptor that
 * this returns is read. -1 and errno on failure.
 */
int program_iterate(const struct bpf_program *program, int tid);

/* Deletes each entry of a hash map, and passes it to visit unless that is NULL. */
void map_drain(const struct bpf_map *map,
	       void (*visit)(void *context, const void *key, const void *value), void *context);
