/* Gives the terminal back when ptop ends in a way that it did not choose. */
#pragma once

#include <stdbool.h>
#include <termios.h>

/*
 * Once curses has started, with the modes from before. It also holds back standard error, which
 * would spoil the screen and then vanish with it.
 */
void rescue_arm(const struct termios *modes);
/* Once curses has ended. Shows what was held back. */
void rescue_disarm(void);

/* Whether the terminal is another job's, so that touching it would stop us. Safe in a handler. */
bool terminal_is_anothers(void);
