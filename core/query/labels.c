#include "core/query/labels.h"

#include <inttypes.h>

/* Ways to tell DSOs of one name apart, the best first. NULL where one does not apply. */
static char *mark_by_process(const struct dso *dso)
{
	return dso->pid == NO_ID ? NULL : mem_printf("%d", dso->pid);
}

static char *mark_by_folder(const struct dso *dso)
{
	const char *end = dso->path ? strrchr(dso->path, '/') : NULL;
	const char *slash = end ? memrchr(dso->path, '/', end - dso->path) : NULL;

	return slash ? mem_strndup(slash + 1, end - slash) : NULL;
}

static char *mark_by_build(const struct dso *dso)
{
	const struct build_id *id = dso_build_id(dso);

	return id ? mem_printf("%02x%02x%02x", id->bytes[0], id->bytes[1], id->bytes[2]) : NULL;
}

static char *mark_by_inode(const struct dso *dso)
{
	return dso->path && dso->id.inode ? mem_printf("inode %" PRIu64, dso->id.inode) : NULL;
}

static char *mark_by_serial(const struct dso *dso)
{
	return mem_printf("#%" PRIu64, dso->serial);
}

typedef char *marker(const struct dso *dso);

static bool distinguishes(marker *mark, struct dso *const *dsos, size_t count)
{
	struct stringset marks = {};

	for (size_t i = 0; i < count; i++) {
		autofree char *text = mark(dsos[i]);

		if (text)
			stringset_add(&marks, text);
	}

	const bool distinct = marks.texts.count == count;

	stringset_deinit(&marks);
	return distinct;
}

static void label_namesakes(struct labels *labels, struct dso *const *dsos, size_t count)
{
	static marker *const markers[] = { mark_by_process, mark_by_folder, mark_by_build,
					   mark_by_inode, mark_by_serial };
	size_t chosen = 0;

	while (chosen + 1 < COUNT_OF(markers) && !distinguishes(markers[chosen], dsos, count))
		chosen++;
	for (size_t i = 0; i < count; i++) {
		autofree char *mark = markers[chosen](dsos[i]);

		idmap_put(&labels->by_serial, dsos[i]->serial)->pointer =
			mem_printf("%s (%s)", dsos[i]->name, mark);
	}
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct dso *const *)left)->name, (*(struct dso *const *)right)->name);
}

static void add_functions(struct labels *labels, const struct interval *interval)
{
	bool has_packages = false;

	array_each(dso, &interval->dsos)
		has_packages |= (*dso)->kind == DSO_PACKAGE;
	if (!has_packages)
		return;
	labels->has_packages = true;
	interval_symbolize(interval);
	for (uint32_t i = 0; i < interval->locations.count; i++)
		namesakes_add(&labels->functions, interval, i);
}

void labels_init(struct labels *labels, const struct span *span)
{
	ARRAY(struct dso *) dsos = {};
	struct idmap seen = {};

	*labels = (struct labels){};
	array_each(interval, &span->intervals)
		add_functions(labels, *interval);
	namesakes_finish(&labels->functions);
	/* One with no symbols is only mapped as data, or not loaded yet. */
	array_each(interval, &span->intervals)
		array_each(dso, &(*interval)->dsos)
			if (dso_symbol_info(*dso) && !idmap_put(&seen, (*dso)->serial)->number++)
				array_push(&dsos, *dso);
	array_sort(&dsos, compare_names);
	for (size_t first = 0, end; first < dsos.count; first = end) {
		for (end = first + 1;
		     end < dsos.count && compare_names(&dsos.items[first], &dsos.items[end]) == 0;)
			end++;
		if (end - first > 1)
			label_namesakes(labels, &dsos.items[first], end - first);
	}
	array_free(&dsos);
	idmap_deinit(&seen);
}

void labels_init_across(struct labels *labels, const struct span *baseline, const struct span *span)
{
	struct span both = {};

	array_each(interval, &baseline->intervals)
		array_push(&both.intervals, *interval);
	array_each(interval, &span->intervals)
		array_push(&both.intervals, *interval);
	labels_init(labels, &both);
	array_free(&both.intervals);
}

void labels_deinit(struct labels *labels)
{
	array_each(entry, &labels->by_serial.entries)
		free(entry->pointer);
	idmap_deinit(&labels->by_serial);
	namesakes_deinit(&labels->functions);
}

const char *dso_label(const struct labels *labels, const struct dso *dso)
{
	return idmap_pointer(&labels->by_serial, dso->serial) ?: dso->name;
}

struct unnamed_weights {
	struct idmap weights; /* by the DSO's symbol_info */
	uint64_t total;
};

static void weigh_nameless(const struct interval *interval, const struct cell *cell, void *context)
{
	struct unnamed_weights *nameless = context;
	const struct frame_ref leaf = cell_leaf(interval, cell);
	const struct frame *frame = interval_frame(interval, leaf);

	nameless->total += cell->weight;
	if (!frame || frame->kind == FUNCTION_UNNAMED || frame->kind == FUNCTION_ADDRESS)
		idmap_put(&nameless->weights,
			  (uintptr_t)dso_symbol_info(interval_dso(interval, leaf.location)))
			->number += cell->weight;
}

static int compare_weights(const void *left, const void *right)
{
	return COMPARE(((const struct idmap_entry *)right)->number,
		       ((const struct idmap_entry *)left)->number);
}

static bool has_advice(const struct span *span)
{
	array_each(interval, &span->intervals)
		array_each(dso, &(*interval)->dsos)
			if (dso_symbol_info(*dso) && dso_symbol_info(*dso)->advice)
				return true;
	return false;
}

static bool is_standing(const struct notice_list *standing, const char *advice)
{
	for (size_t i = 0; standing && i < standing->all.count; i++)
		if (strcmp(standing->all.items[i].topic, advice) == 0)
			return true;
	return false;
}

void query_advice(const struct query *query, const struct notice_list *standing,
		  struct notice_list *notices)
{
	enum {
		NOTICEABLE_PART = 100,
		LINGERING_PART = 400,
	};
	struct unnamed_weights nameless = {};

	if (!has_advice(query->span))
		return;
	query_each_cell(query, weigh_nameless, &nameless);
	array_sort(&nameless.weights.entries, compare_weights);
	array_each(entry, &nameless.weights.entries) {
		const struct symbol_info *info = (const struct symbol_info *)(uintptr_t)entry->key;

		/* The advice is also the topic, so two copies of a file give one notice. */
		if (info && info->advice &&
		    entry->number >= nameless.total / (is_standing(standing, info->advice)
							       ? LINGERING_PART
							       : NOTICEABLE_PART))
			notice_list_add(notices, NOTICE_HINT, info->advice, "%s", info->advice);
	}
	idmap_deinit(&nameless.weights);
}
