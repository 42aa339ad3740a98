/* Opens a DSO's symbolizer, and has it loaded, as samples come to need it. For this folder alone.
 */
#pragma once

#include "core/collect/aggregator.h"

/* Over a second, so that an interval of that length has its names read once. */
#define PRELOAD_PERIOD (1100 * MILLISECOND)

struct dso_user dso_user_of(const struct dso *dso, const struct mapping *mapping, int pid, int tid);
bool dso_needs_preload(const struct dso *dso);
/* Has the DSO loaded on its first sample, and lets its symbolizer know who runs it. */
void dso_note_use(struct aggregator *aggregator, const struct task *task,
		  const struct mapping *mapping, uint64_t time);
/* The parent may go on to replace its generated code, so its child takes the names at once. */
void dso_inherit_generated(struct aggregator *aggregator, const struct record *fork);
