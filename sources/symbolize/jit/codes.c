#include "sources/symbolize/jit/codes.h"

void codes_inherit(struct codes *codes, struct codes *from)
{
	codes->settled = symtab_hold(codes_settle(from));
	codes->all_inherited = true;
}

void codes_add(struct codes *codes, const struct new_symbol *symbol)
{
	if (!symbol->size || !symbol->length || codes->full)
		return;
	if (!codes->growing)
		codes->growing = symtab_create_generated(codes->settled);
	if (codes->all_inherited)
		symtab_forget_births(codes->growing);
	codes->all_inherited = false;
	codes->full = !symtab_add(codes->growing, symbol);
}

bool codes_have(const struct codes *codes, const struct new_symbol *symbol)
{
	struct symbol known;

	return symtab_find(codes->settled, symbol->start, UINT32_MAX, &known) &&
	       known.start == symbol->start && known.end - known.start == symbol->size &&
	       strlen(known.name) == symbol->length &&
	       memcmp(known.name, symbol->name, symbol->length) == 0;
}

struct symtab *codes_settle(struct codes *codes)
{
	if (codes->growing) {
		symtab_finish(codes->growing);
		symtab_release(codes->settled);
		codes->settled = TAKE(codes->growing);
	}
	return codes->settled;
}

void codes_deinit(struct codes *codes)
{
	symtab_release(codes->settled);
	symtab_release(codes->growing);
	*codes = (struct codes){};
}
