/* Where to cut a sentence that does not fit. */
#pragma once

/* As much as fits, up to the end of a clause if that keeps most of it. Printable, to be freed. */
char *sentence_fit(const char *text, int columns);
/* A notice ends with its cure. This is the mark before that last clause, or the text's end. */
const char *sentence_cure(const char *text);
