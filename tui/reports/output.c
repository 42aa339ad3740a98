/*
 * The first report goes to a hidden file, which is renamed when it is whole. Each later one is
 * held in memory and appended in one write, which is taken back if it falls short.
 */
#include "tui/reports/output.h"

#include "core/base/array.h"
#include "core/base/hash.h"
#include "tui/reports/output_place.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio_ext.h>

struct output {
	char *path;
	struct output_place place;
	bool overwrite;
	FILE *stream;
	int file;	  /* -1 until there is something to write */
	char *draft_name; /* the file's name until the first commit */
	bool published;
	ARRAY(char) held;
	int failure; /* the first errno: what follows a hole is of no use */
};

static bool write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		const ssize_t written = write(fd, bytes, size);

		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return false;
		}
	}
	return true;
}

/* Made late, so that a run that is killed before its report leaves nothing behind. */
static bool open_draft(struct output *output)
{
	static uint64_t drafts;

	if (output->file >= 0)
		return true;

	autofree char *name = mem_printf(".ptop-%016" PRIx64, hash_mix(getpid(), drafts++));

	output->file = openat(output->place.folder, name,
			      O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (output->file < 0)
		return false;
	output->draft_name = TAKE(name);
	/* FAT and a root-squashed NFS have no owners to give. */
	return invoking_user() == geteuid() ||
	       fchown(output->file, invoking_user(), invoking_group()) == 0 || errno == EPERM ||
	       errno == EINVAL;
}

static bool store(struct output *output, const char *bytes, size_t size)
{
	if (output->place.stream >= 0)
		return write_all(output->place.stream, bytes, size);
	if (!output->published)
		return open_draft(output) && write_all(output->file, bytes, size);
	memcpy(array_extend(&output->held, size), bytes, size);
	return true;
}

static ssize_t take_bytes(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;

	if (!output->failure && !store(output, bytes, size))
		output->failure = errno;
	return (ssize_t)size;
}

static bool name_draft(const struct output *output)
{
	const int folder = output->place.folder;
	const char *draft = output->draft_name, *name = output->place.name;

	if (output->overwrite)
		return renameat(folder, draft, folder, name) == 0;
	if (renameat2(folder, draft, folder, name, RENAME_NOREPLACE) == 0)
		return true;
	/* NFS lacks that flag, but a link never replaces either. */
	return errno == EINVAL && linkat(folder, draft, folder, name, 0) == 0 &&
	       unlinkat(folder, draft, 0) == 0;
}

static bool publish(struct output *output)
{
	/* Some file systems tell of a full disk only at the sync. */
	output->published =
		open_draft(output) && fdatasync(output->file) == 0 && name_draft(output);
	return output->published;
}

static bool append_held(struct output *output)
{
	const off_t whole = lseek(output->file, 0, SEEK_END);
	const bool written = write_all(output->file, output->held.items, output->held.count);
	const int cause = errno;

	array_free(&output->held);
	if (!written && ftruncate(output->file, whole) == 0)
		errno = cause;
	return written;
}

struct output *output_open(const char *path, bool overwrite, struct error *error)
{
	struct output_place place;

	if (!output_place_find(&place, path, overwrite, error)) {
		error_prefix(error, "cannot write %s", path);
		return NULL;
	}

	struct output *output = NEW(struct output);

	*output = (struct output){ mem_strdup(path), place, overwrite, .file = -1 };
	output->stream = fopencookie(output, "w", (cookie_io_functions_t){ .write = take_bytes });
	if (!output->stream) {
		error_set(error, "cannot write %s: %m", path);
		output_close(output);
		return NULL;
	}
	return output;
}

FILE *output_stream(const struct output *output)
{
	return output->stream;
}

bool output_commit(struct output *output, struct error *error)
{
	fflush(output->stream);
	if (!output->failure && output->place.stream < 0 &&
	    !(output->published ? append_held(output) : publish(output)))
		output->failure = errno;
	if (!output->failure)
		return true;
	errno = output->failure;
	error_set(error, "cannot write %s: %m", output->path);
	errno = output->failure;
	return false;
}

void output_close(struct output *output)
{
	if (!output)
		return;
	if (output->stream) {
		__fpurge(output->stream);
		fclose(output->stream);
	}
	if (output->draft_name && !output->published)
		unlinkat(output->place.folder, output->draft_name, 0);
	close_on_exit(&output->file);
	output_place_deinit(&output->place);
	array_free(&output->held);
	free(output->draft_name);
	free(output->path);
	free(output);
}
