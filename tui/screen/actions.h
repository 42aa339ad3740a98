/* What keys do. A view's own actions come before the general ones. */
#pragma once

#include "tui/screen/views/app.h"

struct action_group {
	const char *title;
	const struct action *actions;
};

/* Ends with a zeroed one. */
extern const struct action_group general_actions[];
/* The overview first. Ends with NULL. */
extern const struct view_type *const views_with_keys[];

/* NULL if the key does nothing in that view. */
const struct action *action_find(const struct view_type *type, int key, int *argument);
void actions_handle(struct app *app, struct input_event input);

/* Actions in files of their own. */
extern const struct action time_actions[];
void go_to_typed_time(struct app *app);
void help_open(struct app *app, int unused);
/* Writes the scope and period to a new file, and offers the other formats to the next key. */
void save_report(struct app *app, int format);
/* A file is put off until its names and inlined frames have been read. */
bool saves_are_ready(const struct app *app);
/* Works on the first of them, until about the deadline. Returns whether it is finished. */
bool saves_advance(struct app *app, uint64_t deadline);
/* Waits for all that were put off, and writes them. */
void saves_finish(struct app *app);
