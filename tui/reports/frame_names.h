/* What exported stacks call their frames. */
#pragma once

#include "core/query/function.h"

/* Stands for the callers that a cut stack lacks. */
#define CUT_FRAME_NAME "[cut]"

/*
 * Raw text, to be freed. Other tools merge frames by name, so one that is only an address also
 * says whose: "fn@0x40b0 [sha256sum]".
 */
char *frame_name(const struct function *function, bool demangle);
