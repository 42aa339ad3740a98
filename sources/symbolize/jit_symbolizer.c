/* One process's generated code, named by the files that its runtime writes for perf. */
#include "core/base/clock.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/jit/jitdump.h"
#include "sources/symbolize/jit/owner.h"
#include "sources/symbolize/jit/perf_map.h"
#include "sources/symbolize/jit/runtimes.h"
#include "sources/symbolize/table_symbolizer.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#define CLOCK_SLACK (200 * MILLISECOND)
/* A file's times come from a clock that moves once a jiffy. */
#define FILE_TIME_LAG (10 * MILLISECOND)
#define QUIET_TIME (500 * MILLISECOND)

enum {
	IDLE_PER_BUSY = 50, /* rebuilding a big table takes at most 2% of a CPU */
	STDIO_BLOCK = 1024,
	TRAMPOLINE_SIZE_LIMIT = 16, /* too small to do anything with a frame */
	PREVIEW_BYTES = 4096,
};

struct jit_symbolizer {
	struct table_symbolizer base;
	struct code_owner *owner;
	struct cached_fd map_handle; /* for its last lines, should the process delete it */

	/* The loader's. */
	struct codes codes;
	bool inherited;
	struct perf_map map;
	uint64_t map_stamp; /* of the file as it was last read */
	char *map_path;
	struct jitdump dump;
	struct file_stat dump_stat;
	char *dump_path;
	char *refusal; /* why a file that is there is not read; or NULL */
	bool refusal_is_new;
	uint64_t next_build;
};

struct map_place {
	int root, pid;
};

struct dump_search {
	struct record_sink sink;
	struct code_owner *owner;
};

static struct jit_symbolizer *jit_of(struct table_symbolizer *self)
{
	return CONTAINER_OF(self, struct jit_symbolizer, base);
}

/* The symbolizer of the process that forked this one; or NULL. */
static struct jit_symbolizer *parent_of(const struct jit_symbolizer *jit)
{
	return jit->base.parent ? jit_of(jit->base.parent) : NULL;
}

static bool is_recorded(const struct jit_symbolizer *jit)
{
	return jit->base.shared->options.recorded;
}

static bool has_exited(const struct jit_symbolizer *jit)
{
	return is_recorded(jit) || (kill(jit->owner->pid, 0) != 0 && errno == ESRCH);
}

static void open_jit(struct table_symbolizer *self)
{
	struct symbolizers *shared = self->shared;
	struct jit_symbolizer *jit = jit_of(self);
	const struct last_user *user = &self->user;

	if (is_recorded(jit)) {
		jit->owner = owner_create(&shared->fd_cache, user->pid);
		return;
	}
	jit->owner = owners_note(&shared->owners, &shared->fd_cache, user->pid, user->tid);
	jit->owner->references++;
	jit->owner->new_dump = true;
}

static void unload(struct table_symbolizer *self)
{
	struct jit_symbolizer *jit = jit_of(self);

	codes_deinit(&jit->codes);
	jit->inherited = false;
	jitdump_deinit(&jit->dump);
	jit->map = (struct perf_map){};
	jit->map_stamp = 0;
	jit->dump_stat = (struct file_stat){};
}

static void close_jit(struct table_symbolizer *self)
{
	struct jit_symbolizer *jit = jit_of(self);

	fd_cache_set(&self->shared->fd_cache, &jit->map_handle, -1);
	owner_release(jit->owner);
	unload(self);
	free(jit->map_path);
	free(jit->dump_path);
	free(jit->refusal);
}

static int open_root(struct table_symbolizer *self)
{
	struct code_owner *owner = jit_of(self)->owner;

	return owner->in_own_root ? OWN_ROOT : fd_cache_open(owner->fd_cache, &owner->root);
}

static bool is_trusted_user(const struct jit_symbolizer *jit, int uid)
{
	struct process_status status;

	if (uid == 0 || uid == jit->owner->uid)
		return true;
	/* A recording does not say who ran the process; a live one may have changed its user. */
	return is_recorded(jit)
		       ? uid == (int)geteuid()
		       : process_read_status(jit->owner->pid, &status) && uid == status.uid;
}

/* Anyone can leave anything in /tmp. NULL if the file may be read. */
static const char *reason_to_refuse(const struct jit_symbolizer *jit, const struct file_stat *stat)
{
	if (S_ISLNK(stat->mode))
		return "is a symbolic link";
	if (!S_ISREG(stat->mode))
		return "is not a regular file";
	if (!is_trusted_user(jit, (int)stat->uid))
		return "belongs to neither the process's user nor root";
	if (!is_recorded(jit) &&
	    stat->modified + CLOCK_SLACK < wall_boot_time() + jit->owner->started)
		return "is older than the process";
	return NULL;
}

static bool refuse(struct jit_symbolizer *jit, const char *path, const char *reason)
{
	if (!jit->refusal) {
		jit->refusal = mem_printf("%s is not read: it %s", path, reason);
		jit->refusal_is_new = true;
	}
	return false;
}

static bool accepts(struct jit_symbolizer *jit, int handle, const char *path,
		    struct file_stat *stat)
{
	if (!handle_stat(handle, stat))
		return false;

	const char *reason = reason_to_refuse(jit, stat);

	return !reason || refuse(jit, path, reason);
}

/* A recorded process's map is looked for only where it cannot be another process's. */
static size_t list_map_places(struct jit_symbolizer *jit, int root, struct map_place places[2])
{
	const struct symbolizers *shared = jit->base.shared;
	const struct code_owner *owner = jit->owner;

	if (is_recorded(jit) && !shared->options.symfs && !shared->provenance.this_boot)
		return 0;
	places[0] = (struct map_place){ root, owner->inner_pid };
	places[1] = (struct map_place){ OWN_ROOT, owner->pid };
	return 1 + (is_recorded(jit) ? shared->provenance.this_boot
				     : !owner->in_own_root || owner->inner_pid != owner->pid);
}

static int open_map_at(struct map_place place, char **path)
{
	*path = mem_printf("/tmp/perf-%d.map", place.pid);
	return path_in_root(place.root, *path, PATH_NO_LINK);
}

static int find_map(struct jit_symbolizer *jit, struct file_stat *stat)
{
	struct fd_cache *fd_cache = jit->owner->fd_cache;
	autoclose const int root = symbolizer_open_root(&jit->base);
	struct map_place places[2];

	for (size_t i = 0, count = list_map_places(jit, root, places); i < count; i++) {
		autofree char *path = NULL;
		autoclose int handle = open_map_at(places[i], &path);

		if (accepts(jit, handle, path, stat)) {
			free(jit->map_path);
			jit->map_path = TAKE(path);
			fd_cache_set(fd_cache, &jit->map_handle, dup(handle));
			return take_fd(&handle);
		}
	}

	autoclose int kept = fd_cache_open(fd_cache, &jit->map_handle);

	return handle_stat(kept, stat) ? take_fd(&kept) : -1;
}

static void read_map(struct jit_symbolizer *jit)
{
	const uint64_t now = clock_now();
	struct file_stat stat;
	autoclose const int handle = find_map(jit, &stat);

	if (handle >= 0 && stamp_of(&stat) != jit->map_stamp) {
		autoclose const int fd = handle_read(handle);
		const struct elf_file file = { fd, .size = stat.size };
		autowindow struct file_window text = window_on_file(&file, 0, stat.size);
		const uint64_t written = monotonic_time_of(stat.modified);
		/* A buffer that was flushed because it was full ends in the middle of a line. */
		const bool finished =
			stat.size % STDIO_BLOCK && (written + QUIET_TIME < now || has_exited(jit));

		if (fd < 0) {
			refuse(jit, jit->map_path, "may not be opened by this user");
			return;
		}
		perf_map_read(&jit->map, &text, written, finished, &jit->codes);
		/* A full buffer may hold lines that are much older than its write. */
		codes_mark(&jit->codes,
			   stat.size % STDIO_BLOCK && jit->map.position == stat.size ? written : 0,
			   written + FILE_TIME_LAG);
		if (jit->map.position == stat.size || written + QUIET_TIME < now)
			jit->map_stamp = stamp_of(&stat);
	}
	if (jit->map.position)
		jit->map.looked = now;
}

static void try_dump(struct record_sink *sink, const struct record *record)
{
	if (path_is_jitdump(record->map.path))
		owner_note_dump(CONTAINER_OF(sink, struct dump_search, sink)->owner, record);
}

static int open_dump(struct code_owner *owner, bool may_search)
{
	struct dump_search search = { { try_dump }, owner };

	if (may_search && fd_cache_is_empty(owner->fd_cache, &owner->dump))
		process_read_mappings(owner->pid, &search.sink);
	return fd_cache_open(owner->fd_cache, &owner->dump);
}

static int find_dump(struct jit_symbolizer *jit)
{
	const int handle = open_dump(jit->owner, jit->owner->new_dump || jit->dump_path);

	jit->owner->new_dump = false;
	return handle;
}

static void read_dump(struct jit_symbolizer *jit)
{
	autoclose const int handle = is_recorded(jit) ? -1 : find_dump(jit);
	struct file_stat stat;

	if (handle >= 0 && !jit->dump_path)
		jit->dump_path = handle_path(handle);
	if (!accepts(jit, handle, jit->dump_path ? jit->dump_path : "its jitdump", &stat) ||
	    stamp_of(&stat) == stamp_of(&jit->dump_stat))
		return;
	if (stat.inode != jit->dump_stat.inode || stat.size < jit->dump.position)
		jitdump_deinit(&jit->dump);
	jit->dump_stat = stat;
	jit->dump.pid = jit->owner->uid == NO_ID ? 0 : jit->owner->inner_pid;
	jit->dump.started = jit->base.map.id.stamp ?: jit->owner->started;

	autoclose const int fd = handle_read(handle);
	const struct elf_file file = { fd, .size = stat.size };
	autowindow struct file_window records = window_on_file(&file, 0, stat.size);

	jitdump_read(&jit->dump, &records, clock_now(), &jit->codes);
	codes_mark(&jit->codes, 0, monotonic_time_of(stat.modified) + FILE_TIME_LAG);
}

/* What the parent generates from now on is not in the child, so its names are taken only once. */
static void read_files(struct jit_symbolizer *jit)
{
	if (parent_of(jit) && !jit->inherited) {
		read_files(parent_of(jit));
		/* A recording's clock is not that of the files. */
		codes_inherit(&jit->codes, &parent_of(jit)->codes,
			      is_recorded(jit) ? 0 : jit->base.map.id.stamp);
		jit->inherited = true;
	}
	read_dump(jit);
	read_map(jit);
}

static bool has_changed(struct table_symbolizer *self)
{
	struct jit_symbolizer *jit = jit_of(self);

	read_files(jit);
	/* A child's codes_inherit may have built a newer table than the one in use. */
	if (jit->codes.settled != (self->frames.symbols ? self->frames.symbols->functions : NULL))
		return true;
	if (jit->codes.growing)
		return clock_now() >= jit->next_build || has_exited(jit);
	return jit->refusal_is_new && !jit->codes.settled;
}

static struct symbols *explain(const struct jit_symbolizer *jit)
{
	if (jit->refusal)
		return symbols_missing("refused", "%s", jit->refusal);
	if (is_recorded(jit))
		return symbols_missing(
			"no map", "process %d has no JIT map: put tmp/perf-%d.map under --symfs",
			jit->owner->pid, jit->owner->pid);
	if (jit->dump_path || jit->map_path)
		return symbols_missing("empty map", "%s names no code yet",
				       jit->dump_path ? jit->dump_path : jit->map_path);

	autofree char *advice = runtime_advice(jit->owner->pid, jit->owner->inner_pid);

	return symbols_missing("no map", "%s", advice);
}

static struct symbols *load(struct table_symbolizer *self, unsigned flags UNUSED)
{
	struct jit_symbolizer *jit = jit_of(self);

	has_changed(self);
	jit->refusal_is_new = false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct symtab *table = codes_settle(&jit->codes);
	const struct jit_symbolizer *writer = jit;

	if (!table)
		return explain(jit);
	while (!writer->dump_path && !writer->map_path && parent_of(writer))
		writer = parent_of(writer);

	const bool dumped = writer->dump.names.entries.count;
	struct symbols *symbols = symbols_create(dumped ? "jitdump" : "perf map");

	symbols->functions = symtab_hold(table);
	symbols->info.path = mem_strdup(dumped ? writer->dump_path : writer->map_path);
	if (jit->codes.full || jit->map.too_large || jitdump_is_full(&jit->dump))
		symbols->info.advice =
			mem_printf("%s is too large: newer code has no names", symbols->info.path);
	jit->next_build =
		clock_now() + IDLE_PER_BUSY * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	return symbols;
}

/* Reads the start of a file, without touching what is the loader's. */
static void preview(const struct jit_symbolizer *jit, int handle, bool is_dump, struct codes *codes)
{
	autoclose const int owned = handle;
	struct file_stat stat;

	if (!handle_stat(owned, &stat) || reason_to_refuse(jit, &stat))
		return;

	autoclose const int fd = handle_read(owned);
	const struct elf_file file = { fd, .size = stat.size };
	autowindow struct file_window start = window_on_file(&file, 0, PREVIEW_BYTES);
	CLEANUP(jitdump_deinit) struct jitdump dump = {};

	if (is_dump)
		jitdump_read(&dump, &start, 0, codes);
	else
		perf_map_read(&(struct perf_map){}, &start, 0, false, codes);
}

struct cfi_table *jit_open_cfi(struct table_symbolizer *self)
{
	CLEANUP(codes_deinit) struct codes codes = {};

	for (struct jit_symbolizer *jit = jit_of(self); jit && !codes.largest;
	     jit = parent_of(jit)) {
		autoclose const int root = symbolizer_open_root(&jit->base);
		struct map_place places[2];

		for (size_t i = 0, count = list_map_places(jit, root, places); i < count; i++) {
			autofree char *path = NULL;

			preview(jit, open_map_at(places[i], &path), false, &codes);
		}
		preview(jit, fd_cache_open(jit->owner->fd_cache, &jit->map_handle), false, &codes);
		preview(jit, is_recorded(jit) ? -1 : open_dump(jit->owner, true), true, &codes);
	}
	return codes.largest && codes.largest <= TRAMPOLINE_SIZE_LIMIT ? trampolines_open_cfi()
								       : NULL;
}

const struct table_class jit_class = {
	.size = sizeof(struct jit_symbolizer),
	.open = open_jit,
	.close = close_jit,
	.load = load,
	.has_changed = has_changed,
	.unload = unload,
	.open_root = open_root,
};
