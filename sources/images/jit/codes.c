#include "sources/images/jit/codes.h"

void codes_inherit(struct codes *codes, struct codes *from, bool dated)
{
	codes->settled = symtab_hold(codes_settle(from));
	codes->least_birth = codes->last_birth = dated ? from->last_birth : 0;
}

void codes_add(struct codes *codes, const struct new_symbol *symbol)
{
	struct new_symbol dated = *symbol;

	if (!symbol->size || !symbol->length || codes->full)
		return;
	if (!codes->growing)
		codes->growing = symtab_create_generated(codes->settled);
	dated.born = MAX(dated.born, codes->least_birth);
	codes->last_birth = MAX(codes->last_birth, dated.born);
	codes->full = !symtab_add(codes->growing, &dated);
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
