/* The views. Each function puts one on the screen, as a further step of the breadcrumb. */
#pragma once

#include "core/query/call_path.h"
#include "tui/screen/views/app.h"

extern const struct view_type overview_type, callers_type, flame_type, annotation_type, source_type,
	chooser_type, findings_type;

/* Takes the label. It starts out arranged like the overview before it. */
void overview_open(struct app *app, char *label, const struct scope *scope);
/* Opens one in the finding's scope, arranged to explain it. */
void overview_explain(struct app *app, const struct finding *finding);
/* How the topmost overview groups and sums. Returns the title of its main pane. */
const char *overview_fill_report(const struct app *app, struct report *report);

/* Of the row's function. A row of waits keeps its caller, command and reason. */
void callers_open(struct app *app, const struct selected_row *selected);
void annotation_open(struct app *app, const struct function *function);
/* Unlike flame_open, it does not turn stacks on. Takes the label. */
void flame_open_within(struct app *app, char *label, const struct scope *scope);
/* The frame that the view is zoomed to; NULL if it is no flame graph, or not zoomed. */
const struct call_path *flame_zoom(struct view *view);

/* Takes a line from the top of the area, if there is a finding. */
void worst_finding_draw(struct app *app, struct rect *area);

/* Text that scrolls. */
struct page {
	const char *title, *label;
	/* Draws from that line on, and returns how many there are. A height of 0 only measures. */
	int (*paint)(struct app *app, struct rect area, int first_line);
};

/* Or closes it, if that page is open. */
void pager_open(struct app *app, const struct page *page);

/* These serve as actions. */
void flame_open(struct app *app, int unused);
void chooser_open(struct app *app, int unused);
void findings_open(struct app *app, int unused);
/* Goes to where the next (1) or previous (-1) finding begins. */
void finding_seek(struct app *app, int direction);
void notices_open(struct app *app, int unused);
