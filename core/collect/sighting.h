/* Tells the image provider who runs each DSO, and has the DSO loaded on its first sample. */
#pragma once

#include "core/collect/aggregator.h"

/*
 * Generated code is each process's own, though a fork copies the mappings that name the parent's.
 */
static inline struct dso *dso_run_by(const struct process *process, const struct mapping *mapping)
{
	return mapping->dso->kind == DSO_JIT ? process->generated : mapping->dso;
}

void sight_mapping(struct aggregator *aggregator, const struct task *task,
		   const struct mapping *mapping, uint64_t time);
/* Once the machine has applied the record. */
void sight_fork(struct aggregator *aggregator, const struct record *record);
