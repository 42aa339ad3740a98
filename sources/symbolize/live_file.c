/* A file that a running process maps. Only the version that was mapped may give names. */
#include "core/base/clock.h"
#include "sources/symbolize/elf/archive.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/table_symbolizer.h"

#include <errno.h>

/* The longest that a sample takes to reach the collector. */
#define SAMPLE_DELAY (2 * SECOND)
#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)

enum {
	IDLE_PER_BUSY = 2000 /* checks take 1/2000 of a CPU; one may read a whole debug file */
};

enum open_result {
	OPENED,
	GONE,
	OVERWRITTEN,
	REFUSED, /* errno says why */
	NOT_ELF,
};

struct live_file {
	struct table_symbolizer base;
	struct mapped_file *file;
	uint64_t opened; /* Unix nanoseconds */
	_Atomic(uint64_t) member_start;

	/* The loader's. */
	bool complete;
	uint64_t read_stamp; /* of the file as it was when the names were read */
	uint64_t next_check, pause;
};

static struct live_file *live_of(struct table_symbolizer *self)
{
	return CONTAINER_OF(self, struct live_file, base);
}

static void renew_fds(struct table_symbolizer *self)
{
	struct mapped_file *file = live_of(self)->file;

	fd_cache_renew(file->fd_cache, &file->handle);
	fd_cache_renew(file->fd_cache, &file->root);
}

static void open_live(struct table_symbolizer *self)
{
	struct live_file *live = live_of(self);

	live->file = registry_find(&self->shared->files, &self->map.id);
	live->file->handle.pinned = true;
	live->opened = wall_now();
	renew_fds(self);
}

static void close_live(struct table_symbolizer *self)
{
	live_of(self)->file->handle.pinned = false;
	mapped_file_release(live_of(self)->file);
}

void live_file_adopt(struct table_symbolizer *self, int handle)
{
	struct mapped_file *file = live_of(self)->file;

	file->in_own_root = true;
	fd_cache_set(file->fd_cache, &file->handle, handle);
}

static int open_root(struct table_symbolizer *self)
{
	struct mapped_file *file = live_of(self)->file;

	return file->in_own_root ? OWN_ROOT : fd_cache_open(file->fd_cache, &file->root);
}

static int open_again(struct table_symbolizer *self, int (*way)(struct mapped_open *request))
{
	const struct last_user user = symbolizer_user(self);
	struct record_map map = self->map;
	struct mapped_open request = { user.pid, user.tid, &map, .may_block = true };

	map.start = user.start;
	map.end = user.end;
	return way(&request);
}

/* A process that still runs a file after its ctime has changed is running the new contents. */
static bool has_outlived_change(struct table_symbolizer *self, const struct file_stat *stat)
{
	if (stat->changed + SAMPLE_DELAY > symbolizer_user(self).time)
		return false;

	autoclose const int handle = open_again(self, open_through_process);
	struct file_stat mapped;

	return handle_stat(handle, &mapped) && stamp_of(&mapped) == stamp_of(stat);
}

static bool is_mapped_version(struct live_file *live, int fd, const struct file_stat *stat)
{
	const struct file_id *id = &live->base.map.id;

	if (!generation_fits(fd, id))
		return false;
	if (id->stamp ? stamp_fits(id->stamp, stat) && !live->file->overwritten
		      : MAX(stat->born, MIN(stat->modified, stat->changed)) <= live->opened)
		return true;
	return has_outlived_change(&live->base, stat);
}

static enum open_result open_version(struct live_file *live, struct elf_file *elf,
				     struct file_stat *stat)
{
	struct mapped_file *file = live->file;
	autoclose int handle = fd_cache_open(file->fd_cache, &file->handle);

	if (handle < 0)
		handle = open_again(&live->base, open_mapped_file);
	if (handle < 0)
		return GONE;

	autoclose int fd = handle_read(handle);

	if (!handle_stat(fd, stat))
		return REFUSED;
	if (!is_mapped_version(live, fd, stat))
		return OVERWRITTEN;
	fd_cache_set(file->fd_cache, &file->handle, take_fd(&handle));
	return archive_open_mapped(elf, take_fd(&fd), live->base.map.offset, &live->member_start)
		       ? OPENED
		       : NOT_ELF;
}

static bool open_code(struct table_symbolizer *self, struct elf_file *file)
{
	struct file_stat stat;

	return open_version(live_of(self), file, &stat) == OPENED;
}

static struct symbols *explain(const struct table_symbolizer *self, enum open_result result)
{
	const char *name = symbolizer_name(self), *remedy = geteuid() ? ": try as root" : "";

	switch (result) {
	case GONE:
		return symbols_missing("gone",
				       "%s is deleted or out of reach, so it has no names%s", name,
				       remedy);
	case OVERWRITTEN:
		return symbols_missing("overwritten",
				       "%s changed on disk before its names were read", name);
	case REFUSED:
		return symbols_missing("unreadable", "%s cannot be read (%m)%s", name,
				       errno == EMFILE ? ": raise `ulimit -n`" : remedy);
	default:
		return symbols_missing("not ELF", "%s has no names: it is damaged, or no ELF file",
				       name);
	}
}

/* Hard links and bind mounts give one file several DSOs. */
static bool can_share(const struct live_file *live, const struct file_stat *stat, unsigned flags)
{
	const struct mapped_file *file = live->file;

	return file->loader.symbols && file->loader.member_start == live->member_start &&
	       file->loader.symbols != symbolizer_symbols(&live->base) &&
	       file->loader.changed == stat->changed &&
	       (file->loader.symbols->variables || !(flags & LOAD_VARIABLES)) &&
	       (symtab_is_whole(file->loader.symbols->functions) || !(flags & LOAD_ALL_NAMES)) &&
	       (file->loader.complete || !symbolizer_symbols(&live->base));
}

static struct symbols *load(struct table_symbolizer *self, unsigned flags)
{
	struct live_file *live = live_of(self);
	struct mapped_file *file = live->file;
	CLEANUP(elf_file_close) struct elf_file elf = {};
	struct file_stat stat = {}, after;
	const enum open_result result = open_version(live, &elf, &stat);

	file->handle.pinned = false;
	live->complete = result == NOT_ELF;
	live->read_stamp = stamp_of(&stat);
	if (result != OPENED)
		return explain(self, result);
	if (!can_share(live, &stat, flags)) {
		bool complete;
		struct symbols *symbols = symbolizer_read_elf(self, &elf, flags, &complete);

		if (!handle_stat(elf.fd, &after) || stamp_of(&after) != stamp_of(&stat)) {
			symbols_release(symbols);
			return explain(self, OVERWRITTEN);
		}
		symbols->info.path =
			symbols->info.path ?: archive_member_path(&elf, self->map.path);
		symbols_release(file->loader.symbols);
		file->loader.member_start = elf.start;
		file->loader.symbols = symbols;
		file->loader.complete = complete;
		file->loader.changed = stat.changed;
	}
	self->stamp = stamp_of(&stat);
	live->complete = file->loader.complete;
	live->pause = FIRST_PAUSE;
	live->next_check = clock_now() + live->pause;
	return symbols_hold(file->loader.symbols);
}

/* A library that is overwritten changes under the processes that have it loaded. */
static bool has_new_contents(struct live_file *live)
{
	struct file_stat stat;

	return symbolizer_symbols(&live->base) &&
	       fd_cache_stat(live->file->fd_cache, &live->file->handle, &stat) &&
	       stamp_of(&stat) != live->read_stamp && has_outlived_change(&live->base, &stat);
}

/* The file may be within reach of a later process, or its debug package may have been installed. */
static bool has_changed(struct table_symbolizer *self)
{
	struct live_file *live = live_of(self);

	if (has_new_contents(live))
		return true;
	if (live->complete || clock_now() < live->next_check)
		return false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	CLEANUP(elf_file_close) struct elf_file elf = {};
	const bool news = open_code(self, &elf) &&
			  (!symbolizer_symbols(self) || symbolizer_has_debug_names(self, &elf));
	const uint64_t spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;

	/* With no table, check at every update: a new process may make the file reachable. */
	live->pause = symbolizer_symbols(self) ? MIN(2 * live->pause, LONGEST_PAUSE) : 0;
	live->next_check = clock_now() + MAX(live->pause, IDLE_PER_BUSY * spent);
	return news;
}

static void unload(struct table_symbolizer *self)
{
	symbols_release(TAKE(live_of(self)->file->loader.symbols));
}

const struct table_class live_file_class = {
	.size = sizeof(struct live_file),
	.open = open_live,
	.user_changed = renew_fds,
	.close = close_live,
	.load = load,
	.has_changed = has_changed,
	.unload = unload,
	.open_code = open_code,
	.open_root = open_root,
};
