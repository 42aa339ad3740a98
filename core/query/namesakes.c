#include "core/query/namesakes.h"

#include "core/base/text.h"
#include "core/symbols/source_paths.h"

void namesakes_add(struct namesakes *namesakes, const struct interval *interval, uint32_t location)
{
	if (interval_dso(interval, location)->kind != DSO_PACKAGE)
		return;

	const struct frame_ref whole = { .location = location };
	const size_t known = namesakes->marks.entries.count;

	idmap_put(&namesakes->marks, interval_function_id(interval, whole));
	if (namesakes->marks.entries.count > known && interval_frame(interval, whole))
		array_push(&namesakes->functions, function_at(interval, whole));
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return strcmp(a->name, b->name)
		       ?: strcmp(a->file ?: "", b->file ?: "")
		       ?: COMPARE(a->first_line, b->first_line);
}

/* The functions have one name, and are in order. */
static void mark_all(struct namesakes *namesakes, const struct function *functions, size_t count)
{
	CLEANUP(source_paths_deinit) struct source_paths paths = {};

	for (size_t i = 0; i < count; i++)
		source_paths_add(&paths, functions[i].file ?: "?");
	for (size_t i = 0; i < count; i++) {
		const struct function *function = &functions[i];
		bool shares_file = false, shares_line = false;

		for (size_t j = i - !!i; j < MIN(i + 2, count); j++) {
			if (j != i && text_equal(functions[j].file, function->file)) {
				shares_file = true;
				shares_line |= functions[j].first_line == function->first_line;
			}
		}

		autofree char *line = shares_file ? mem_printf(":%u", function->first_line) : NULL;

		idmap_put(&namesakes->marks, function->id)->pointer = mem_printf(
			"(%s%s%s%s)", source_paths_shorten(&paths, function->file ?: "?"),
			line ?: "", shares_line ? " in " : "",
			shares_line ? function->dso->name : "");
	}
}

void namesakes_finish(struct namesakes *namesakes)
{
	const struct function *functions = namesakes->functions.items;
	const size_t count = namesakes->functions.count;

	array_sort(&namesakes->functions, compare_functions);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1;
		     end < count && text_equal(functions[first].name, functions[end].name);)
			end++;
		if (end - first > 1)
			mark_all(namesakes, &functions[first], end - first);
	}
	array_free(&namesakes->functions);
}

const char *namesakes_mark(const struct namesakes *namesakes, const struct function *function)
{
	return idmap_pointer(&namesakes->marks, function->id);
}

char *namesakes_qualify(const struct namesakes *namesakes, const struct function *function,
			char *name)
{
	const char *mark = namesakes_mark(namesakes, function);
	autofree char *plain = name;

	return mark ? mem_printf("%s %s", plain, mark) : TAKE(plain);
}

void namesakes_deinit(struct namesakes *namesakes)
{
	array_each(entry, &namesakes->marks.entries)
		free(entry->pointer);
	idmap_deinit(&namesakes->marks);
	array_free(&namesakes->functions);
}
