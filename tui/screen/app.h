/* What all views share: the session, the period, the scope and the way back. */
#pragma once

#include "core/query/labels.h"
#include "tui/screen/period.h"
#include "tui/screen/screen.h"
#include "tui/screen/timeline.h"
#include "tui/screen/view.h"

struct app {
	const struct screen_options *options;
	struct session *session;
	struct period period;
	ARRAY(struct view *) trail; /* the last is on the screen */
	bool hide_kernel, hide_user;
	bool waiting;	    /* time off the CPUs is shown, not time on them */
	char *chosen_event; /* by name; NULL for the first */

	/* What follows from the above. Results made at an earlier version are void. */
	uint64_t version;
	uint64_t reframed; /* the last version that changed more than the period and the names */
	struct scope scope;
	struct span span, baseline; /* the period's; for some views, only the parts with stacks */
	const struct sampled_event *event; /* NULL if there is nothing to show */
	struct dso_labels labels;
	struct table totals;	/* with no keys */
	struct table functions; /* made when a pane first needs it */
	uint64_t functions_version;
	struct timeline timeline;

	struct notice_list advice; /* on the DSOs in the scope */
	uint64_t advice_version;
	struct capture wanted;	   /* as last asked for, or as it last turned out */
	struct capture effective;  /* as it last turned out */
	struct idmap rate_changes; /* by the hash of an event's name: when its rate last changed */
	bool asked_by_thread;
	char *message;		    /* these two last until the next key */
	const struct action *offer; /* keys that follow up the last one */
	bool typing;		    /* keys go to the filter */
	bool unfinished; /* this frame has had its share of long work, so another must follow */
	bool quit;
};

void app_init(struct app *app, const struct screen_options *options);
void app_deinit(struct app *app);
/* Must follow any change to the period or to names. */
void app_refresh(struct app *app);
/* And this, any other change to what queries depend on. */
void app_invalidate(struct app *app);
/* Whether the version has changed since *seen, which it then updates. */
bool app_changed_since(const struct app *app, uint64_t *seen);

/* The view on the screen, up to date. */
struct view *app_view(struct app *app);
/* Takes the view and the label, and copies the scope; NULL keeps the present one. */
void app_push(struct app *app, struct view *view, char *label, const struct scope *scope);
void app_pop(struct app *app);
/* Leaves the views of that type, if one is on the screen. */
bool app_close(struct app *app, const struct view_type *type);
/* Whether a scope that was made from the present one differs from it. */
bool app_is_narrowed_by(const struct app *app, const struct scope *scope);
/* The one in focus, or NULL. */
struct grid *app_grid(struct app *app);
/* False if the view has nothing selected. */
bool app_pick(struct app *app, struct pick *pick);
/* The text that `/` edits, of FILTER_SIZE; or NULL. */
char *app_filter(struct app *app);

/* Over the period and the scope. */
struct query app_query(const struct app *app, unsigned keys);
/* As table_init, but empty where nothing is sampled. It frees what the table held. */
void table_renew(struct table *table, const struct query *query);
/* The same for a query over the period and the scope, whose work several panes may share. */
void app_renew_table(struct app *app, struct table *table, const struct query *query);
/* False where only the counters have anything to show. */
bool app_expects_samples(const struct app *app);
/* The sampled event after this one, other than waits. */
const struct sampled_event *app_next_event(const struct app *app);
void app_leave_waits(struct app *app);
void app_show_event(struct app *app, const char *name);

static inline bool app_has_stacks(const struct app *app)
{
	return app->totals.stack_weight;
}

/* How the launched command failed, to be freed; else NULL. */
char *app_command_failure(const struct app *app);
/* Adds all that stand now. */
void app_notices(struct app *app, struct notice_list *list);
void app_say(struct app *app, const char *format, ...) PRINTF_LIKE(2, 3);
