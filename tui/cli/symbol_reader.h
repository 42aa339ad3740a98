/* Reads names for a command, at once and with no session. */
#pragma once

#include "sources/symbolize/symbolizers.h"
#include "tui/cli/symbol_options.h"

struct symbol_reader {
	struct symbolizers symbolizers;
	struct notices *notices;
	bool debuginfod;
};

void symbol_reader_init(struct symbol_reader *reader, const struct symbol_options *options);
/* Prints the notices that are left, on standard error. */
void symbol_reader_deinit(struct symbol_reader *reader);
struct symbols *symbol_reader_load(struct symbol_reader *reader, struct image *image,
				   bool with_variables);
