/* What all panes share: the title, the selected row, and what they say when empty. */
#pragma once

#include "tui/screen/state/profile.h"
#include "tui/screen/widgets/grid.h"

/* What the selected row stands for. It borrows from the pane, until the next generation. */
struct selected_row {
	struct scope scope; /* the profile's, narrowed to the row */
	struct cpuset cpus; /* storage for scope.cpus */
	struct dso *dso;    /* or NULL */
	bool has_function;
	struct function function;
};

/* The footer's line about the selected row. All are raw, to be freed, and may be NULL. */
struct description {
	char *name; /* shown whole, on a few lines if need be */
	char *path; /* loses its start if the details need the space */
	char *details;
	bool dotted; /* the name is that of a runtime's function */
};

struct title {
	const char *text;
	const char *filter, *remark; /* each may be NULL or empty */
	bool focused;
	bool dotted; /* the text is the name of a runtime's function */
	struct hidden_rows hidden;
};

/* Takes the first line of the area. */
void title_draw(struct rect *area, struct title title);
/* Returns the lines that it took. */
int explanation_draw(struct rect area, enum style style, const char *text);

/* Narrows the scope to those of its CPUs that are in the set. */
void selected_set_cpus(struct selected_row *selected, const struct cpuset *cpus);
void selected_set_function(struct selected_row *selected, const struct function *function);

/* All the waits of the row's caller, command and reason, whatever their leaves. */
struct scope selected_waits(const struct selected_row *selected, const struct scope *around);
/* "nginx: lock in flush", with those words before the function. To be freed. */
char *selected_waits_label(const struct selected_row *selected, const char *before, bool demangle);

enum style style_of_notice(const struct notice *notice);
/* If a recording has no intervals to show, says why and returns true. */
bool pane_draw_absence(const struct profile *profile, struct rect area);
/* Says why there are no samples to show. */
void pane_draw_empty(struct profile *profile, struct rect area, bool needs_stacks);
