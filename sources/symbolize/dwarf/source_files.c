#include "sources/symbolize/dwarf/source_files.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/thread.h"
#include "core/model/record.h"
#include "sources/procfs/files.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/files/paths.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
	TAB_WIDTH = 8,
	MARK_SPACING = 1024,
	NO_GROUP = 65534,
	FILE_SYSTEM_ID = 3, /* on the Uid and Gid lines, after the real, effective and saved ids */
};

_Static_assert(SOURCE_SIZE_LIMIT == 32 << 20, "read_all has the limit in a message");

struct file_user {
	uid_t uid;
	gid_t gid;
	size_t group_count;
	gid_t groups[];
};

struct open_request {
	int root;
	const char *path;
	const struct file_user *user;
};

static size_t user_size(size_t group_count)
{
	return sizeof(struct file_user) + group_count * sizeof(gid_t);
}

/* To be freed. If the process is gone, the user gets no groups, which can only deny access. */
static struct file_user *read_user(const struct source_credentials *reader)
{
	autofree char *status = file_read("/proc/%d/status", reader->pid);
	char *next = status ? strstr(status, "\nGroups:") : NULL;
	struct file_user *user = mem_alloc(1, user_size(next ? strlen(next) / 2 : 0));

	user->uid = reader->uid;
	user->gid = NO_GROUP;
	if (!next || status_number(status, "\nUid:", FILE_SYSTEM_ID, NO_ID) != reader->uid)
		return user;
	user->gid = status_number(status, "\nGid:", FILE_SYSTEM_ID, NO_ID);
	for (next += strlen("\nGroups:"); *(next += strspn(next, " \t")) >= '0' && *next <= '9';)
		user->groups[user->group_count++] = strtoul(next, &next, 10);
	return user;
}

/* Affects only the caller, which is why setgroups is not called through libc. */
static bool become_user(const struct file_user *user)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct no_capabilities[_LINUX_CAPABILITY_U32S_3] = {};

	if (user->uid == 0 && geteuid() == 0)
		return true;
	if (user->uid != geteuid()) {
		if (syscall(SYS_setgroups, user->group_count, user->groups) != 0)
			return false;
		/* These report failure only through the value that the next call returns. */
		setfsgid(user->gid);
		setfsuid(user->uid);
		if ((gid_t)setfsgid(-1) != user->gid || (uid_t)setfsuid(-1) != user->uid)
			return false;
		prctl(PR_SET_PDEATHSIG, SIGKILL); /* a change of user clears it */
	}
	return syscall(SYS_capset, &header, no_capabilities) == 0;
}

static int become_user_and_open(void *context)
{
	const struct open_request *request = context;

	if (become_user(request->user))
		return path_read(request->root, request->path);
	errno = ENOTSUP;
	return -1;
}

/* The kernel checks access, for a short-lived child that drops its privileges for good. */
static int open_as_user(int root, const char *path, const void *user)
{
	int fd = -1;

	thread_call_in_child(become_user_and_open, &(struct open_request){ root, path, user }, &fd);
	return fd;
}

static const char *refusal_for(int cause)
{
	switch (cause) {
	case ENOTSUP:
		return "is not shown: only root can read as another user";
	case ENOENT:
	case ENOTDIR:
		return SOURCE_MISSING;
	case EACCES:
		return "is not readable by the process's user";
	case ETIMEDOUT:
		return "does not answer";
	case EAGAIN:
		return "cannot be opened";
	default:
		return "is not a regular file";
	}
}

/* Reads at most st_size bytes, which for the files of /proc is none. */
static const char *read_all(struct source_file *file, int fd)
{
	struct stat status;
	ssize_t got = 0;

	if (fstat(fd, &status) != 0 || status.st_size > SOURCE_SIZE_LIMIT)
		return "is larger than 32 MiB";
	file->modified = (uint64_t)MAX(status.st_mtim.tv_sec, 0) * SECOND + status.st_mtim.tv_nsec;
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

int source_open(const struct source_credentials *reader, const char *path)
{
	autofree struct file_user *user = read_user(reader);

	return path_open_on_worker(reader->root, path, open_as_user, user,
				   user_size(user->group_count));
}

const char *source_file_read(struct source_file *file, const struct source_credentials *reader,
			     const char *path)
{
	*file = (struct source_file){};
	if (reader->root < 0)
		return "is in a container that has gone";
	if (*path != '/')
		return "is relative to a build folder that is not known";

	autoclose const int fd = source_open(reader, path);

	return fd < 0 ? refusal_for(errno) : read_all(file, fd);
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
	for (size_t number = 1, start = 0, next_mark = 0;; number++) {
		if (start >= MIN(next_mark, file->size)) {
			array_push(&file->marks, (struct line_mark){ number, start });
			next_mark = start + MARK_SPACING;
		}
		if (start >= file->size)
			return;
		start = next_line_start(file, start);
	}
}

static int compare_with_mark(const void *key, const void *item)
{
	const unsigned number = *(const unsigned *)key;
	const struct line_mark *mark = item;

	return number < mark[0].number ? -1 : number >= mark[1].number;
}

char *source_file_line(struct source_file *file, unsigned number)
{
	if (!file->marks.count)
		mark_lines(file);

	/* The last mark is the end of the file. */
	const struct line_mark *mark = bsearch(&number, file->marks.items, file->marks.count - 1,
					       sizeof(*mark), compare_with_mark);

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
