#include "tui/recorder/folder.h"

#include "core/base/clock.h"
#include "tui/recorder/segments.h"
#include "tui/reports/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

/* A reader takes the lock for a moment to see if we run, and a killed recorder takes one to go. */
#define LOCK_PATIENCE (300 * MILLISECOND)

enum {
	BLOCK_SIZE = 4096 /* sizes count as du counts them */
};

struct folder {
	char *path;
	struct folder_limits limits;
	int fd;	     /* -1 once it has been removed, until it is made again */
	bool listed; /* the segments of earlier runs are known */
	struct segments segments;
	int file; /* the newest segment while it is being written, else -1 */
};

static void close_fd(int *fd)
{
	close_on_exit(fd);
	*fd = -1;
}

static bool open_and_lock(struct folder *folder, struct error *error)
{
	autoclose int fd = output_open_folder(folder->path, error);
	const uint64_t deadline = clock_now() + LOCK_PATIENCE;

	if (fd < 0)
		return false;
	for (; flock(fd, LOCK_EX | LOCK_NB) != 0; poll(NULL, 0, 5)) {
		if (errno != EWOULDBLOCK)
			return error_set(error, "it cannot be locked: %m");
		if (clock_now() > deadline)
			return error_set(
				error,
				"another recorder is using it; stop that one, or give another folder");
	}
	folder->fd = take_fd(&fd);
	folder->listed = false;
	return true;
}

struct folder *folder_open(const char *path, const struct folder_limits *limits,
			   struct error *error)
{
	struct folder *folder = NEW(struct folder);

	*folder = (struct folder){ mem_strdup(path), *limits, .fd = -1, .file = -1 };
	if (open_and_lock(folder, error))
		return folder;
	error_prefix(error, "cannot record in %s", path);
	folder_close(folder);
	return NULL;
}

void folder_close(struct folder *folder)
{
	close_fd(&folder->file);
	close_fd(&folder->fd);
	array_free(&folder->segments.all);
	free(folder->path);
	free(folder);
}

static bool is_removed(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? !status.st_nlink : errno == ENOENT || errno == ESTALE;
}

static struct segment_file *newest(const struct folder *folder)
{
	return &folder->segments.all.items[folder->segments.all.count - 1];
}

static uint64_t size_on_disk(uint64_t size)
{
	return roundup(size, BLOCK_SIZE);
}

static uint64_t total_size(const struct segments *segments)
{
	uint64_t total = 0;

	array_each(segment, &segments->all)
		total += size_on_disk(segment->size);
	return total;
}

/* Whatever the user has deleted or moved takes no room. */
static void forget_missing(struct folder *folder)
{
	struct segments *segments = &folder->segments;

	for (size_t i = segments->all.count - (folder->file >= 0); i--;)
		if (!segment_is_there(folder->fd, &segments->all.items[i]))
			array_remove(&segments->all, i, 1);
}

static bool is_expired(const struct folder *folder, const struct segment_file *segment)
{
	return segment != newest(folder) &&
	       clock_now() - (uint64_t)segment->end > folder->limits.keep;
}

/* False and errno if the folder cannot grow by that much. */
static bool make_room(struct folder *folder, uint64_t growth)
{
	struct segments *segments = &folder->segments;
	const uint64_t most = folder->limits.max_size - growth;

	if (total_size(segments) > most)
		forget_missing(folder);

	uint64_t total = total_size(segments);

	for (size_t i = 0; i + (folder->file >= 0) < segments->all.count;) {
		const struct segment_file *segment = &segments->all.items[i];

		if (total <= most && !is_expired(folder, segment))
			break;
		if (segment_is_there(folder->fd, segment) &&
		    unlinkat(folder->fd, segment->name.text, 0) != 0) {
			i++;
			continue;
		}
		total -= size_on_disk(segment->size);
		array_remove(&segments->all, i, 1);
	}
	return total <= most;
}

static bool create_segment(struct folder *folder, const struct segment_part *part)
{
	struct segment_file segment = { .number = folder->segments.next_number };
	struct stat status = {};

	for (;; segment.number++) {
		segment.name = segment_name_of(segment.number, part->wall_start);
		folder->file = output_create_file(folder->fd, segment.name.text);
		if (folder->file >= 0)
			break;
		if (errno != EEXIST)
			return false;
	}
	fstat(folder->file, &status);
	segment.inode = status.st_ino;
	array_push(&folder->segments.all, segment);
	return true;
}

/* What a failure leaves is a cut stream, and the next try writes the same bytes over it. */
static bool write_part(const struct folder *folder, const struct segment_part *part)
{
	for (size_t done = 0; done < part->packets.bytes.count;) {
		const ssize_t written = pwrite(folder->file, part->packets.bytes.items + done,
					       part->packets.bytes.count - done,
					       (off_t)(newest(folder)->size + done));

		if (written < 0 && errno != EINTR)
			return false;
		done += MAX(written, 0);
	}
	/* Some file systems cannot sync a folder. */
	return fdatasync(folder->file) == 0 &&
	       (!part->is_first || fsync(folder->fd) == 0 || errno == EINVAL);
}

static enum append_result append(struct folder *folder, const struct segment_part *part,
				 struct error *error)
{
	const uint64_t before = part->is_first ? 0 : newest(folder)->size;
	const uint64_t after = before + part->packets.bytes.count;

	if (size_on_disk(after) > folder->limits.max_size) {
		error_set(error, "one interval is too large for --max-size");
		return APPEND_LOST;
	}

	const bool written = make_room(folder, size_on_disk(after) - size_on_disk(before)) &&
			     (!part->is_first || create_segment(folder, part)) &&
			     write_part(folder, part);
	const int cause = errno;

	if (written && is_removed(folder->file)) {
		error_set(error, "the segment was deleted while it was being written");
		return part->is_first ? APPEND_FAILED : APPEND_LOST;
	}
	if (written) {
		newest(folder)->size = after;
		newest(folder)->end = (int64_t)part->end;
		folder->segments.next_number = newest(folder)->number + 1;
		return APPEND_DONE;
	}
	error_set(error, "%s", strerror(cause));
	if (cause == ENOSPC || cause == EDQUOT)
		return APPEND_FULL;
	return part->is_first && cause != EFBIG ? APPEND_FAILED : APPEND_LOST;
}

/* A failed write may have left a part of its bytes. */
static void end_segment(struct folder *folder)
{
	struct stat status;

	if (folder->file < 0)
		return;
	if (fstat(folder->file, &status) == 0)
		newest(folder)->size = status.st_size;
	posix_fadvise(folder->file, 0, 0, POSIX_FADV_DONTNEED);
	close_fd(&folder->file);
}

static void discard_segment(struct folder *folder)
{
	if (folder->file < 0)
		return;
	end_segment(folder);
	if (unlinkat(folder->fd, newest(folder)->name.text, 0) == 0)
		folder->segments.all.count--;
}

static bool prepare_for_segment(struct folder *folder, struct error *error)
{
	end_segment(folder);
	if (folder->fd >= 0 && is_removed(folder->fd))
		close_fd(&folder->fd);
	if (folder->fd < 0 && !open_and_lock(folder, error))
		return false;
	folder->listed = folder->listed || segments_find(&folder->segments, folder->fd,
							 folder->limits.segment_length);
	return folder->listed || error_set(error, "%m");
}

enum append_result folder_append(struct folder *folder, const struct segment_part *part,
				 struct error *error)
{
	if (part->is_first && !prepare_for_segment(folder, error))
		return APPEND_FAILED;

	const enum append_result result = append(folder, part, error);

	if (result != APPEND_DONE && part->is_first)
		discard_segment(folder);
	else if (result == APPEND_LOST)
		end_segment(folder);
	return result;
}
