#include "tui/screen/panes/name_cache.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/query/keys.h"

#define SLICE (12 * MILLISECOND)

enum {
	ROWS_A_CLOCK_READ = 256
};

void name_cache_deinit(struct name_cache *cache)
{
	array_each(entry, &cache->by_id.entries)
		free(entry->pointer);
	idmap_deinit(&cache->by_id);
	array_free(&cache->of_row);
}

void name_cache_restart(struct name_cache *cache, const struct table *table)
{
	cache->of_row.count = 0;
	if (cache->by_id.entries.count > 2 * table->rows.count)
		name_cache_deinit(cache);
}

void name_cache_advance(struct name_cache *cache, const struct table *table, bool demangle)
{
	const uint64_t deadline = clock_now() + SLICE;

	for (size_t made = 0; cache->of_row.count < table->rows.count;) {
		const struct row *row = &table->rows.items[cache->of_row.count];
		struct idmap_entry *entry = idmap_put(&cache->by_id, row->id);
		const bool known = entry->pointer;

		entry->pointer = entry->pointer ?: row_text(row, KEY_SYMBOL, demangle);
		if (!known && text_equal(entry->pointer, LOADING_TEXT))
			free(TAKE(entry->pointer));
		array_push(&cache->of_row, entry->pointer ?: LOADING_TEXT);
		if (!known && ++made % ROWS_A_CLOCK_READ == 0 && clock_now() > deadline)
			return;
	}
}
