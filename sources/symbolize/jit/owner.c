#include "sources/symbolize/jit/owner.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/files/mapped_open.h"

struct code_owner *owner_create(struct fd_cache *fd_cache, int pid)
{
	struct code_owner *owner = NEW(struct code_owner);

	owner->references = 1;
	owner->fd_cache = fd_cache;
	owner->pid = owner->inner_pid = pid;
	owner->uid = NO_ID;
	owner->in_own_root = true;
	return owner;
}

void owner_release(struct code_owner *owner)
{
	if (!owner || --owner->references)
		return;
	fd_cache_set(owner->fd_cache, &owner->root, -1);
	fd_cache_set(owner->fd_cache, &owner->dump, -1);
	free(owner);
}

static struct code_owner *owner_read(struct fd_cache *fd_cache, int pid, int tid, uint64_t started)
{
	struct code_owner *owner = owner_create(fd_cache, pid);
	const int root = open_process_root(pid, tid);
	struct process_status status;

	owner->started = started;
	owner->in_own_root = root < 0 || handle_is_own_root(root);
	fd_cache_set(fd_cache, &owner->root, root);
	if (process_read_status(pid, &status)) {
		owner->inner_pid = status.inner_pid;
		owner->uid = status.uid;
	}
	return owner;
}

struct code_owner *owners_note(struct idmap *owners, struct fd_cache *fd_cache, int pid, int tid)
{
	struct idmap_entry *entry = idmap_put(owners, pid);
	struct code_owner *owner = entry->pointer;
	struct process_stat stat = {};

	if (owner && !owner->collector.stale && fd_cache_renew(fd_cache, &owner->root))
		return owner;
	if (!process_read_stat(pid, pid, &stat) && owner)
		return owner;

	const uint64_t started = stat.start_ticks * (SECOND / sysconf(_SC_CLK_TCK));

	if (!stat.text_end && tid != pid) /* the main thread has exited */
		process_read_stat(pid, tid, &stat);
	if (!owner || owner->started != started) {
		owner_release(owner);
		entry->pointer = owner = owner_read(fd_cache, pid, tid, started);
	} else {
		fd_cache_set(fd_cache, &owner->root, open_process_root(pid, tid));
	}
	owner->collector.text_start = stat.text_start;
	owner->collector.text_end = stat.text_end;
	owner->collector.stale = false;
	return owner;
}

void owners_invalidate(struct idmap *owners, int pid)
{
	struct code_owner *owner = idmap_pointer(owners, pid);

	if (owner)
		owner->collector.stale = true;
}

void owners_sweep(struct idmap *owners)
{
	for (size_t i = owners->entries.count; i--;) {
		struct code_owner *owner = owners->entries.items[i].pointer;

		if (owner->references == 1 && fd_cache_is_empty(owner->fd_cache, &owner->root)) {
			idmap_remove(owners, owner->pid);
			owner_release(owner);
		}
	}
}

void owners_deinit(struct idmap *owners)
{
	array_each(entry, &owners->entries)
		owner_release(entry->pointer);
	idmap_deinit(owners);
}

void owner_note_dump(struct code_owner *owner, const struct record *record)
{
	struct mapped_open request = { record->pid, record->tid, .map = &record->map };

	fd_cache_set(owner->fd_cache, &owner->dump, open_mapped_file(&request));
	owner->new_dump = true;
}

bool path_is_jitdump(const char *path)
{
	const char *slash = strrchr(path, '/'), *number = slash ? text_after(slash, "/jit-") : NULL;
	const char *rest = number ? number + strspn(number, "0123456789") : NULL;

	return rest != number &&
	       (text_equal(rest, ".dump") || text_equal(rest, ".dump" DELETED_MARK));
}
