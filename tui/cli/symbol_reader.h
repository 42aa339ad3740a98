/* What ptop lookup and ptop maps share: their options, and symbolizers with no session. */
#pragma once

#include "sources/symbolize/symbolizers.h"

#include <argp.h>

struct symbol_options {
	bool json, debuginfod;
	const char *symfs;
};

/* Its input is a struct symbol_options. */
extern const struct argp symbol_argp;

struct symbol_reader {
	struct symbolizers *symbolizers;
	struct notices *notices;
};

void symbol_reader_init(struct symbol_reader *reader, const struct symbol_options *options);
/* Prints the notices that are left, on standard error. */
void symbol_reader_deinit(struct symbol_reader *reader);
