/* Has the source make up sideband records for tasks that predate it, or whose records were lost. */
#pragma once

#include "core/collect/machine.h"
#include "core/collect/order.h"
#include "core/model/source.h"

struct synthesizer {
	struct record_sink sink;
	struct machine *machine;
	struct source *source;
	const struct order *order;
	uint64_t time;
	uint64_t data_resume; /* rate limit: mappings are not read for data addresses before this */
};

void synthesizer_init(struct synthesizer *synthesizer, struct machine *machine,
		      struct source *source, const struct order *order);
/* The task, with its name and its process's mappings as well known as they can be. */
struct task *synthesize_task(struct synthesizer *synthesizer, int pid, int tid, uint64_t time);
/* No record reports a new user or cgroup, so this asks now and then while a process runs. */
void synthesize_owner(struct synthesizer *synthesizer, struct process *process, uint64_t time);
/* Code ran where no mapping is known, as after mremap. */
void synthesize_again(struct synthesizer *synthesizer, const struct task *task, uint64_t time);
/*
 * Data was touched where no mapping is known, or in one that mremap may have replaced unannounced.
 * Returns whether it asked.
 */
bool synthesize_data(struct synthesizer *synthesizer, const struct task *task, uint64_t time,
		     bool missed);
