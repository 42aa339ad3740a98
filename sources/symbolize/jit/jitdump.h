/* jit-PID.dump: timed records of code that was loaded or moved. */
#pragma once

#include "core/base/idmap.h"
#include "sources/symbolize/elf/window.h"
#include "sources/symbolize/jit/codes.h"

/* How far a dump has been read. Zeroed at first. */
struct jitdump {
	/* The caller may set these: a fork inherits the mapping of a dump that its parent goes on
	 * with. */
	uint32_t pid;
	uint64_t started;

	uint32_t parent; /* who opened it, if another process did; or 0 */
	uint64_t position;
	bool timed;	    /* by the monotonic clock */
	struct idmap names; /* where each code's name lies in the file, by the code's index */
};

/* Adds the records that are new and whole. Those with no usable time count as born now. */
void jitdump_read(struct jitdump *dump, struct file_window *file, uint64_t now,
		  struct codes *codes);
/* Whether it has reached a limit, so that no more of it is read. */
bool jitdump_is_full(const struct jitdump *dump);
void jitdump_deinit(struct jitdump *dump);
