#include "tui/screen/state/mode.h"

#define BY(key) KEY_BIT(KEY_##key)

static const struct pane_spec symbols = { "Symbols", BY(SYMBOL) | BY(DSO),
					  .shown = { { KEY_SYMBOL, KEY_DSO }, 2 } };
static const struct pane_spec waits = { "Waits", BY(CALLER) | BY(COMM) | BY(REASON),
					.shown = { { KEY_CALLER, KEY_COMM, KEY_REASON,
						     KEY_WAKER_CALLER, KEY_WAKER, KEY_SYMBOL },
						   6 } };
static const struct pane_spec lines = { "Source lines", BY(SRCLINE) | BY(SYMBOL),
					.shown = { { KEY_SRCLINE, KEY_SYMBOL }, 2 } };
static const struct pane_spec variables = { "Variables", BY(SYMBOL_DADDR),
					    .shown = { { KEY_SYMBOL_DADDR }, 1 } };
static const struct pane_spec cache_lines = { "Cache lines", BY(DCACHELINE),
					      .shown = { { KEY_DCACHELINE }, 1 } };

static const struct pane_spec lower_panes[] = {
	{ "DSOs", BY(DSO), .shown = { { KEY_DSO }, 1 } },
	{ "Processes", BY(PID), .shown = { { KEY_PID }, 1 } },
	{ "Threads", BY(TID), .shown = { { KEY_COMM, KEY_TID, KEY_PID }, 3 } },
	{ "Cgroups", BY(CGROUP), .shown = { { KEY_CGROUP }, 1 } },
};
static const struct pane_spec reasons = { "Reasons", BY(REASON), .shown = { { KEY_REASON }, 1 } };

const struct display_mode on_cpu_mode = {
	.flame_title = "Flame graph",
	.starting_text = "Waiting for the first samples.",
	.unmeasured_text = "This event was not sampled at this time. E shows the next.",
	.empty_text = "No samples in this scope at this time.",
};

const struct display_mode off_cpu_mode = {
	.on_request = true,
	.implies_stacks = true,
	.event_label = OFF_CPU_EVENT,
	.flame_title = "Flame graph of waits",
	.starting_text = "Starting to measure waits.",
	.unmeasured_text = "Waits were not measured at this time. o goes back to CPU time.",
	.empty_text = "Nothing waited in this scope at this time.",
	.first_main_pane = &waits,
	.last_lower_pane = &reasons,
};

struct pane_spec pane_spec_by(struct pane_spec spec, enum key wanted)
{
	const enum key other = wanted == KEY_SYMBOL ? KEY_FUNCTION : KEY_SYMBOL;

	if ((spec.keys & FUNCTION_KEYS) != KEY_BIT(other))
		return spec;
	spec.keys ^= FUNCTION_KEYS;
	for (size_t i = 0; i < spec.shown.count; i++)
		if (spec.shown.keys[i] == other)
			spec.shown.keys[i] = wanted;
	if (spec.title == symbols.title && wanted == KEY_FUNCTION)
		spec.title = "Functions";
	return spec;
}

struct pane_spec mode_main_pane(const struct display_mode *mode, const struct sampled_event *event,
				const struct key_list *sort, size_t choice)
{
	const bool has_data = event && event->has_data_address;
	const struct pane_spec *const presets[] = { mode->first_main_pane, &symbols, &lines,
						    has_data ? &variables : NULL,
						    has_data ? &cache_lines : NULL };
	const struct pane_spec sorted = { key_list_bits(sort) & FUNCTION_KEYS ? symbols.title
									      : "Samples",
					  key_list_bits(sort), .shown = *sort };
	struct pane_spec specs[1 + COUNT_OF(presets)] = { pane_spec_by(sorted, KEY_SYMBOL) };
	const unsigned sort_keys = specs[0].keys;
	size_t count = sort_keys != 0;

	/* What --sort asked for comes first, and only once. */
	for (size_t i = 0; i < COUNT_OF(presets); i++)
		if (presets[i])
			specs[presets[i]->keys == sort_keys ? 0 : count++] = *presets[i];
	return specs[choice % count];
}

struct pane_spec mode_lower_pane(const struct display_mode *mode, size_t choice)
{
	choice %= COUNT_OF(lower_panes) + (mode->last_lower_pane != NULL);
	return choice < COUNT_OF(lower_panes) ? lower_panes[choice] : *mode->last_lower_pane;
}
