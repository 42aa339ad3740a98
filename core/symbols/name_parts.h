/* The grammar of demangled names, as far as matching and shortening need it. */
#pragma once

#include "core/base/common.h"

/*
 *	void shop::Cart<int>::add<long>(long) const [clone .cold]
 *	     ^start              ^     ^     ^parameters_end
 *	                  bare_end     end
 */
struct name_parts {
	const char *start, *bare_end, *end, *parameters_end;
};

struct name_parts name_parts_of(const char *name);
/* Steps over a word, an operator's name, a whole bracketed group, or else one byte. */
const char *name_next_token(const char *at);
