/* The options that ptop lookup and ptop maps share. */
#pragma once

#include <argp.h>
#include <stdbool.h>

struct symbol_options {
	bool json, debuginfod;
	const char *symfs;
};

/* Its input is a struct symbol_options. */
extern const struct argp symbol_argp;
