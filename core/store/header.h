/* What a stream says of the run as a whole. It starts each chunk, and comes again on any change. */
#pragma once

#include "core/base/notices.h"
#include "core/base/protobuf.h"
#include "core/model/source.h"
#include "core/pmu/selection.h"

enum {
	NOTICE_LIMIT = 256
};

/* What to write. All of it is borrowed. */
struct header_contents {
	const char *host, *target; /* either may be NULL */
	const struct topology *topology;
	const struct capture *capture;
	const struct selection *selection; /* or NULL */
	const struct notice_list *notices;
	/* Those being sampled. They only give the order of each interval's own. */
	const struct sampled_event *const *events;
	size_t event_count;
};

/* What was read. It owns all of it. */
struct stream_header {
	char *host, *target;
	struct topology *topology; /* never NULL */
	/* Its events have a name and a rate, for capture_rate to give, and cannot be opened. */
	struct capture capture;
	/* The columns, for this topology; or NULL. They can be shown and evaluated, not changed. */
	struct selection *selection;
	struct notice_list notices;
};

/* The same contents give the same bytes. */
void header_encode(const struct header_contents *contents, struct message *body);
/* NULL if it is malformed or past a limit. */
struct stream_header *header_decode(struct cursor body, struct error *error);
void header_destroy(struct stream_header *header);
