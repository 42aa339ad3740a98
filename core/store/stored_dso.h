/* The DSOs of a stream. Their symbolizers read no file: they keep the frames that were stored. */
#pragma once

#include "core/base/idmap.h"
#include "core/base/protobuf.h"
#include "core/model/dso.h"

/* What a definition that was lost is called. */
#define DAMAGED_NAME "[damaged]"

/* A zeroed one is empty. */
struct stored_dsos {
	struct idmap all;	     /* held, by identity */
	size_t kept;		     /* by the last sweep */
	ARRAY(struct dso *) changed; /* held: those with symbol_info that has not been loaded */
	uint32_t frames;	     /* how many have been made */
};

/* Both return a DSO that lasts until the next sweep. NULL if the message is malformed. */
struct dso *stored_dsos_define(struct stored_dsos *dsos, struct cursor message, uint64_t run);
struct dso *stored_dsos_damaged(struct stored_dsos *dsos);
bool stored_dso_is_opaque(const struct dso *dso);
/* Forgets those that nothing else holds. */
void stored_dsos_sweep(struct stored_dsos *dsos);
void stored_dsos_deinit(struct stored_dsos *dsos);

/*
 * The DSO's own copy of the frame, whose caller and source must be its own already. The id tells
 * apart namesakes with no extent. The copy has an id that holds across runs, and a `born` that no
 * other frame has, since one offset can be in different code in different runs.
 */
const struct frame *stored_dso_frame(struct stored_dsos *dsos, struct dso *dso,
				     const struct frame *wanted);
