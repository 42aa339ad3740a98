/* What fills the screen between the header and the footer, and the stack of those that are open. */
#pragma once

#include "tui/screen/panes/pane.h"
#include "tui/screen/terminal/input.h"

struct app;
struct view;

struct key_binding {
	int key;
	int argument;
};

/* The help screen and the footer's hints are made from these. Lists end with a zeroed one. */
struct action {
	struct key_binding bindings[4];
	void (*run)(struct app *app, int argument);
	const char *help;
	const char *hint; /* a word for the footer, or NULL */
};

/* Only hints and draw are always needed. */
struct view_type {
	const char *title; /* over its keys on the help screen */
	const char *name;  /* "the flame graph (F)", for messages */
	const struct action *actions;
	const char *hints;	     /* the keys that the footer names, as far as they fit */
	const char *first_hints;     /* in their place where there is no step back; or NULL */
	const char *recording_hints; /* the same, for a .ptop file or folder */
	bool needs_stacks;
	bool leaves_scope; /* the views that it opens are not narrowed by those before it */
	bool hides_notice; /* it has no figures that a notice could be about */
	/* Queries again if the profile's generation has changed. Runs before each of the others. */
	void (*update)(struct view *view, struct app *app);
	void (*draw)(struct view *view, struct app *app, struct rect area);
	/* These two override the grid. A click returns whether it chose a row. */
	void (*move)(struct view *view, enum motion motion);
	bool (*click)(struct view *view, struct app *app, int y, int x);
	bool (*get_selected)(struct view *view, struct selected_row *selected);
	void (*describe)(struct view *view, struct description *description);
	/* For a view with several: the nth of its grids, or NULL after the last. */
	const struct grid *(*grid_at)(struct view *view, size_t index);
	void (*deinit)(struct view *view);
};

struct view {
	const struct view_type *type;
	char *label;	   /* its step of the breadcrumb */
	struct grid *grid; /* the one in focus, which takes keys and clicks; or NULL */
	char *search;	   /* what `/` edits where there is no grid, of FILTER_SIZE; or NULL */
	bool moves_sideways;
	bool label_is_dotted; /* it is the name of a runtime's function */
	bool label_is_reason; /* the label names a wait reason, which on-CPU time lacks */
	struct owned_scope own;
};

/* The struct that a view is the start of. The stack frees it through the view. */
#define VIEW_AS(type, pointer)                                                                     \
	({                                                                                         \
		_Static_assert(offsetof(type, view) == 0, "view must come first");                 \
		(type *)(pointer);                                                                 \
	})

/* The first is the overview of everything, which is never popped. The last is on the screen. */
struct view_stack {
	struct view **items;
	size_t count, capacity;
};

/* A function that outlasts the query that found it. */
struct function_ref {
	struct function function;
	char *mangled, *text;
};

static inline char *view_filter(const struct view *view)
{
	return view->grid ? view->grid->filter : view->search;
}

/* Takes the view and the label, and copies the scope. */
void view_stack_push(struct view_stack *stack, struct view *view, char *label,
		     const struct scope *scope);
void view_stack_remove(struct view_stack *stack, size_t index);
/* Takes wait reasons out of all scopes, and removes the views that narrowed by nothing else. */
void view_stack_drop_reasons(struct view_stack *stack);

/* The first of the steps that lead to the top view's scope. */
size_t view_stack_origin(const struct view_stack *stack);

static inline struct view *view_stack_top(const struct view_stack *stack)
{
	return stack->items[stack->count - 1];
}

void function_ref_init(struct function_ref *ref, const struct function *function, bool demangle);
void function_ref_deinit(struct function_ref *ref);
