/* All that differs between showing time on the CPUs and time off them. */
#pragma once

#include "core/query/keys.h"

/* What a pane of samples lists. */
struct pane_spec {
	const char *title;
	unsigned keys; /* KEY_BITs that the rows are summed by */
	enum relation relation;
	struct key_list shown; /* the keys' columns and any that follow from them, the name first */
};

struct display_mode {
	bool on_request;	 /* it shows the events that have this trait */
	bool implies_stacks;	 /* its samples have stacks whether or not those are turned on */
	const char *event_label; /* for the header; NULL gives the event's name and rate */
	const char *flame_title;
	const char *starting_text, *unmeasured_text, *empty_text;  /* why a pane is empty */
	const struct pane_spec *first_main_pane, *last_lower_pane; /* beyond the usual; or NULL */
};

/* Such a pane shows each row's usual waker, and how often and how long it waits. */
static inline bool pane_lists_waits(const struct pane_spec *spec)
{
	return spec->keys & KEY_BIT(KEY_CALLER);
}

extern const struct display_mode on_cpu_mode, off_cpu_mode;

/* The nth choice for each of the overview's panes, wrapping around. The event may be NULL. */
struct pane_spec mode_main_pane(const struct display_mode *mode, const struct sampled_event *event,
				const struct key_list *sort, size_t choice);
/* The same pane with source functions in place of compiled ones, or the other way round. */
struct pane_spec pane_spec_by(struct pane_spec spec, enum key wanted);
struct pane_spec mode_lower_pane(const struct display_mode *mode, size_t choice);
