/* What exported stacks call their frames. */
#pragma once

#include "core/query/function.h"

/* Stands for the callers that a cut stack lacks. */
#define CUT_FRAME_NAME "[cut]"

/*
 * Raw text, to be freed. Other tools merge frames by name, so a frame that has only an address gets
 * its DSO too: "fn@0x40b0 [sha256sum]".
 */
char *frame_name(const struct function *function, bool demangle);
