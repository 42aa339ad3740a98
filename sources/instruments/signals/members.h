/* The target's processes, as far as they can be told without a sample. */
#pragma once

#include "sources/instruments/instrument.h"
#include "sources/instruments/signals/process.h"

/* Adds none if the target has only some of the CPUs. */
void members_list(const struct instrument_context *context, struct id_list *pids);
/* False if the process's user or cgroup puts it outside the target. */
bool members_may_have(const struct instrument_context *context,
		      const struct process_signals *process);
