/* The main thread's state for one DSO: its symbolizer's answers and pending loads. Core only. */
#pragma once

#include "core/model/dso.h"

struct dso_symbols {
	/* Goes up whenever the symbolizer's answers may have changed. 0 until it has loaded. */
	unsigned generation;
	unsigned line_generation; /* goes up when only locations that lacked a line have changed */
	struct symbol_info info;
	const struct source_paths *paths; /* the session's, once it has lines */
	unsigned requested;		  /* the load flags that have been sent */
	bool name_awaited;		  /* a function was shown as "[loading]" */
	bool has_tables;		  /* a load has replied since the last unload was sent */
	bool unload_sent;		  /* and no interval since has had a sample in it */
	bool browsed; /* searched or annotated since the last list of idle DSOs */
	bool downloading, downloaded;
};
