/* The flags of `ptop record`. */
#pragma once

#include "tui/cli/options.h"
#include "tui/recorder/recorder.h"

struct record_options {
	struct options common;
	struct recorder_options recorder;
	const char *keep, *max_size; /* as they were written */
};

/* Exits on wrong usage. The common options need options_deinit. */
void record_options_parse(struct record_options *options, int argc, char **argv);
