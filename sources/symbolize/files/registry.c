#include "sources/symbolize/files/registry.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/procfs/files.h"
#include "sources/symbolize/files/mapped_open.h"

#include <inttypes.h>

/* A stamp's low bits count the overwrites that left the size and the mtime as they were. */
#define REVISION_MASK UINT64_C(0xffff)

/* The stamp leaves out the ctime, which a rename, a chmod or a deletion also changes. */
uint64_t stamp_of(const struct file_stat *stat)
{
	const uint64_t parts[] = { stat->inode, stat->size, stat->born, stat->modified };

	return (stable_hash_bytes(0, parts, sizeof(parts)) | UINT64_C(1) << 63) & ~REVISION_MASK;
}

bool stamp_fits(uint64_t stamp, const struct file_stat *stat)
{
	return (stamp & ~REVISION_MASK) == stamp_of(stat);
}

/* Does not enter it in the registry. */
static struct mapped_file *mapped_file_create(struct fd_cache *fd_cache, const struct file_id *id)
{
	struct mapped_file *file = NEW(struct mapped_file);

	file->references = 1;
	file->fd_cache = fd_cache;
	file->id = *id;
	return file;
}

void mapped_file_release(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	fd_cache_set(file->fd_cache, &file->handle, -1);
	fd_cache_set(file->fd_cache, &file->root, -1);
	symbols_release(file->loader.symbols);
	free(file->collector.path);
	free(file);
}

static uint64_t inode_key(const struct file_id *id)
{
	return hash_mix(hash_mix(id->major, id->minor), id->inode);
}

static void forget(struct file_registry *registry, struct mapped_file *file)
{
	if (idmap_pointer(&registry->by_stamp, file->id.stamp) == file)
		idmap_remove(&registry->by_stamp, file->id.stamp);
	idmap_remove(&registry->by_inode, inode_key(&file->id));
	mapped_file_release(file);
}

static struct mapped_file *enter(struct file_registry *registry, const struct file_id *id)
{
	struct mapped_file *old = idmap_pointer(&registry->by_inode, inode_key(id));
	struct mapped_file *file = mapped_file_create(registry->fd_cache, id);

	if (old) {
		old->overwritten = true;
		forget(registry, old);
	}
	idmap_put(&registry->by_inode, inode_key(id))->pointer = file;
	if (id->major == 0)
		idmap_put(&registry->by_stamp, id->stamp)->pointer = file;
	return file;
}

/* statfs would tell, but on a network file system it asks the server. */
static bool is_overlay(struct file_registry *registry, int tid, uint64_t mount)
{
	const struct idmap_entry *known = idmap_find(&registry->overlays, mount);

	if (known)
		return known->number;

	autofree char *table = file_read("/proc/%d/mountinfo", tid);
	autofree char *wanted = mem_printf("%" PRIu64 " ", mount);

	for (char *rest = table, *line; (line = strsep(&rest, "\n"));)
		if (text_after(line, wanted)) {
			const bool overlay = strstr(line, " - overlay ");

			idmap_put(&registry->overlays, mount)->number = overlay;
			return overlay;
		}
	return false;
}

/* Each container sees the files of an image's layers on a device of its own. */
static struct mapped_file *same_layer_file(struct file_registry *registry,
					   const struct mapped_open *request)
{
	const struct file_stat *stat = &request->stat;
	struct mapped_file *same = idmap_pointer(&registry->by_stamp, stamp_of(stat));

	return same && stat->major == 0 && !stat_on_device(stat, &same->id) &&
			       same->collector.stat.changed == stat->changed &&
			       is_overlay(registry, request->tid, stat->mount)
		       ? same
		       : NULL;
}

/* As by cp -p: only the ctime has moved, and neither a new name nor new rights explain it. */
static bool is_overwritten_with_old_mtime(const struct mapped_file *file,
					  const struct file_stat *now, const char *path)
{
	const struct file_stat *before = &file->collector.stat;

	return text_equal(file->collector.path, path) && now->changed != before->changed &&
	       now->links == before->links && now->mode == before->mode && now->uid == before->uid;
}

static struct mapped_file *version_of(struct file_registry *registry,
				      const struct mapped_open *request)
{
	const struct file_stat *stat = &request->stat;
	struct file_id id = { stat->major, stat->minor, stat->inode, .stamp = stamp_of(stat) };
	struct mapped_file *file = idmap_pointer(&registry->by_inode, inode_key(&id));

	if (!file || !stamp_fits(file->id.stamp, stat))
		file = same_layer_file(registry, request);
	if (file && is_overwritten_with_old_mtime(file, stat, request->map->path)) {
		id.stamp |= (file->id.stamp + 1) & REVISION_MASK;
		file = NULL;
	}
	if (!file)
		file = enter(registry, &id);
	if (!file->collector.path)
		file->collector.path = mem_strdup(request->map->path);
	file->collector.stat = *stat;
	return file;
}

static bool is_newer_than(const struct file_stat *stat, const struct record *record)
{
	return record->time && stat->modified > wall_time_of(record->time) &&
	       stat->modified <= wall_now();
}

/* Most mappings are of files that are open already, which saves finding them again. */
static bool is_unchanged(struct mapped_file *file, const struct record *record)
{
	struct file_stat stat;

	/* One look serves all the mappings that were made before it. */
	if (!record->time || record->time >= file->collector.checked) {
		const uint64_t now = clock_now();

		if (!fd_cache_stat(file->fd_cache, &file->handle, &stat) ||
		    stat.changed != file->collector.stat.changed ||
		    !stamp_fits(file->id.stamp, &stat))
			return false;
		file->collector.checked = now;
	}
	return !is_newer_than(&file->collector.stat, record);
}

static void cache_root(struct mapped_file *file, const struct record *record)
{
	autoclose int root = open_process_root(record->pid, record->tid);

	if (root < 0 || handle_is_own_root(root))
		file->in_own_root = true;
	else
		fd_cache_set(file->fd_cache, &file->root, take_fd(&root));
}

/* NULL if it cannot be reached. */
static struct mapped_file *open_and_cache(struct file_registry *registry, struct record *record,
					  struct mapped_file *known)
{
	struct mapped_open request = { record->pid, record->tid, &record->map,
				       .device_aliases = &registry->device_aliases };
	autoclose int handle = open_mapped_file(&request);

	if (handle < 0)
		return NULL;
	if (is_newer_than(&request.stat, record)) {
		/* The file changed after it was mapped. Give a stamp that matches no file. */
		record->map.id.stamp = REVISION_MASK;
		return known && !is_newer_than(&known->collector.stat, record) ? known : NULL;
	}

	struct mapped_file *file = version_of(registry, &request);

	if (fd_cache_is_empty(file->fd_cache, &file->handle))
		cache_root(file, record);
	fd_cache_set(file->fd_cache, &file->handle, take_fd(&handle));
	return file;
}

static void identify(struct record_map *map, const struct mapped_file *file)
{
	const char *known = file->collector.path;

	if (!stat_on_device(&file->collector.stat, &map->id) || file->id.major == 0)
		map->id.generation = 0;
	map->id.major = file->id.major;
	map->id.minor = file->id.minor;
	map->id.inode = file->id.inode;
	map->id.stamp = file->id.stamp;
	/* Records give a path from a chroot's root, and /proc gives it from ptop's. */
	if (known && !file->in_own_root &&
	    (text_ends_with(known, map->path) || text_ends_with(map->path, known)))
		map->path = known;
}

void registry_note(struct file_registry *registry, struct record *record)
{
	struct mapped_file *file = idmap_pointer(&registry->by_inode, inode_key(&record->map.id));

	if (!file || !is_unchanged(file, record))
		file = open_and_cache(registry, record, file);
	if (file)
		identify(&record->map, file);
}

struct mapped_file *registry_find(struct file_registry *registry, const struct file_id *id)
{
	struct mapped_file *file = idmap_pointer(&registry->by_inode, inode_key(id));

	if (!file && id->stamp > REVISION_MASK)
		file = enter(registry, id);
	if (!file || file->id.stamp != id->stamp) {
		struct mapped_file *unregistered = mapped_file_create(registry->fd_cache, id);

		unregistered->overwritten = id->stamp != 0;
		return unregistered;
	}
	file->references++;
	return file;
}

void registry_sweep(struct file_registry *registry)
{
	for (size_t i = registry->by_inode.entries.count; i--;) {
		struct mapped_file *file = registry->by_inode.entries.items[i].pointer;

		if (file->references == 1 && fd_cache_is_empty(file->fd_cache, &file->handle))
			forget(registry, file);
	}
	idmap_deinit(&registry->overlays); /* the numbers of mounts are reused */
}

void registry_deinit(struct file_registry *registry)
{
	array_each(entry, &registry->by_inode.entries)
		mapped_file_release(entry->pointer);
	idmap_deinit(&registry->by_inode);
	idmap_deinit(&registry->by_stamp);
	idmap_deinit(&registry->device_aliases);
	idmap_deinit(&registry->overlays);
}
