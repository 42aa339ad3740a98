/* The writers behind report_write. */
#pragma once

#include "tui/reports/report.h"

void report_write_text(const struct report *report, FILE *out);
void report_write_json(const struct report *report, FILE *out);
void report_write_csv(const struct report *report, FILE *out);
void report_write_folded(const struct report *report, FILE *out);
void report_write_pprof(const struct report *report, FILE *out);
