/* What ptop lookup and ptop maps share: their options, and reading names as those say. */
#pragma once

#include "sources/images/images.h"

#include <argp.h>

struct symbol_options {
	bool json, debuginfod;
	const char *symfs;
};

/* Its input is a struct symbol_options. */
extern const struct argp symbol_argp;

struct symbol_reader {
	struct images images;
	struct notices *notices;
	bool debuginfod;
};

void symbol_reader_init(struct symbol_reader *reader, const struct symbol_options *options);
/* Prints the notices that are left, on standard error. */
void symbol_reader_deinit(struct symbol_reader *reader);
struct symbols *symbol_reader_load(struct symbol_reader *reader, struct image *image,
				   bool with_variables);
