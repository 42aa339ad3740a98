#include "tui/recorder/segments.h"

#include "core/base/clock.h"
#include "core/store/packet.h"
#include "tui/reports/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

enum {
	FIRST_READ = 16 << 10,
	LONGEST_READ = 4 << 20,
};

bool segment_is_there(int folder, const struct segment_file *segment)
{
	struct stat status;

	return fstatat(folder, segment->name.text, &status, AT_SYMLINK_NOFOLLOW) == 0
		       ? S_ISREG(status.st_mode) && status.st_ino == segment->inode
		       : errno != ENOENT;
}

struct stream_start {
	bool is_stream;
	int64_t wall_offset; /* of its first interval; or 0 */
};

/* Looks past damage. False if more of the file might tell more. */
static bool parse_start(struct cursor bytes, struct stream_start *start)
{
	CLEANUP(packet_reader_deinit) struct packet_reader reader = {};
	struct packet packet;
	struct error error;

	for (size_t size; bytes.left; cursor_bytes(&bytes, size)) {
		const enum packet_result result =
			packet_has_signature(bytes)
				? packet_read(&reader, bytes, &packet, &size, &error)
				: PACKET_DAMAGED;

		start->is_stream |= result == PACKET_READ || result == PACKET_REFUSED;
		if (result != PACKET_READ) {
			size = 1;
		} else if (packet.kind == PACKET_INTERVAL) {
			start->wall_offset = packet.mark.wall_offset;
			return true;
		}
	}
	return false;
}

/* That is what a crash in a segment's first write leaves. */
static bool is_cut_in_first_packet(struct cursor file)
{
	CLEANUP(packet_reader_deinit) struct packet_reader reader = {};
	struct packet packet;
	struct error error;
	size_t size;

	return !file.left ||
	       (packet_has_signature(file) &&
		packet_read(&reader, file, &packet, &size, &error) == PACKET_INCOMPLETE);
}

static struct stream_start read_start(int folder, const char *name)
{
	autoclose const int file =
		openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stream_start start = {};

	for (ssize_t wanted = FIRST_READ; wanted <= LONGEST_READ; wanted *= 4) {
		autofree uint8_t *bytes = mem_resize(NULL, wanted, 1);
		const ssize_t size = pread(file, bytes, wanted, 0);

		if (size < 0 || parse_start(cursor_over(bytes, size), &start))
			break;
		if (size < wanted) {
			start.is_stream |= is_cut_in_first_packet(cursor_over(bytes, size));
			break;
		}
	}
	return start;
}

struct found_segment {
	struct segment_file segment;
	int64_t modified;
	bool same_clock; /* since it began, there has been no reboot and no step of the clock */
};

static int compare_found(const void *left, const void *right)
{
	const struct found_segment *a = left, *b = right;

	return COMPARE(a->segment.number, b->segment.number);
}

static bool examine(int folder, const char *name, struct found_segment *found)
{
	struct stat status, parent;

	/* In a shared folder, another user could plant a large one to have ours deleted. */
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
	    fstat(folder, &parent) != 0 ||
	    (!output_trusts(status.st_uid) && status.st_uid != parent.st_uid))
		return false;

	const struct stream_start start = read_start(folder, name);

	snprintf(found->segment.name.text, sizeof(found->segment.name.text), "%.47s", name);
	found->segment.inode = status.st_ino;
	found->segment.size = status.st_size;
	found->modified =
		CLAMP(status.st_mtim.tv_sec, 0, INT64_MAX / (int64_t)SECOND - 1) * (int64_t)SECOND +
		status.st_mtim.tv_nsec;
	found->same_clock = start.wall_offset &&
			    (uint64_t)start.wall_offset - wall_time_of(0) + SECOND < 2 * SECOND;
	return start.is_stream;
}

bool segments_find(struct segments *segments, int folder, uint64_t segment_length)
{
	autoclose int listing = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *entries = listing < 0 ? NULL : fdopendir(listing);
	ARRAY(struct found_segment) found = {};

	if (!entries)
		return false;
	take_fd(&listing);
	segments->next_number = MAX(segments->next_number, 1);
	for (const struct dirent *entry; (entry = readdir(entries));) {
		struct found_segment one = {};

		if (!segment_name_parse(entry->d_name, &one.segment.number))
			continue;
		segments->next_number = MAX(segments->next_number, one.segment.number + 1);
		if (examine(folder, entry->d_name, &one))
			array_push(&found, one);
	}
	closedir(entries);
	array_sort(&found, compare_found);

	/* After a reboot or a step either clock may be wrong, so only recorded time is sure. */
	const int64_t now = (int64_t)clock_now(), wall = (int64_t)wall_now();
	int64_t age = 0, next = wall;

	segments->all.count = 0;
	array_extend(&segments->all, found.count);
	for (size_t i = found.count; i--;) {
		struct found_segment *one = &found.items[i];

		age = one->same_clock
			      ? MAX(age, wall - one->modified)
			      : age + CLAMP(next - one->modified, 0, (int64_t)segment_length);
		next = one->modified;
		one->segment.end = now - age;
		segments->all.items[i] = one->segment;
	}
	array_free(&found);
	return true;
}
