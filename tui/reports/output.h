/* A file that appears whole or not at all, readable only by the user who invoked ptop. */
#pragma once

#include "core/base/error.h"

struct output;

/*
 * Without overwrite, a file of that name is an error now or at the commit. With it, the path may
 * also be "-", /dev/stdout, a device or a FIFO, whose reader is waited for.
 */
struct output *output_open(const char *path, bool overwrite, struct error *error);
/* Writing to it never fails: output_commit reports any error. */
FILE *output_stream(const struct output *output);
/*
 * Makes what has been written so far visible under the name. May be called after each report.
 * A failure is final and leaves its cause in errno, where EPIPE is a reader that has gone.
 */
bool output_commit(struct output *output, struct error *error);
/* What was not committed to a file is discarded. NULL is ignored. */
void output_close(struct output *output);

/* The same care, for a folder of files. The path is not empty. What is missing of it is made. */
int output_open_folder(const char *path, struct error *error);
/* A new, private file. -1 and errno on failure, as when the name is taken. */
int output_create_file(int folder, const char *name);
/* Whether that is root, our own user, or the one who ran sudo. */
bool output_trusts(uid_t owner);
