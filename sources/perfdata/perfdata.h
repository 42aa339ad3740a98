/* perf.data as a source. */
#pragma once

#include "core/base/notices.h"
#include "core/model/source.h"
#include "sources/symbolize/symbolizers.h"

/* "-" is standard input. Borrows the symbolizers and the notices. */
struct source *perfdata_open(const char *path, struct symbolizers *symbolizers,
			     struct notices *notices, struct error *error);
