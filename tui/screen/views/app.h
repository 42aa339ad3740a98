/* The parts of the screen's state, and the changes that touch several. For views and actions. */
#pragma once

#include "tui/screen/panes/timeline.h"
#include "tui/screen/state/control.h"
#include "tui/screen/state/diagnosis.h"
#include "tui/screen/views/view.h"

struct input_state {
	char *message;			/* these two last until the next key */
	const struct action *follow_up; /* keys that continue the last action */
	bool typing;			/* keys go to the filter */
	bool typing_time;		/* or to this: */
	char time[FILTER_SIZE];
};

struct app {
	struct capture_control control;
	struct profile profile;
	struct diagnosis diagnosis;
	struct view_stack views;
	struct timeline timeline;
	struct input_state input;
	ARRAY(struct save *) saves; /* the files that wait for source lines */
	bool work_pending;	    /* this frame has used its time slice, so another must follow */
	bool quit;
};

void app_init(struct app *app, const struct screen_options *options);
void app_deinit(struct app *app);

/* The view on the screen, up to date. */
struct view *app_view(struct app *app);
/* The findings of the time that is shown, up to date. */
const struct diagnosis *app_diagnosis(struct app *app);
/* Takes the view and the label, and copies the scope; NULL keeps the present one. */
void app_push(struct app *app, struct view *view, char *label, const struct scope *scope);
void app_pop(struct app *app);
/* Pops the views of that type that are on top, and returns whether there were any. */
bool app_close(struct app *app, const struct view_type *type);
/* False if the view has nothing selected. */
bool app_get_selected(struct app *app, struct selected_row *selected);

void app_show_on_cpu(struct app *app);
void app_show_waits(struct app *app);
void app_show_event(struct app *app, const char *name);
/* Turns stacks on, unless the event on the screen has them anyway. */
void app_require_stacks(struct app *app);
/* Whether the capture settings can change. If not, it tells the user why. */
bool app_require_live(struct app *app);
void app_message(struct app *app, const char *format, ...) PRINTF_LIKE(2, 3);
