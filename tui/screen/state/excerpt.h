/* Which part of a .ptop recording history holds, so that memory follows the window. */
#pragma once

#include "core/session.h"
#include "tui/screen/state/period.h"

/* A zeroed one has asked for nothing. */
struct excerpt_load {
	struct excerpt asked;
	bool begun, done; /* history has its first interval; all that there was */
};

/* The window to open on. `bounded` says that the user chose the recording's span. */
uint64_t excerpt_first_window(const struct marks *marks, bool bounded);
/* What to read for the period, which has marks: its window and trend, and a margin. */
struct excerpt excerpt_choose(const struct period *period);
/* Whether the excerpt has the period's window, finely enough and with not too much else. */
bool excerpt_suits(const struct period *period, struct excerpt excerpt);

/* Has another excerpt read if the period needs one. */
void excerpt_follow(struct excerpt_load *load, struct period *period, struct session *session);
/* Takes the result of each session_update. */
void excerpt_note(struct excerpt_load *load, struct period *period, unsigned changes);
