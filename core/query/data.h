/* Data addresses joined with the names of variables. Main thread only. */
#pragma once

#include "core/model/interval.h"

/* The detail may be NULL, or have no data address: then the ids are 0 and the texts NULL. */
uint64_t data_variable_id(const struct interval *interval, const struct detail *detail);
uint64_t data_line_id(const struct interval *interval, const struct detail *detail);
/* To be freed. */
char *data_variable_text(const struct interval *interval, const struct detail *detail,
			 bool demangle);
char *data_line_text(const struct interval *interval, const struct detail *detail, bool demangle);
