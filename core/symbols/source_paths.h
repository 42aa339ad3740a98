/*
 * Short names for source lines, given as "path:line". A file goes by its base name, and by as many
 * of its folders as tell it from the other files that were met in this run. Main thread only.
 */
#pragma once

void source_names_add(const char *line);
/* The end of a text that has been added. */
const char *source_names_shorten(const char *line);
