#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/small_catalog.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct catalog *catalog;
	autofree char *text = mem_strndup((const char *)data, size);
	CLEANUP(event_list_deinit) struct event_list list = {};
	struct error error = {};

	catalog = catalog ? catalog : small_catalog_open();
	if (!catalog_parse_events(catalog, text, &list, &error))
		assert(*error.text && !list.all.count);
	array_each(event, &list.all) {
		assert(*event->name && (event->tool || event->parts.count));
		assert(event_table_info(&catalog->events, event).family);
		array_each(part, &event->parts)
			free(event_code_name(&part->code, &event->modifiers));
	}
	return 0;
}
