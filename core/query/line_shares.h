/* Which lines of a runtime's function the samples pass through. */
#pragma once

#include "core/query/query.h"

struct line_share {
	uint32_t number; /* 0 if unknown */
	struct amount self, callees;
};

struct line_shares {
	ARRAY(struct line_share) lines; /* by number */
	struct amount total;		/* of all lines, with their callees */
	struct source_user user;	/* of the latest sample that has the function at all */
};

/* Callees count only with query.children. In a recursion, the innermost call gets the sample. */
void line_shares_init(struct line_shares *shares, const struct query *query,
		      const struct function *function);
void line_shares_deinit(struct line_shares *shares);
