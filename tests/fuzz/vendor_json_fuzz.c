#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/small_catalog.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct catalog *catalog = small_catalog_open();
	struct error error;
	size_t count;

	if (catalog_read_vendor_text(catalog, (const char *)data, size, &error)) {
		const struct catalog_entry *entries = catalog_entries(catalog, &count);

		for (size_t i = 0; i < count; i++)
			catalog_entry_works(catalog, &entries[i]);
	}
	catalog_destroy(catalog);
	return 0;
}
