/* The capture settings and every change to them. A change is sent only while the target runs. */
#pragma once

#include "tui/screen/state/options.h"

struct capture_control {
	const struct screen_options *options;
	struct capture wanted;	   /* as last requested; the session's answer replaces it */
	struct capture effective;  /* the session's last answer */
	struct idmap rate_changes; /* by the hash of an event's name: when its rate last changed */
	bool by_thread_requested;  /* outlasts a refusal, so that it is asked for only once */
};

void control_init(struct capture_control *control, const struct screen_options *options);
void control_deinit(struct capture_control *control);
/* False for a recording, and once the target has ended. */
bool control_is_live(const struct capture_control *control);
/* Sends the wanted settings, with the counters that are selected now. */
void control_apply(struct capture_control *control);
/* Takes the session's answer, after SESSION_CAPTURE. */
void control_sync(struct capture_control *control);
/* The event's rate. Unset if it is not sampled, or if its rate has changed since that time. */
struct rate control_rate_since(const struct capture_control *control, const char *name,
			       uint64_t time);

void control_enable_stacks(struct capture_control *control);
void control_enable_off_cpu(struct capture_control *control);
void control_enable_data_addresses(struct capture_control *control);
void control_set_by_thread(struct capture_control *control, bool wanted);
/* Stops stacks and off-CPU time if either is on, else starts stacks. True if it started them. */
bool control_toggle_stacks(struct capture_control *control);
/* Raises (1) or lowers (-1) the event's rate, or with NULL the first's. False if not sampled. */
bool control_step_rate(struct capture_control *control, const struct sampled_event *shown,
		       int step);
void control_add_events(struct capture_control *control, const struct event_list *added);
/* The event must be one of wanted.sampled. */
void control_remove_event(struct capture_control *control, const struct event *unwanted);
