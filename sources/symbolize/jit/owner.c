#include "sources/symbolize/jit/owner.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/files/mapped_open.h"

struct code_owner *owner_create(struct holds *holds, int pid)
{
	struct code_owner *owner = NEW(struct code_owner);

	owner->references = 1;
	owner->holds = holds;
	owner->pid = owner->inner_pid = pid;
	owner->uid = NO_ID;
	owner->in_own_root = true;
	return owner;
}

void owner_release(struct code_owner *owner)
{
	if (!owner || --owner->references)
		return;
	hold_set(owner->holds, &owner->root, -1);
	hold_set(owner->holds, &owner->dump, -1);
	free(owner);
}

static struct code_owner *meet(struct holds *holds, int pid, int tid, uint64_t started)
{
	struct code_owner *owner = owner_create(holds, pid);
	const int root = reach_root(pid, tid);
	struct process_status status;

	owner->started = started;
	owner->in_own_root = root < 0 || handle_is_own_root(root);
	hold_set(holds, &owner->root, root);
	if (process_read_status(pid, &status)) {
		owner->inner_pid = status.inner_pid;
		owner->uid = status.uid;
	}
	return owner;
}

struct code_owner *owners_note(struct idmap *owners, struct holds *holds, int pid, int tid)
{
	struct idmap_entry *entry = idmap_put(owners, pid);
	struct code_owner *owner = entry->pointer;
	struct process_stat stat = {};

	if (owner && !owner->collector.doubted && hold_renew(holds, &owner->root))
		return owner;
	if (!process_read_stat(pid, pid, &stat) && owner)
		return owner;

	const uint64_t started = stat.start_ticks * (SECOND / sysconf(_SC_CLK_TCK));

	if (!stat.text_end && tid != pid) /* the main thread has exited */
		process_read_stat(pid, tid, &stat);
	if (!owner || owner->started != started) {
		owner_release(owner);
		entry->pointer = owner = meet(holds, pid, tid, started);
	} else {
		hold_set(holds, &owner->root, reach_root(pid, tid));
	}
	owner->collector.text_start = stat.text_start;
	owner->collector.text_end = stat.text_end;
	owner->collector.doubted = false;
	return owner;
}

void owners_doubt(struct idmap *owners, int pid)
{
	struct code_owner *owner = idmap_pointer(owners, pid);

	if (owner)
		owner->collector.doubted = true;
}

void owners_sweep(struct idmap *owners)
{
	for (size_t i = owners->entries.count; i--;) {
		struct code_owner *owner = owners->entries.items[i].pointer;

		if (owner->references == 1 && hold_is_empty(owner->holds, &owner->root)) {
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
	struct reach reach = { record->pid, record->tid, .map = &record->map };

	hold_set(owner->holds, &owner->dump, reach_file(&reach));
	owner->dump_news = true;
}

bool path_is_jitdump(const char *path)
{
	const char *slash = strrchr(path, '/'), *number = slash ? text_after(slash, "/jit-") : NULL;
	const char *rest = number ? number + strspn(number, "0123456789") : NULL;

	return rest != number &&
	       (text_equal(rest, ".dump") || text_equal(rest, ".dump" DELETED_MARK));
}
