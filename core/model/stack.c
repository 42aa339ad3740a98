#include "core/model/stack.h"

#include "core/model/dso_symbols.h"

#include <assert.h>

static const struct frame *compiled_frame(const struct frame *frame)
{
	while (frame && frame->caller)
		frame = frame->caller;
	return frame;
}

const struct frame *interval_frame(const struct interval *interval, struct frame_ref ref)
{
	const struct frame *frame = interval->answers->frames[ref.location];

	if (!ref.inlined)
		return compiled_frame(frame);
	/* The list may have grown shorter since the reference was made. */
	for (uint32_t i = 1; i < ref.inlined && frame && frame->caller; i++)
		frame = frame->caller;
	return frame;
}

uint64_t interval_address(const struct interval *interval, uint32_t location)
{
	return symbol_info_address(&interval_dso(interval, location)->symbols->info,
				   &interval->locations.items[location]);
}

/* Each address outside any function is a row of its own. */
static uint64_t compiled_function_id(const struct interval *interval, uint32_t location)
{
	const struct dso *dso = interval_dso(interval, location);
	const struct frame *frame = compiled_frame(interval->answers->frames[location]);

	return frame && frame->kind == FUNCTION_ADDRESS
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
			answers->frames[indices[i]] = info && info->opaque ? NULL : frames[i];
			answers->has_inlined |= frames[i] && frames[i]->caller;
			answers->function_ids[indices[i]] =
				compiled_function_id(interval, indices[i]);
		}
	}
}

static bool is_stale(const struct interval *interval, size_t dso)
{
	return interval->answers->generations[dso] !=
	       interval->dsos.items[dso]->symbols->generation + 1;
}

/* A counting sort gathers the locations of each DSO. */
static void symbolize_stale(const struct interval *interval)
{
	autofree uint32_t *ends = mem_alloc(interval->dsos.count + 1, sizeof(*ends));
	autofree uint32_t *indices = mem_resize(NULL, interval->locations.count, sizeof(*indices));

	array_each(location, &interval->locations)
		ends[location->dso + 1]++;
	for (size_t i = 0; i < interval->dsos.count; i++)
		ends[i + 1] += ends[i];
	for (uint32_t i = 0; i < interval->locations.count; i++)
		indices[ends[interval->locations.items[i].dso]++] = i;
	for (size_t i = 0, first = 0; i < interval->dsos.count; first = ends[i++]) {
		const struct dso *dso = interval->dsos.items[i];

		if (is_stale(interval, i))
			symbolize_batch(interval, dso, indices + first, ends[i] - first);
		interval->answers->generations[i] = dso->symbols->generation + 1;
	}
}

void interval_symbolize(const struct interval *interval)
{
	struct interval_answers *answers = interval->answers;
	const size_t count = interval->locations.count;

	assert(answers); /* only a sealed interval has them */
	if (!answers->generations) {
		answers->generations = mem_alloc(interval->dsos.count, sizeof(unsigned));
		answers->function_ids = mem_resize(NULL, count, sizeof(*answers->function_ids));
		answers->frames = answers->frames ?: mem_alloc(count, sizeof(*answers->frames));
	}
	for (size_t i = 0; i < interval->dsos.count; i++)
		if (is_stale(interval, i))
			symbolize_stale(interval);
}
