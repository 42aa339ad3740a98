#include "core/symbols/symbols.h"

#include "core/symbols/builder.h"

struct symbols *symbols_create(const char *origin)
{
	struct symbols *symbols = NEW(struct symbols);

	symbols->references = 1;
	symbols->origin = origin;
	return symbols;
}

struct symbols *symbols_hold(struct symbols *symbols)
{
	if (symbols)
		symbols->references++;
	return symbols;
}

void symbols_release(struct symbols *symbols)
{
	if (!symbols || --symbols->references)
		return;
	symtab_release(symbols->functions);
	symtab_release(symbols->variables);
	array_free(&symbols->segments);
	free(symbols->path);
	free(symbols->advice);
	free(symbols);
}

uint64_t symbols_address(const struct symbols *symbols, uint64_t offset)
{
	array_each(segment, &symbols->segments)
		if (offset - segment->offset < segment->size)
			return offset - segment->offset + segment->address;
	return offset;
}

uint64_t symbols_base(const struct symbols *symbols)
{
	const struct segment *first = symbols->segments.items;

	return symbols->segments.count ? first->address - first->offset : 0;
}

char *build_id_text(const struct build_id *id)
{
	if (!id || !id->size)
		return NULL;
	char *text = mem_alloc(2 * id->size + 1, 1);

	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < MAX(a->size, b->size); i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return a->size && b->size;
}
