/* The one table widget. It sorts, filters, selects and draws rows that its owner keeps. */
#pragma once

#include "core/base/array.h"
#include "tui/screen/terminal/pen.h"

enum {
	FILTER_SIZE = 512,
	GRID_HEAD_LINES = 2, /* the title and the headings */
};

enum motion {
	MOVE_UP,
	MOVE_DOWN,
	MOVE_LEFT,
	MOVE_RIGHT,
	MOVE_PAGE_UP,
	MOVE_PAGE_DOWN,
	MOVE_FIRST,
	MOVE_LAST,
};

/* How far a motion goes, given the distances of a line, a page and the whole. */
ptrdiff_t motion_distance(enum motion motion, ptrdiff_t line, ptrdiff_t page, ptrdiff_t all);

enum grid_sort {
	SORT_NEVER,
	SORT_FIGURE, /* descending */
	SORT_TEXT,   /* ascending */
	SORT_RISING, /* by figure, ascending */
};

struct grid_widths {
	int min, max; /* a max of 0 is no limit */
	int growth;   /* its part of the spare width */
};

struct grid_column {
	const char *title; /* also identifies it */
	int type;	   /* these two are the owner's */
	const void *data;
	enum grid_sort sort;
	bool presorted;	 /* the owner's rows already come in its order */
	bool preferred;	 /* sorts until the user chooses, ahead of a presorted one */
	bool filterable; /* the filter looks at its text */
	bool right;
	struct grid_widths widths;
	int priority; /* the lowest is dropped first */
	int x, width; /* as last drawn; 0 wide if it was dropped */
};

struct grid;

/* Rows are indexed as the owner keeps them. Only id and draw are always needed. */
struct grid_rows {
	uint64_t (*id)(const struct grid *grid, size_t row);
	void (*draw)(const struct grid *grid, size_t row, const struct grid_column *column,
		     struct pen *pen);
	double (*figure)(const struct grid *grid, size_t row, const struct grid_column *column);
	/* To be freed, or NULL. */
	char *(*text)(const struct grid *grid, size_t row, const struct grid_column *column);
	/* Sums up the rows from a position on, which do not fit. */
	void (*draw_rest)(const struct grid *grid, size_t first, const struct grid_column *column,
			  struct pen *pen);
};

/* The rows that do not fit. */
struct hidden_rows {
	size_t above, below;
};

struct grid_order {
	char title[64]; /* of the column that the user chose */
	bool reversed;
};

struct grid {
	const struct grid_rows *rows;
	ARRAY(struct grid_column) columns;
	size_t row_count;
	size_t limit; /* keeps so many of the default order; 0 for all */
	struct grid_order order;
	char filter[FILTER_SIZE]; /* grid_arrange acts on changes */

	ARRAY(uint32_t) shown; /* the row at each position */
	size_t over_limit;     /* rows past the limit, which follow those in the same array */
	size_t cursor, top;    /* positions */
	bool pinned;	       /* until a row is chosen, the cursor stays on the first */
	uint64_t pinned_id;
	struct rect area;	   /* of the headings and rows, as last drawn */
	struct hidden_rows hidden; /* likewise, less those that the last line sums up */

	bool arranged;
	char applied_filter[FILTER_SIZE];
};

void grid_deinit(struct grid *grid);
struct grid_column *grid_add_column(struct grid *grid, struct grid_column column);
/* Says that the rows have changed. */
void grid_load(struct grid *grid, size_t row_count);
/* Filters and sorts, if anything has changed, and finds the selected row again. */
void grid_arrange(struct grid *grid);

/* The rows that pass the filter, within the limit or not. */
static inline size_t grid_match_count(const struct grid *grid)
{
	return grid->shown.count + grid->over_limit;
}

/* False if there are no rows. */
bool grid_selected(const struct grid *grid, size_t *row);
void grid_select(struct grid *grid, ptrdiff_t position);
void grid_move(struct grid *grid, enum motion motion);

/* NULL if no column sorts. */
const struct grid_column *grid_sort_column(const struct grid *grid);
void grid_sort_step(struct grid *grid, int step);
void grid_reverse(struct grid *grid);

/* Scrolls to the cursor. Then the positions from top to the one returned will be drawn. */
size_t grid_place(struct grid *grid, struct rect area);
void grid_draw(struct grid *grid, struct rect area, bool focused);
/* Sorts by a heading, or selects a row and returns true. */
bool grid_click(struct grid *grid, int y, int x);
