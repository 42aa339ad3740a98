#include "tui/screen/panes/kinds.h"

#define BY(key) KEY_BIT(KEY_##key)

static const struct pane_kind symbols = { "Symbols", BY(SYMBOL) | BY(DSO),
					  .shown = { { KEY_SYMBOL, KEY_DSO }, 2 } };
static const struct pane_kind waits = {
	"Waits", BY(SYMBOL) | BY(COMM) | BY(REASON) | BY(WAKER) | BY(DSO),
	.shown = { { KEY_SYMBOL, KEY_COMM, KEY_REASON, KEY_WAKER, KEY_DSO }, 5 }
};
static const struct pane_kind lines = { "Source lines", BY(SRCLINE) | BY(SYMBOL),
					.shown = { { KEY_SRCLINE, KEY_SYMBOL }, 2 } };
static const struct pane_kind variables = { "Variables", BY(SYMBOL_DADDR),
					    .shown = { { KEY_SYMBOL_DADDR }, 1 } };
static const struct pane_kind cache_lines = { "Cache lines", BY(DCACHELINE),
					      .shown = { { KEY_DCACHELINE }, 1 } };

static const struct pane_kind lower_kinds[] = {
	{ "DSOs", BY(DSO), .shown = { { KEY_DSO }, 1 } },
	{ "Processes", BY(PID), .shown = { { KEY_COMM, KEY_PID, KEY_CGROUP }, 3 } },
	{ "Threads", BY(TID), .shown = { { KEY_COMM, KEY_TID, KEY_PID }, 3 } },
	{ "Cgroups", BY(CGROUP), .shown = { { KEY_CGROUP }, 1 } },
	{ "Reasons", BY(REASON), .shown = { { KEY_REASON }, 1 } }, /* the last: only for waits */
};

struct pane_kind kind_of_main_pane(const struct app *app, size_t choice)
{
	const bool has_data = app->event && app->event->has_data_address;
	const struct pane_kind *const offered[] = { app->waiting ? &waits : NULL, &symbols, &lines,
						    has_data ? &variables : NULL,
						    has_data ? &cache_lines : NULL };
	const unsigned sort_keys = key_list_bits(&app->options->keys);
	struct pane_kind kinds[1 + COUNT_OF(offered)] = {
		{ sort_keys & BY(SYMBOL) ? symbols.title : "Samples", sort_keys,
		  .shown = app->options->keys }
	};
	size_t count = sort_keys != 0;

	/* What --sort asked for comes first, and only once. */
	for (size_t i = 0; i < COUNT_OF(offered); i++)
		if (offered[i] && offered[i]->keys == sort_keys)
			kinds[0] = *offered[i];
		else if (offered[i])
			kinds[count++] = *offered[i];
	return kinds[choice % count];
}

struct pane_kind kind_of_lower_pane(const struct app *app, size_t choice)
{
	return lower_kinds[choice % (COUNT_OF(lower_kinds) - !app->waiting)];
}
