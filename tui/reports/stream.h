/* A session's intervals as a .ptop stream. */
#pragma once

#include "core/session.h"
#include "core/store/encoder.h"

/* Asks for the lines, inlined frames and variables that a file keeps. True if any is missing. */
bool stream_prepare(struct session *session, const struct span *span);
/* Appends each interval of the span. The selection may be NULL. */
void stream_add(struct encoder *encoder, struct session *session, const struct selection *selection,
		const struct span *span, struct message *out);
