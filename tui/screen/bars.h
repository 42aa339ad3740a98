/* The lines above and below the view. Each takes its lines from the area. */
#pragma once

#include "tui/screen/views/app.h"

enum {
	HEADER_LINES = 2 /* at most */
};

/* What is measured and when, and the breadcrumb. */
void header_draw(const struct profile *profile, const struct capture_control *control,
		 const struct view_stack *views, struct rect *area);
/* The selected row in full, a message or a notice, and the keys. */
void footer_draw(struct app *app, struct rect *area);
