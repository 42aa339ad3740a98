/* The way from growing memory to its code: a flame graph of the memory that stays. */
#pragma once

#include "tui/screen/views/app.h"

/* What it has changed, to be put back. A zeroed one has not begun. */
struct leak_search {
	bool begun, added_event;
	char *earlier_event;
};

/* Opens that over the view on top, which stays alone if nothing more can be measured. */
void leak_search_begin(struct leak_search *search, struct app *app);
void leak_search_end(struct leak_search *search, struct app *app);
/* After the session's answer: closes the flame graph if its event was refused. */
void leak_search_check(struct app *app);
