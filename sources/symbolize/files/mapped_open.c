#include "sources/symbolize/files/mapped_open.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"
#include "sources/procfs/process.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum {
	TWIN_LIMIT = 4096
};

struct search {
	struct record_sink sink;
	struct reach *reach;
	int handle, tries;
};

bool facts_on_device(const struct file_facts *facts, const struct file_id *id)
{
	return facts->major == id->major && facts->minor == id->minor;
}

bool facts_fit(const struct file_facts *facts, const struct file_id *id)
{
	/*
	 * Such file systems make up devices, and overlayfs puts the layer in the inode's high bits.
	 */
	if (facts->major == 0)
		return (uint32_t)facts->inode == (uint32_t)id->inode;
	return facts_on_device(facts, id) && facts->inode == id->inode;
}

uint32_t generation_of(int fd)
{
	long generation = 0;

	return ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 ? (uint32_t)generation : 0;
}

bool generation_fits(int fd, const struct file_id *id)
{
	const uint32_t generation = id->generation ? generation_of(fd) : 0;

	return !generation || generation == (uint32_t)id->generation;
}

static uint64_t twin_key(const struct reach *reach)
{
	const struct file_id *id = &reach->map->id;

	return hash_mix((uint64_t)id->major << 32 | id->minor, reach->facts.minor);
}

static bool is_regular(struct reach *reach, int handle)
{
	return handle_facts(handle, &reach->facts) && S_ISREG(reach->facts.mode);
}

/* Takes a handle that was found by way of the process, and returns it if it is the file. */
static int vouched(struct reach *reach, int found)
{
	autoclose int handle = found;

	if (!is_regular(reach, handle) || !facts_fit(&reach->facts, &reach->map->id))
		return -1;
	if (reach->twin_devices && !facts_on_device(&reach->facts, &reach->map->id)) {
		if (reach->twin_devices->entries.count >= TWIN_LIMIT)
			idmap_deinit(reach->twin_devices);
		idmap_put(reach->twin_devices, twin_key(reach));
	}
	return take_fd(&handle);
}

static bool is_same_path(const char *a, const char *b)
{
	const size_t length = path_length_undeleted(a);

	return length == path_length_undeleted(b) && memcmp(a, b, length) == 0;
}

static int through_range(struct reach *reach, int tid, const struct record_map *range)
{
	autoclose int handle =
		path_in_proc(tid, "map_files/%" PRIx64 "-%" PRIx64, range->start, range->end);

	if (!is_regular(reach, handle))
		return -1;
	if (facts_fit(&reach->facts, &reach->map->id) || reach->facts.major != 0)
		return vouched(reach, take_fd(&handle));

	/* A file that overlayfs has copied up can go by two inode numbers. */
	autofree char *path = handle_path(handle);

	return path && !reach->map->id.stamp && reach->facts.links &&
			       is_same_path(path, reach->map->path)
		       ? take_fd(&handle)
		       : -1;
}

static void try_mapping(struct record_sink *sink, const struct record *record)
{
	enum {
		TRY_LIMIT = 16
	};
	struct search *search = CONTAINER_OF(sink, struct search, sink);
	const struct record_map *wanted = search->reach->map;

	if (search->handle >= 0 || search->tries >= TRY_LIMIT ||
	    (record->map.id.inode != wanted->id.inode &&
	     !is_same_path(record->map.path, wanted->path)))
		return;
	search->tries++;
	search->handle = through_range(search->reach, record->tid, &record->map);
	if (search->handle < 0)
		search->handle = vouched(search->reach, path_in_proc(record->tid, "exe"));
}

/* The range may have been split since, or the thread may have gone. */
static int through_any_range(struct reach *reach)
{
	struct search search = { { try_mapping }, reach, .handle = -1 };

	process_read_mappings(reach->pid, &search.sink);
	return search.handle;
}

int reach_through_process(struct reach *reach)
{
	if (reach->pid <= 0)
		return -1;

	int handle = through_range(reach, reach->tid, reach->map);

	if (handle < 0) /* the one way that needs no privilege */
		handle = vouched(reach, path_in_proc(reach->tid, "exe"));
	return handle < 0 && reach->patient ? through_any_range(reach) : handle;
}

/* Without root, a memfd or a deleted library can be reached only if the process has it open. */
static int through_descriptors(struct reach *reach)
{
	struct id_list fds = {};
	int handle = -1;

	directory_read_ids(&fds, "/proc/%d/fd", reach->tid);
	array_each(fd, &fds.all) {
		autoclose int other = handle < 0 ? path_in_proc(reach->tid, "fd/%d", *fd) : -1;

		if (is_regular(reach, other) && facts_on_device(&reach->facts, &reach->map->id))
			handle = vouched(reach, take_fd(&other));
	}
	array_free(&fds.all);
	return handle;
}

static int by_path(struct reach *reach, const char *path)
{
	const unsigned flags = reach->patient ? 0 : PATH_NO_WAITING;
	autoclose const int root = reach_root(reach->pid, reach->tid);
	autoclose int handle = vouched(reach, path_in_root(root, path, flags));

	if (handle >= 0)
		return take_fd(&handle);
	/* Nothing says that the process saw what ptop sees here, so the device must tell. */
	handle = path_in_root(OWN_ROOT, path, flags);
	if (is_regular(reach, handle) && facts_fit(&reach->facts, &reach->map->id) &&
	    (facts_on_device(&reach->facts, &reach->map->id) ||
	     (reach->twin_devices && idmap_find(reach->twin_devices, twin_key(reach)))))
		return take_fd(&handle);
	return -1;
}

int reach_file(struct reach *reach)
{
	const char *path = reach->map->path;
	int handle = reach_through_process(reach);

	/*
	 * An inode number is soon reused, so a deleted file's path is not tried without its mark.
	 */
	if (handle < 0)
		handle = by_path(reach, path);
	return handle < 0 && reach->patient && reach->pid > 0 ? through_descriptors(reach) : handle;
}

int reach_root(int pid, int tid)
{
	const int root = tid > 0 ? path_in_proc(tid, "root") : -1;

	return root < 0 && pid > 0 && pid != tid ? path_in_proc(pid, "root") : root;
}
