#include "core/model/stack.h"

#include "core/model/dso_symbols.h"

#include <assert.h>

const struct frame *interval_frame(const struct interval *interval, struct frame_ref ref)
{
	return ref.frame ?: frame_compiled(interval->answers->frames[ref.location]);
}

bool interval_lacks_line(const struct interval *interval, uint32_t location)
{
	const struct frame *frame = interval->answers->frames[location];
	const struct dso *dso = interval_dso(interval, location);

	return frame ? frame->line_pending : dso->kind == DSO_FILE && !dso_symbol_info(dso);
}

uint64_t interval_address(const struct interval *interval, uint32_t location)
{
	return symbol_info_address(&interval_dso(interval, location)->symbols->info,
				   &interval->locations.items[location]);
}

static uint64_t compiled_function_id(const struct interval *interval, uint32_t location)
{
	const struct dso *dso = interval_dso(interval, location);
	const struct frame *frame = frame_compiled(interval->answers->frames[location]);

	return address_has_own_row(dso, frame)
		       ? hash_mix(~dso->serial, interval_address(interval, location)) | 1
		       : function_id_of(dso, frame);
}

/* The indices are of locations in one DSO. */
static void symbolize_batch(const struct interval *interval, const struct dso *dso,
			    const uint32_t *indices, size_t count)
{
	enum {
		BATCH = 512
	};
	const struct symbol_info *info = dso_symbol_info(dso);
	struct interval_answers *answers = interval->answers;
	struct location locations[BATCH];
	const struct frame *frames[BATCH];

	for (size_t size; (size = MIN(count, BATCH)); count -= size, indices += size) {
		for (size_t i = 0; i < size; i++) {
			locations[i] = interval->locations.items[indices[i]];
			frames[i] = answers->frames[indices[i]];
		}
		if (info && !info->opaque)
			dso->symbolizer->ops->symbolize(dso->symbolizer, locations, frames, size);
		for (size_t i = 0; i < size; i++) {
			const struct frame *frame = info && info->opaque ? NULL : frames[i];

			answers->version += frame != answers->frames[indices[i]];
			answers->frames[indices[i]] = frame;
			answers->function_ids[indices[i]] =
				compiled_function_id(interval, indices[i]);
		}
	}
}

static struct answered present_generations(const struct dso *dso)
{
	return (struct answered){ dso->symbols->generation + 1, dso->symbols->line_generation };
}

static bool is_stale(const struct interval *interval, size_t dso)
{
	const struct answered then = interval->answers->generations[dso];
	const struct answered now = present_generations(interval->dsos.items[dso]);

	return then.generation != now.generation || then.line_generation != now.line_generation;
}

/* New lines come at every refresh, and concern few of the older locations. */
static bool may_have_changed(const struct interval *interval, uint32_t location)
{
	const uint32_t dso = interval->locations.items[location].dso;

	return interval->answers->generations[dso].generation !=
		       present_generations(interval->dsos.items[dso]).generation ||
	       (is_stale(interval, dso) && interval_lacks_line(interval, location));
}

/* A counting sort gathers the locations of each DSO. */
static void symbolize_stale(const struct interval *interval)
{
	autofree uint32_t *ends = mem_alloc(interval->dsos.count + 1, sizeof(*ends));
	autofree uint32_t *stale = mem_resize(NULL, interval->locations.count, sizeof(*stale));
	autofree uint32_t *indices = mem_resize(NULL, interval->locations.count, sizeof(*indices));
	size_t count = 0;

	for (uint32_t i = 0; i < interval->locations.count; i++) {
		if (may_have_changed(interval, i)) {
			stale[count++] = i;
			ends[interval->locations.items[i].dso + 1]++;
		}
	}
	for (size_t i = 0; i < interval->dsos.count; i++)
		ends[i + 1] += ends[i];
	for (size_t i = 0; i < count; i++)
		indices[ends[interval->locations.items[stale[i]].dso]++] = stale[i];
	for (size_t i = 0, first = 0; i < interval->dsos.count; first = ends[i++]) {
		symbolize_batch(interval, interval->dsos.items[i], indices + first,
				ends[i] - first);
		interval->answers->generations[i] = present_generations(interval->dsos.items[i]);
	}
}

void interval_symbolize(const struct interval *interval)
{
	struct interval_answers *answers = interval->answers;
	const size_t count = interval->locations.count;

	assert(answers); /* only a sealed interval has them */
	if (!answers->generations) {
		answers->generations =
			mem_alloc(interval->dsos.count, sizeof(*answers->generations));
		answers->function_ids = mem_resize(NULL, count, sizeof(*answers->function_ids));
		answers->frames = answers->frames ?: mem_alloc(count, sizeof(*answers->frames));
	}
	for (size_t i = 0; i < interval->dsos.count; i++)
		if (is_stale(interval, i))
			symbolize_stale(interval);
}
