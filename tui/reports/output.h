/* A file that appears whole or not at all, readable only by the user who invoked ptop. */
#pragma once

#include "core/base/error.h"

struct output;

/* Without overwrite, a file of that name is an error now or at the commit. */
struct output *output_open(const char *path, bool overwrite, struct error *error);
FILE *output_stream(const struct output *output);
/* Makes what has been written so far visible under the name. May be called after each report. */
bool output_commit(struct output *output, struct error *error);
/* What was not committed is discarded. */
void output_close(struct output *output);
