/* Where to cut a sentence that does not fit. */
#pragma once

/* Cut after a clause, else a phrase, else a word, if that keeps most. Printable, to be freed. */
char *sentence_fit(const char *text, int columns);
/* A notice ends with its cure. This is the mark before that last clause, or the text's end. */
const char *sentence_cure(const char *text);
