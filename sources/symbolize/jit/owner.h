/*
 * What is needed to find a process's JIT files, gathered while the process is still there. The
 * table of owners, by pid, is the collector's.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"
#include "sources/symbolize/files/fd_cache.h"

struct code_owner {
	_Atomic(unsigned) references;
	struct fd_cache *fd_cache;
	int pid, inner_pid, uid; /* the uid is NO_ID if the process had gone */
	uint64_t started;	 /* nanoseconds after boot */
	bool in_own_root;
	struct cached_fd root;
	struct cached_fd dump;	/* its jitdump file */
	_Atomic(bool) new_dump; /* it has mapped one since the loader last looked */

	struct {
		uint64_t text_start, text_end; /* of its program */
		bool stale; /* it may have run exec, or its pid may have been reused */
	} collector;
};

/* Never NULL. It lasts until the table next changes, unless its references are raised. */
struct code_owner *owners_note(struct idmap *owners, struct fd_cache *fd_cache, int pid, int tid);
void owners_invalidate(struct idmap *owners, int pid);
void owners_sweep(struct idmap *owners);
void owners_deinit(struct idmap *owners);

/* One that is in no table, and of which only the pid is known. */
struct code_owner *owner_create(struct fd_cache *fd_cache, int pid);
void owner_release(struct code_owner *owner);
void owner_note_dump(struct code_owner *owner, const struct record *record);

/* jit-PID.dump */
bool path_is_jitdump(const char *path);
