/* Takes the terminal over, and restores it: on request, on Ctrl-Z and on a crash. */
#pragma once

#include "core/base/error.h"
#include "core/base/notices.h"
#include "tui/screen/terminal/pen.h"

bool terminal_open(struct notices *notices, struct error *error);
void terminal_close(void);
/* Where keys come from. */
int terminal_fd(void);

/* Stops the process as Ctrl-Z would, and returns when it is continued. A reset must follow. */
void terminal_suspend(void);
/* Reads the size again, and has the next frame written in full. */
void terminal_reset(void);

/* Blanks up to that many lines from the top, and returns the whole screen. */
struct rect terminal_begin_frame(int lines);
/* Sends only what differs from the last frame. */
void terminal_end_frame(void);
