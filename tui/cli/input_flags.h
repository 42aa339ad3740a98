/* With -i, and where a .ptop stream is written, each flag is honoured or refused by name. */
#pragma once

#include "tui/cli/options.h"

/* What needs no look at the recording. It turns targets into a scope, and exits on wrong usage. */
void input_flags_check(struct options *options);
/* Exits if a flag would shape only a report, where a .ptop stream is written. */
void input_flags_check_stream(const struct options *options);
/* Fails if a flag asks for what this recording cannot give. */
bool input_flags_fit(const struct options *options, struct source *source, bool has_counters,
		     struct error *error);
/* The first flag that asks for only a part of the recording's time; or NULL. */
const char *input_flags_part(const struct options *options);
