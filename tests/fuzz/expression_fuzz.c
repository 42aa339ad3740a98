/* Each line is an argument of -M. */
#include "core/pmu/selection.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/small_catalog.h"

#include <assert.h>
#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct aggregate_event events[] = { { .name = "cs" }, { .name = "faults" } };
	struct reading readings[] = { { 0, true, false }, { 7, true, false } };
	const struct aggregate aggregate = { .events = { events, COUNT_OF(events), 0 } };
	struct catalog *catalog = small_catalog_open();
	struct selection *selection = selection_create(catalog, NULL);
	autofree char *text = mem_strndup((const char *)data, size);
	size_t count;

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		struct error error = {};
		const bool added = selection_add_metric(selection, line, &error);

		assert(added || *error.text);
	}
	selection_columns(selection, &count);
	for (size_t i = 0; i < count; i++) {
		const struct reading reading = selection_evaluate(
			selection, i, &aggregate, &(struct aggregate_row){ .readings = readings });

		assert(isfinite(reading.value));
	}
	selection_destroy(selection);
	catalog_destroy(catalog);
	return 0;
}
