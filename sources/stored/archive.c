#include "sources/stored/archive.h"

#include "core/base/text.h"
#include "core/store/segment_name.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

struct file_list {
	ARRAY(struct archive_file *) all;
};

static struct archive_file *create_file(char *path)
{
	struct archive_file *file = NEW(struct archive_file);
	const char *slash = strrchr(path, '/');

	file->path = path;
	file->name = slash ? slash + 1 : path;
	file->is_segment = segment_name_parse(file->name, &file->order);
	return file;
}

static void destroy_file(struct archive_file *file)
{
	free(file->path);
	free(file);
}

static int compare_files(const void *first, const void *second)
{
	const struct archive_file *a = *(struct archive_file *const *)first;
	const struct archive_file *b = *(struct archive_file *const *)second;

	return COMPARE(a->order, b->order) ?: strcmp(a->name, b->name);
}

static DIR *open_listing(int folder)
{
	autoclose int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (listing)
		take_fd(&fd);
	return listing;
}

static const char *next_name(DIR *listing)
{
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (text_ends_with(entry->d_name, ".ptop") && entry->d_name[0] != '.' &&
		    entry->d_type != DT_DIR)
			return entry->d_name;
	return NULL;
}

static bool is_being_recorded(int folder)
{
	if (flock(folder, LOCK_SH | LOCK_NB) != 0)
		return errno == EWOULDBLOCK;
	flock(folder, LOCK_UN);
	return false;
}

bool archive_is_in(int folder)
{
	DIR *listing = open_listing(folder);
	const bool found = listing && next_name(listing);

	if (listing)
		closedir(listing);
	return found || is_being_recorded(folder);
}

/* Other files beside a recorder's are likely pieces of them, and would count twice. */
static struct file_list list_files(const struct archive *archive)
{
	struct file_list list = {};
	bool has_segments = false;
	size_t kept = 0;

	rewinddir(archive->folder);
	for (const char *name; (name = next_name(archive->folder));) {
		struct archive_file *file = create_file(
			mem_printf("%s%s%s", archive->path,
				   text_ends_with(archive->path, "/") ? "" : "/", name));

		array_push(&list.all, file);
		has_segments |= file->is_segment;
	}
	array_each(file, &list.all) {
		if ((*file)->is_segment == has_segments)
			list.all.items[kept++] = *file;
		else
			destroy_file(*file);
	}
	list.all.count = kept;
	array_sort(&list.all, compare_files);
	return list;
}

/* Sets the scanner's descriptor, which is -1 after a failure. A FIFO must not make it wait. */
static bool open_file(const struct archive *archive, const struct archive_file *file,
		      struct scanner *scanner, uint64_t *size)
{
	autoclose int fd = archive->folder ? openat(archive->fd, file->name,
						    O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
					   : fcntl(archive->fd, F_DUPFD_CLOEXEC, 0);
	struct stat status;

	scanner->fd = -1;
	scanner->name = file->path;
	if (fd < 0 || fstat(fd, &status) != 0)
		return false;
	if (!S_ISREG(status.st_mode)) {
		errno = ESPIPE;
		return false;
	}
	*size = status.st_size;
	scanner->fd = take_fd(&fd);
	return true;
}

bool archive_open_chunk(struct archive *archive, const struct archive_chunk *chunk,
			struct scanner *scanner)
{
	uint64_t size;

	if (!open_file(archive, chunk->file, scanner, &size)) {
		losses_note_unreadable(archive->axis->losses, chunk->file->path);
		return false;
	}
	scanner_seek(scanner, chunk->offset, chunk->limit);
	return true;
}

void archive_read_header(struct archive *archive, const struct archive_chunk *chunk, bool newest)
{
	struct scanner *scanner = &archive->scanner;

	if (!archive_open_chunk(archive, chunk, scanner))
		return;

	UNUSED autoclose const int fd = scanner->fd;

	for (struct packet packet; scanner_next(scanner, &packet) == SCANNER_PACKET;) {
		if (packet.kind == PACKET_HEADER)
			message_assign(&archive->header, packet.body);
		if (packet.kind == PACKET_HEADER && !newest)
			break;
	}
}

/* The place gives the interval's file, run and chunk, and the bytes that it needs. */
static bool add_interval(struct archive *archive, struct archive_chunk place, struct mark mark)
{
	struct archive_chunk *last = &archive->last_chunk;
	const bool is_wanted =
		time_axis_add(archive->axis, place.run, &mark, &archive->scanner.flaw);

	place.shift = archive->axis->shift;
	if (place.file != last->file || place.run != last->run || place.number != last->number ||
	    place.shift != last->shift)
		*last = place;
	if (!is_wanted)
		return false;
	if (last->end && archive->chunks.count)
		archive->chunks.count--;
	else
		last->start = mark.start;
	last->end = MAX(mark.end, 1);
	last->limit = place.limit;
	array_push(&archive->chunks, *last);
	return true;
}

static bool read_index(struct archive *archive, const struct archive_file *file)
{
	CLEANUP(packet_index_deinit) struct packet_index index = {};
	struct packet packet;

	if (!scanner_last(&archive->scanner, file->size, &packet) || packet.kind != PACKET_INDEX ||
	    !packet_index_decode(&index, packet.body) ||
	    index.size != archive->scanner.packet_offset)
		return false;
	for (size_t i = 0; i < index.chunks.count; i++) {
		const struct indexed_chunk *chunk = &index.chunks.items[i];
		const bool is_last = i + 1 == index.chunks.count;
		const struct archive_chunk place = { file, chunk->offset,
						     is_last ? index.size : chunk[1].offset,
						     packet.run, .number = chunk->number };
		const size_t end =
			MIN(is_last ? SIZE_MAX : chunk[1].first_mark, index.marks.all.count);

		for (size_t mark = chunk->first_mark; mark < end; mark++)
			if (add_interval(archive, place, index.marks.all.items[mark]))
				message_deinit(&archive->header);
	}
	return true;
}

/* Returns whether the last packet was an index. */
static bool read_through(struct archive *archive, struct archive_file *file)
{
	struct scanner *scanner = &archive->scanner;
	struct message *header = &archive->pending_header;
	bool has_index = false;

	scanner_seek(scanner, file->read, file->size);
	for (struct packet packet; scanner_next(scanner, &packet) == SCANNER_PACKET;) {
		const struct archive_chunk place = { file, file->read, scanner->offset, packet.run,
						     .number = packet.chunk };

		has_index = packet.kind == PACKET_INDEX;
		if (packet.kind == PACKET_HEADER)
			message_assign(header, packet.body);
		if (packet.kind != PACKET_INTERVAL)
			continue;
		file->read = scanner->offset;
		if (add_interval(archive, place, packet.mark) && header->bytes.count) {
			message_deinit(&archive->header);
			archive->header = *header;
			*header = (struct message){};
		}
	}
	return has_index;
}

/*
 * Reads what is new in the file. The last one may grow even with no lock in sight, as on another
 * machine's file system. Its torn end is no flaw while the recorder is known to be at work.
 */
static void read_file(struct archive *archive, struct archive_file *file, bool is_last)
{
	struct scanner *scanner = &archive->scanner;
	const bool is_open = is_last && archive->is_growing;
	uint64_t size;

	if (!open_file(archive, file, scanner, &size)) {
		/* The recorder has just deleted its oldest. */
		if (errno != ENOENT)
			losses_note_unreadable(archive->axis->losses, file->path);
		file->is_finished = true;
		return;
	}

	UNUSED autoclose const int fd = scanner->fd;

	file->is_finished = !is_last;
	if (!size || (size == file->size && is_open == file->was_open))
		return;
	file->size = size;
	file->was_open = is_open;
	if (!file->read && read_index(archive, file)) {
		file->is_finished = true;
		return;
	}

	const bool has_index = read_through(archive, file);

	if (!has_index && !file->is_segment)
		scanner_note_cut(scanner);
	if (has_index || !is_open)
		time_axis_end_file(archive->axis, &scanner->flaw);
	file->is_finished |= has_index;
}

static bool is_past_span(const struct time_axis *axis)
{
	return axis->until && mark_wall_end(&axis->last) >= axis->until;
}

static void read_files(struct archive *archive)
{
	for (size_t i = 0; i < archive->files.count; i++)
		if (!archive->files.items[i]->is_finished)
			read_file(archive, archive->files.items[i], i + 1 == archive->files.count);
	archive->is_growing &= !is_past_span(archive->axis);
}

static uint64_t start_of(struct archive *archive, const struct archive_file *file)
{
	struct scanner *scanner = &archive->scanner;
	uint64_t size;

	if (!open_file(archive, file, scanner, &size))
		return 0;

	UNUSED autoclose const int fd = scanner->fd;

	scanner_seek(scanner, 0, size);
	for (struct packet packet; scanner_next(scanner, &packet) == SCANNER_PACKET;)
		if (packet.kind == PACKET_INTERVAL)
			return mark_wall_start(&packet.mark);
	return 0;
}

static bool open_folder(struct archive *archive, struct error *error)
{
	if (!(archive->folder = open_listing(archive->fd)))
		return error_set(error, "%m");
	archive->is_growing = is_being_recorded(archive->fd);

	struct file_list list = list_files(archive);

	array_each(file, &list.all) {
		if (!(*file)->is_segment) {
			(*file)->order = start_of(archive, *file);
			archive->is_growing = false;
		}
		array_push(&archive->files, *file);
	}
	array_free(&list.all);
	array_sort(&archive->files, compare_files);
	return true;
}

bool archive_open(struct archive *archive, const char *path, int fd, struct error *error)
{
	struct stat status;

	archive->path = path;
	archive->fd = fd;
	if (fstat(fd, &status) != 0 || !S_ISDIR(status.st_mode))
		array_push(&archive->files, create_file(mem_strdup(path)));
	else if (!open_folder(archive, error))
		return false;
	read_files(archive);
	if (archive->chunks.count)
		return true;
	if (archive->is_growing && !archive->axis->last.end && !*archive->axis->losses->first.text)
		return error_set(error,
				 "its recorder has yet to write an interval; try again soon");
	return time_axis_explain_empty(archive->axis, error);
}

/* The files before the oldest that is left. The last chunk stays, so that there is always one. */
static size_t drop_before(struct archive *archive, struct archive_file *const *oldest)
{
	size_t files = 0, chunks = 0;

	for (; compare_files(&archive->files.items[files], oldest) < 0; files++) {
		struct archive_file *file = archive->files.items[files];

		if (file == archive->chunks.items[archive->chunks.count - 1].file)
			break;
		while (archive->chunks.items[chunks].file == file)
			chunks++;
		destroy_file(file);
	}
	array_remove(&archive->files, 0, files);
	array_remove(&archive->chunks, 0, chunks);
	time_axis_forget(archive->axis, archive->chunks.items[0].start);
	return chunks;
}

size_t archive_follow(struct archive *archive)
{
	struct archive_file *const newest = archive->files.items[archive->files.count - 1];

	if (!archive->folder || !newest->is_segment || is_past_span(archive->axis))
		return 0;
	/* In this order, a file is whole once the lock is seen to be free, or a later one is seen.
	 */
	archive->is_growing = is_being_recorded(archive->fd);

	struct file_list list = list_files(archive);
	const size_t dropped = list.all.count && list.all.items[0]->is_segment
				       ? drop_before(archive, list.all.items)
				       : 0;

	array_each(file, &list.all) {
		if ((*file)->is_segment && compare_files(file, &newest) > 0)
			array_push(&archive->files, *file);
		else
			destroy_file(*file);
	}
	array_free(&list.all);
	read_files(archive);
	return dropped;
}

void archive_deinit(struct archive *archive)
{
	if (archive->folder)
		closedir(archive->folder);
	array_each(file, &archive->files)
		destroy_file(*file);
	array_free(&archive->files);
	array_free(&archive->chunks);
	scanner_deinit(&archive->scanner);
	message_deinit(&archive->header);
	message_deinit(&archive->pending_header);
}
