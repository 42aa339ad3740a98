#include "sources/symbolize/files/mapped_open.h"

#include "sources/procfs/files.h"
#include "sources/procfs/locked.h"
#include "sources/procfs/process.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum {
	ALIAS_LIMIT = 4096
};

struct mapping_search {
	struct record_sink sink;
	struct mapped_open *request;
	int handle, tries;
};

bool stat_on_device(const struct file_stat *stat, const struct file_id *id)
{
	return stat->major == id->major && stat->minor == id->minor;
}

bool stat_fits(const struct file_stat *stat, const struct file_id *id)
{
	/*
	 * Major 0 is a virtual device, which proves nothing, and overlayfs puts the layer in the
	 * inode's high bits.
	 */
	if (stat->major == 0)
		return (uint32_t)stat->inode == (uint32_t)id->inode;
	return stat_on_device(stat, id) && stat->inode == id->inode;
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

static uint64_t alias_key(const struct mapped_open *request)
{
	const struct file_id *id = &request->map->id;

	return hash_mix((uint64_t)id->major << 32 | id->minor, request->stat.minor);
}

static bool is_regular(struct mapped_open *request, int handle)
{
	return handle_stat(handle, &request->stat) && S_ISREG(request->stat.mode);
}

/* Takes a handle that was found by way of the process, and returns it if it is the file. */
static int verified(struct mapped_open *request, int found)
{
	autoclose int handle = found;

	if (!is_regular(request, handle) || !stat_fits(&request->stat, &request->map->id))
		return -1;
	if (request->device_aliases && !stat_on_device(&request->stat, &request->map->id)) {
		if (request->device_aliases->entries.count >= ALIAS_LIMIT)
			idmap_deinit(request->device_aliases);
		idmap_put(request->device_aliases, alias_key(request));
	}
	return take_fd(&handle);
}

static bool is_same_path(const char *a, const char *b)
{
	const size_t length = path_length_undeleted(a);

	return length == path_length_undeleted(b) && memcmp(a, b, length) == 0;
}

static int through_range(struct mapped_open *request, int tid, const struct record_map *range)
{
	autoclose int handle =
		locked_open(request->pid, PROC_MMAP_LOCK, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
			    tid, range->start, range->end);

	if (!is_regular(request, handle))
		return -1;
	if (stat_fits(&request->stat, &request->map->id) || request->stat.major != 0)
		return verified(request, take_fd(&handle));

	/* A file that overlayfs has copied up can go by two inode numbers. */
	autofree char *path = handle_path(handle);

	return path && !request->map->id.stamp && request->stat.links &&
			       is_same_path(path, request->map->path)
		       ? take_fd(&handle)
		       : -1;
}

static int through_exe(struct mapped_open *request, int tid)
{
	return verified(request, locked_open(request->pid, PROC_EXEC_LOCK, "/proc/%d/exe", tid));
}

static void try_mapping(struct record_sink *sink, const struct record *record)
{
	enum {
		TRY_LIMIT = 16
	};
	struct mapping_search *search = CONTAINER_OF(sink, struct mapping_search, sink);
	const struct record_map *wanted = search->request->map;

	if (search->handle >= 0 || search->tries >= TRY_LIMIT ||
	    (record->map.id.inode != wanted->id.inode &&
	     !is_same_path(record->map.path, wanted->path)))
		return;
	search->tries++;
	search->handle = through_range(search->request, record->tid, &record->map);
	if (search->handle < 0)
		search->handle = through_exe(search->request, record->tid);
}

/* The range may have been split since, or the thread may have gone. */
static int through_any_range(struct mapped_open *request)
{
	struct mapping_search search = { { try_mapping }, request, .handle = -1 };

	process_read_mappings(request->pid, &search.sink);
	return search.handle;
}

int open_through_process(struct mapped_open *request)
{
	if (request->pid <= 0)
		return -1;

	int handle = through_range(request, request->tid, request->map);

	if (handle < 0) /* the one way that needs no privilege */
		handle = through_exe(request, request->tid);
	return handle < 0 && request->may_block ? through_any_range(request) : handle;
}

/* Without root, a memfd or a deleted library can be reached only if the process has it open. */
static int through_descriptors(struct mapped_open *request)
{
	struct id_list fds = {};
	int handle = -1;

	directory_read_ids(&fds, "/proc/%d/fd", request->tid);
	array_each(fd, &fds.all) {
		autoclose int other = handle < 0 ? locked_open(request->pid, PROC_EXEC_LOCK,
							       "/proc/%d/fd/%d", request->tid, *fd)
						 : -1;

		if (is_regular(request, other) && stat_on_device(&request->stat, &request->map->id))
			handle = verified(request, take_fd(&other));
	}
	array_free(&fds.all);
	return handle;
}

static int by_path(struct mapped_open *request, const char *path)
{
	const unsigned flags = request->may_block ? 0 : PATH_NO_WAITING;
	autoclose const int root = open_process_root(request->pid, request->tid);
	autoclose int handle = verified(request, path_in_root(root, path, flags));

	if (handle >= 0)
		return take_fd(&handle);
	/* The process may have had other mounts than ptop's, so the device must match too. */
	handle = path_in_root(OWN_ROOT, path, flags);
	if (is_regular(request, handle) && stat_fits(&request->stat, &request->map->id) &&
	    (stat_on_device(&request->stat, &request->map->id) ||
	     (request->device_aliases && idmap_find(request->device_aliases, alias_key(request)))))
		return take_fd(&handle);
	return -1;
}

int open_mapped_file(struct mapped_open *request)
{
	const char *path = request->map->path;
	int handle = open_through_process(request);

	/*
	 * An inode number is soon reused, so a deleted file's path keeps its " (deleted)".
	 */
	if (handle < 0)
		handle = by_path(request, path);
	return handle < 0 && request->may_block && request->pid > 0 ? through_descriptors(request)
								    : handle;
}

int open_process_root(int pid, int tid)
{
	const int root = tid > 0 ? locked_open(pid, PROC_EXEC_LOCK, "/proc/%d/root", tid) : -1;

	return root < 0 && pid > 0 && pid != tid
		       ? locked_open(pid, PROC_EXEC_LOCK, "/proc/%d/root", pid)
		       : root;
}
