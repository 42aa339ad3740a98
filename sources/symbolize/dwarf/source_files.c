#include "sources/symbolize/dwarf/source_files.h"

#include "core/base/text.h"
#include "core/model/record.h"
#include "sources/procfs/files.h"
#include "sources/symbolize/files/paths.h"

#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
	TAB_WIDTH = 8,
	MARK_SPACING = 1024,
	NO_GROUP = 65534,
};

struct opening {
	const struct source_reader *reader;
	const char *path;
	gid_t gid;
	ARRAY(gid_t) groups;
	int fd;
	const char *refusal;
};

/* The Uid and Gid lines list the real, effective, saved and file system ids. */
static long file_system_id(const char *status, const char *label)
{
	const char *line = strstr(status, label);
	char *end = line ? (char *)line + strlen(label) : NULL;
	long id = NO_ID;

	for (int i = 0; end && i < 4; i++)
		id = strtol(end, &end, 10);
	return id;
}

/* With the process gone, the user is in no group: that can only hide a file. */
static void read_groups(struct opening *opening)
{
	autofree char *status = file_read("/proc/%d/status", opening->reader->pid);
	char *next = status ? strstr(status, "\nGroups:") : NULL;

	opening->gid = NO_GROUP;
	if (!next || (int)file_system_id(status, "\nUid:") != opening->reader->uid)
		return;
	opening->gid = file_system_id(status, "\nGid:");
	for (next += strlen("\nGroups:"); *(next += strspn(next, " \t")) >= '0' && *next <= '9';)
		array_push(&opening->groups, strtoul(next, &next, 10));
}

/* For this thread alone, which is why setgroups is not called through libc. */
static bool become_user(const struct opening *opening)
{
	const uid_t uid = opening->reader->uid;
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct no_rights[_LINUX_CAPABILITY_U32S_3] = {};

	if (uid == 0 && geteuid() == 0)
		return true;
	if (uid != geteuid()) {
		if (syscall(SYS_setgroups, opening->groups.count, opening->groups.items) != 0)
			return false;
		/* These tell of failure only by what they give back the next time. */
		setfsgid(opening->gid);
		setfsuid(uid);
		if ((gid_t)setfsgid(-1) != opening->gid || (uid_t)setfsuid(-1) != uid)
			return false;
	}
	return syscall(SYS_capset, &header, no_rights) == 0;
}

static const char *open_regular(struct opening *opening)
{
	opening->fd = path_read(opening->reader->root, opening->path);
	if (opening->fd >= 0)
		return NULL;
	if (errno == ENOENT || errno == ENOTDIR)
		return "is not there";
	return errno == EACCES ? "is not readable by the process's user" : "is not a regular file";
}

static void *open_as_user(void *argument)
{
	struct opening *opening = argument;

	opening->refusal = become_user(opening)
				   ? open_regular(opening)
				   : "is not shown: only root can read as another user";
	return NULL;
}

/* No more than its stated size, which for the files of /proc is nothing. */
static const char *read_all(struct source_file *file, int fd)
{
	struct stat status;
	ssize_t got = 0;

	if (fstat(fd, &status) != 0 || status.st_size > SOURCE_SIZE_LIMIT)
		return "is larger than 32 MiB";
	file->modified = status.st_mtime;
	file->bytes = mem_alloc(status.st_size + 1, 1);
	while (file->size < (size_t)status.st_size &&
	       (got = read(fd, file->bytes + file->size, status.st_size - file->size)) > 0)
		file->size += got;
	if (got < 0 || memchr(file->bytes, '\0', file->size)) {
		file->size = 0;
		return got < 0 ? "cannot be read" : "is not UTF-8 or ASCII text";
	}
	return NULL;
}

const char *source_file_read(struct source_file *file, const struct source_reader *reader,
			     const char *path)
{
	struct opening opening = { .reader = reader, .path = path, .fd = -1 };
	pthread_t thread;

	*file = (struct source_file){};
	if (reader->root < 0)
		return "is in a container that has gone";
	if (*path != '/')
		return "is relative to a build folder that is not known";
	read_groups(&opening);
	/* The kernel decides, for a thread that gives up its rights and never gets them back. */
	if (pthread_create(&thread, NULL, open_as_user, &opening) == 0)
		pthread_join(thread, NULL);
	else
		opening.refusal = "cannot be opened";
	array_free(&opening.groups);

	autoclose const int fd = opening.fd;

	return opening.refusal ?: read_all(file, fd);
}

static char *expand_tabs(const char *text)
{
	char line[SOURCE_LINE_LIMIT + TAB_WIDTH];
	size_t size = 0, column = 0;

	for (size_t i = 0; !strchr("\r\n", text[i]) && size < SOURCE_LINE_LIMIT; i++) {
		const bool continues_character = (text[i] & 0xc0) == 0x80;

		do {
			line[size++] = text[i] == '\t' || text[i] == '\f' ? ' ' : text[i];
			column += !continues_character;
		} while (text[i] == '\t' && column % TAB_WIDTH);
	}
	return mem_strndup(line, size);
}

/* Like the compilers, this takes LF, CRLF or a lone CR for the end of a line. */
static size_t next_line_start(const struct source_file *file, size_t start)
{
	const char *end = file->bytes + start;

	end += strcspn(end, "\r\n");
	return end - file->bytes + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
}

static void mark_lines(struct source_file *file)
{
	for (size_t number = 1, start = 0, due = 0;; number++) {
		if (start >= MIN(due, file->size)) {
			array_push(&file->marks, (struct line_mark){ number, start });
			due = start + MARK_SPACING;
		}
		if (start >= file->size)
			return;
		start = next_line_start(file, start);
	}
}

static int compare_with_stretch(const void *key, const void *item)
{
	const unsigned number = *(const unsigned *)key;
	const struct line_mark *mark = item;

	return number < mark[0].number ? -1 : number >= mark[1].number;
}

char *source_file_line(struct source_file *file, unsigned number)
{
	if (!file->marks.count)
		mark_lines(file);

	/* The last mark is of the file's end. */
	const struct line_mark *mark = bsearch(&number, file->marks.items, file->marks.count - 1,
					       sizeof(*mark), compare_with_stretch);

	if (!mark)
		return NULL;

	size_t start = mark->start;

	for (unsigned passed = mark->number; passed < number; passed++)
		start = next_line_start(file, start);

	const char *text = file->bytes + start;

	return expand_tabs(start ? text : text_after(text, "\xef\xbb\xbf") ?: text);
}

void source_file_deinit(struct source_file *file)
{
	free(file->bytes);
	array_free(&file->marks);
}
