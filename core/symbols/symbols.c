#include "core/symbols/builder.h"

struct symbols *symbols_create(const char *origin)
{
	struct symbols *symbols = NEW(struct symbols);

	symbols->references = 1;
	symbols->info.origin = origin;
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
	symbol_info_deinit(&symbols->info);
	free(symbols);
}
