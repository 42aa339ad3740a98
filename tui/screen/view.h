/* What fills the screen between the header and the footer. Each step of the breadcrumb is one. */
#pragma once

#include "core/query/keys.h"
#include "tui/screen/terminal/input.h"
#include "tui/screen/widgets/grid.h"

struct app;
struct view;

struct binding {
	int key;
	int argument;
};

/* The help screen and the footer's hints are made from these. Lists end with a zeroed one. */
struct action {
	struct binding bindings[4];
	void (*run)(struct app *app, int argument);
	const char *help;
	const char *hint; /* a word for the footer, or NULL */
};

/* What the selected row is about. It borrows from the view, until the next change. */
struct pick {
	struct scope scope; /* the view's, narrowed to the row */
	struct cpuset cpus; /* room for the scope's */
	struct dso *dso;    /* or NULL */
	bool has_function;
	struct function function;
};

/* The detail line. All are raw, to be freed, and may be NULL. */
struct description {
	char *name; /* shown whole, on a few lines if need be */
	char *path; /* loses its start to make room for the facts */
	char *facts;
};

/* Only hints, draw and destroy are always needed. */
struct view_type {
	const char *title; /* over its keys on the help screen */
	const char *place; /* "the flame graph (F)", for a key that works only there */
	const struct action *actions;
	const char *hints; /* the keys that the footer names, as far as it has room */
	bool needs_stacks;
	bool hides_notice; /* it has no figures that one would bear on */
	/* Queries again if the app's version has changed. Comes before each of the others. */
	void (*update)(struct view *view, struct app *app);
	void (*draw)(struct view *view, struct app *app, struct rect area);
	/* The one in focus, which moves, sorts, filters and takes clicks. */
	struct grid *(*grid)(struct view *view);
	/* These three stand in for the grid. A click returns whether it chose a row. */
	void (*move)(struct view *view, enum motion motion);
	bool (*click)(struct view *view, struct app *app, int y, int x);
	char *(*filter)(struct view *view);
	bool (*pick)(struct view *view, struct pick *pick);
	void (*describe)(struct view *view, struct description *description);
	void (*destroy)(struct view *view);
};

struct view {
	const struct view_type *type;
	char *label;
	bool moves_sideways;
	bool names_reason;  /* its label does, so the step is void once waits are left */
	struct scope scope; /* points to the rest */
	struct cpuset cpus;
	char *cgroup, *comm;
};

/* A function that outlasts the query that found it. */
struct subject {
	struct function function;
	char *mangled, *text;
};

void subject_init(struct subject *subject, const struct function *function, bool demangle);
void subject_deinit(struct subject *subject);

/* Narrows the pick's scope to those of its CPUs that are in the set. */
void pick_cpus(struct pick *pick, const struct cpuset *cpus);
void pick_function(struct pick *pick, const struct function *function);
/* Narrows it by the row's value for each key that a scope can express. */
void pick_row(struct pick *pick, const struct row *row, unsigned keys);
/* What the breadcrumb calls a row of processes or threads, or another's first key. To be freed. */
char *row_label(const struct app *app, const struct row *row, unsigned keys);
