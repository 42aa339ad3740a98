/* The user-space half of scope.bpf.h: loads an object that includes it, and tells it the target. */
#pragma once

#include "sources/bpf/loader.h"
#include "sources/bpf/scope_types.h"
#include "sources/perf/target.h"

struct scope_request {
	const struct target *target;
	const struct target_task *tasks;
	size_t task_count;
};

/*
 * Fills in the object's rules, loads and attaches it, and enrols the target's tasks. False and
 * errno on failure.
 */
bool scope_start(struct bpf_object_skeleton *skeleton, struct scope_rules *rules,
		 const struct scope_request *request);
void scope_attach(const struct bpf_object *object, const struct target_task *task);
