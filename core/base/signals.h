/* The signals that the main loops wait for. */
#pragma once

#include <stdbool.h>

/*
 * Before any thread starts: blocks SIGINT, SIGTERM, SIGHUP, SIGQUIT and, for a screen, SIGWINCH,
 * SIGTSTP and SIGCONT, and ignores SIGPIPE and SIGXFSZ.
 */
void signals_block(bool for_screen);
/* A signalfd for them, which the caller closes. */
int signals_open(void);
/* The next one that is pending, or 0. */
int signals_take(int fd);
