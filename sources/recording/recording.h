/* perf.data as a source. */
#pragma once

#include "core/base/notices.h"
#include "core/source.h"
#include "sources/images/images.h"

/* "-" is standard input. Borrows the images and the notices. */
struct source *recording_open(const char *path, struct images *images, struct notices *notices,
			      struct error *error);
