/* What a row of the Processes pane stands for. */
#pragma once

#include "tui/screen/panes/sample_cells.h"

struct listed_process {
	struct thread thread;		  /* any one of it */
	const struct signal_row *signals; /* or NULL */
	size_t count;			  /* over 1 where short-lived ones are summed */
};

struct listed_process process_of(const struct sample_pane *pane, const struct sample_entry *entry);
/* After the pane's queries: counts the short-lived, and finds the processes with no sample. */
void processes_renew(struct sample_pane *pane);
/* Its command line, else its name, and for a sum "cc1 ×212". To be freed. */
char *process_command(const struct listed_process *process, bool with_folder);
/* Cuts a long one so that what tells it from its siblings stays. */
void process_draw_command(const struct listed_process *process, struct pen *pen);
/* For the breadcrumb, to be freed. */
char *process_crumb(const struct listed_process *process);
void process_narrow(const struct listed_process *process, struct scope *scope);
void process_describe_row(const struct listed_process *process, struct description *description);
