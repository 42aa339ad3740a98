/* Downloads debug files. Nothing else in ptop uses the network. */
#pragma once

#include "core/base/notices.h"
#include "core/model/record.h"

struct download {
	const char *name; /* of the DSO, for the notices */
	struct notices *notices;
	const _Atomic(bool) *cancelled;
};

/* The file's path in debuginfod's cache, to be freed; or NULL, and a notice says why. */
char *debuginfod_download(const struct download *download, const struct build_id *id);
