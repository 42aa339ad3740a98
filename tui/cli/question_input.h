/* The queries of ptop lookup, one a line from standard input. */
#pragma once

#include "core/base/error.h"
#include "tui/cli/questions.h"

/* Answers go out before each wait for more, so that a program can hold a conversation. */
bool questions_read_input(struct questions *questions, struct error *error);
