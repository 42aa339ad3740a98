#include "sources/symbolize/jit/codes.h"

void codes_inherit(struct codes *codes, struct codes *from, uint64_t forked)
{
	size_t earlier = 0, later = from->count;

	array_each(mark, &from->marks) {
		if (mark->by <= forked)
			earlier = mark->count;
		else if (forked && mark->since > forked)
			later = MIN(later, mark->count - 1);
	}
	codes->settled = symtab_hold(codes_settle(from));
	if (earlier < from->count) {
		codes->growing = symtab_create_generated(codes->settled);
		symtab_rewind(codes->growing, earlier, later);
		codes_settle(codes);
	}
	codes->count = from->count;
	codes->all_inherited = true;
	codes_mark(codes, 0, 0);
}

void codes_mark(struct codes *codes, uint64_t since, uint64_t by)
{
	if (codes->count >
	    (codes->marks.count ? codes->marks.items[codes->marks.count - 1].count : 0))
		array_push(&codes->marks, (struct codes_mark){ codes->count, since, by });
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
	codes->largest = MAX(codes->largest, symbol->size);
	codes->full = !symtab_add(codes->growing, symbol);
	codes->count += !codes->full;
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
	array_free(&codes->marks);
	*codes = (struct codes){};
}
