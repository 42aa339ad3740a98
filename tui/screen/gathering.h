/* Changes to what is being gathered. Each does nothing once nothing can be. */
#pragma once

#include "tui/screen/app.h"

/* If not, it tells the user why. */
bool gathering_can_change(struct app *app);
/* After SESSION_CAPTURE. */
void gathering_changed(struct app *app);
/* The event's rate. Unset if the screen stands at a time when it had another. */
struct rate gathering_rate(const struct app *app, const char *name);

void gather_stacks(struct app *app);
void gather_waits(struct app *app);
void gather_data_addresses(struct app *app);
void gather_by_thread(struct app *app, bool wanted);

void gathering_toggle_sampled(struct app *app, const char *name);
void gathering_toggle_counted(struct app *app, const struct catalog_entry *entry);

/* Actions. */
void gathering_toggle_stacks(struct app *app, int unused);
void gathering_step_rate(struct app *app, int step);
