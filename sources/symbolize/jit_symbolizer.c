/* One process's generated code, named by the files that its runtime writes for perf. */
#include "core/base/clock.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/jit/jitdump.h"
#include "sources/symbolize/jit/owner.h"
#include "sources/symbolize/jit/perf_map.h"
#include "sources/symbolize/jit/runtimes.h"
#include "sources/symbolize/state.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#define CLOCK_SLACK (200 * MILLISECOND)
#define QUIET_TIME (500 * MILLISECOND)

enum {
	REST_PER_EFFORT = 50, /* rebuilding a big table takes at most 2% of a CPU */
	STDIO_BLOCK = 1024,
};

struct jit_image {
	struct image image;
	struct code_owner *owner;
	struct hold map_handle; /* for its last lines, should the process delete it */

	/* The loader's. */
	struct codes codes;
	bool inherited;
	struct perf_map map;
	uint64_t map_stamp; /* of the file as it was last read */
	char *map_path;
	struct jitdump dump;
	struct file_facts dump_facts;
	char *dump_path;
	char *refusal; /* why a file that is there is not read; or NULL */
	bool refusal_is_new;
	uint64_t next_build;
};

struct dump_search {
	struct record_sink sink;
	struct code_owner *owner;
};

static struct jit_image *jit_of(struct image *image)
{
	return CONTAINER_OF(image, struct jit_image, image);
}

/* That of the process that forked this one; or NULL. */
static struct jit_image *parent_of(const struct jit_image *jit)
{
	return jit->image.parent ? jit_of(jit->image.parent) : NULL;
}

static bool is_recorded(const struct jit_image *jit)
{
	return jit->image.state->options.recorded;
}

static bool has_exited(const struct jit_image *jit)
{
	return is_recorded(jit) || (kill(jit->owner->pid, 0) != 0 && errno == ESRCH);
}

static void open_jit(struct image *image)
{
	struct symbolizers_state *state = image->state;
	struct jit_image *jit = jit_of(image);
	const struct sighting *sighting = &image->sighting;

	if (is_recorded(jit)) {
		jit->owner = owner_create(&state->holds, sighting->pid);
		return;
	}
	jit->owner = owners_note(&state->owners, &state->holds, sighting->pid, sighting->tid);
	jit->owner->references++;
	jit->owner->dump_news = true;
}

static void forget(struct image *image)
{
	struct jit_image *jit = jit_of(image);

	codes_deinit(&jit->codes);
	jit->inherited = false;
	jitdump_deinit(&jit->dump);
	jit->map = (struct perf_map){};
	jit->map_stamp = 0;
	jit->dump_facts = (struct file_facts){};
}

static void close_jit(struct image *image)
{
	struct jit_image *jit = jit_of(image);

	hold_set(&image->state->holds, &jit->map_handle, -1);
	owner_release(jit->owner);
	forget(image);
	free(jit->map_path);
	free(jit->dump_path);
	free(jit->refusal);
}

static int open_root(struct image *image)
{
	struct code_owner *owner = jit_of(image)->owner;

	return owner->in_own_root ? OWN_ROOT : hold_open(owner->holds, &owner->root);
}

static bool is_trusted_user(const struct jit_image *jit, int uid)
{
	struct process_status status;

	if (uid == 0 || uid == jit->owner->uid)
		return true;
	/* A recording does not say who ran the process; a live one may have changed its user. */
	return is_recorded(jit)
		       ? uid == (int)geteuid()
		       : process_read_status(jit->owner->pid, &status) && uid == status.uid;
}

/* Anyone can leave anything in /tmp. NULL if there is nothing against the file. */
static const char *objection(const struct jit_image *jit, const struct file_facts *facts)
{
	if (S_ISLNK(facts->mode))
		return "is a symbolic link";
	if (!S_ISREG(facts->mode))
		return "is not a regular file";
	if (!is_trusted_user(jit, (int)facts->uid))
		return "belongs to neither the process's user nor root";
	if (!is_recorded(jit) &&
	    facts->modified + CLOCK_SLACK < wall_boot_time() + jit->owner->started)
		return "is older than the process";
	return NULL;
}

static bool refuse(struct jit_image *jit, const char *path, const char *reason)
{
	if (!jit->refusal) {
		jit->refusal = mem_printf("%s is not read: it %s", path, reason);
		jit->refusal_is_new = true;
	}
	return false;
}

static bool accepts(struct jit_image *jit, int handle, const char *path, struct file_facts *facts)
{
	if (!handle_facts(handle, facts))
		return false;

	const char *reason = objection(jit, facts);

	return !reason || refuse(jit, path, reason);
}

static int find_map_in(struct jit_image *jit, int root, int pid, struct file_facts *facts)
{
	autofree char *path = mem_printf("/tmp/perf-%d.map", pid);
	autoclose int handle = path_in_root(root, path, PATH_NO_LINK);

	if (!accepts(jit, handle, path, facts))
		return -1;
	free(jit->map_path);
	jit->map_path = TAKE(path);
	return take_fd(&handle);
}

static int find_map(struct jit_image *jit, struct file_facts *facts)
{
	const struct symbolizers_state *state = jit->image.state;
	const struct code_owner *owner = jit->owner;

	if (is_recorded(jit) && !state->options.symfs && !state->provenance.this_boot)
		return -1;

	autoclose const int root = image_open_root(&jit->image);
	int handle = find_map_in(jit, root, owner->inner_pid, facts);

	if (handle < 0 &&
	    (is_recorded(jit) ? state->provenance.this_boot
			      : !owner->in_own_root || owner->inner_pid != owner->pid))
		handle = find_map_in(jit, OWN_ROOT, owner->pid, facts);
	if (handle >= 0)
		hold_set(owner->holds, &jit->map_handle, dup(handle));
	else if (!handle_facts(handle = hold_open(owner->holds, &jit->map_handle), facts))
		return -1;
	return handle;
}

static void read_map(struct jit_image *jit)
{
	const uint64_t now = clock_now();
	struct file_facts facts;
	autoclose const int handle = find_map(jit, &facts);

	if (handle >= 0 && stamp_of(&facts) != jit->map_stamp) {
		autoclose const int fd = handle_read(handle);
		const struct elf_file file = { fd, .size = facts.size };
		autowindow struct window text = window_on_file(&file, 0, facts.size);
		const uint64_t written = monotonic_time_of(facts.modified);
		/* A buffer that was flushed because it was full ends in the middle of a line. */
		const bool finished =
			facts.size % STDIO_BLOCK && (written + QUIET_TIME < now || has_exited(jit));

		if (fd < 0) {
			refuse(jit, jit->map_path, "may not be opened by this user");
			return;
		}
		perf_map_read(&jit->map, &text, written, finished, &jit->codes);
		if (jit->map.position == facts.size || written + QUIET_TIME < now)
			jit->map_stamp = stamp_of(&facts);
	}
	if (jit->map.position)
		jit->map.looked = now;
}

static void try_dump(struct record_sink *sink, const struct record *record)
{
	if (path_is_jitdump(record->map.path))
		owner_note_dump(CONTAINER_OF(sink, struct dump_search, sink)->owner, record);
}

static int find_dump(struct jit_image *jit)
{
	struct code_owner *owner = jit->owner;
	struct dump_search search = { { try_dump }, owner };

	if ((owner->dump_news || jit->dump_path) && hold_is_empty(owner->holds, &owner->dump))
		process_read_mappings(owner->pid, &search.sink);
	owner->dump_news = false;
	return hold_open(owner->holds, &owner->dump);
}

static void read_dump(struct jit_image *jit)
{
	autoclose const int handle = is_recorded(jit) ? -1 : find_dump(jit);
	struct file_facts facts;

	if (handle >= 0 && !jit->dump_path)
		jit->dump_path = handle_path(handle);
	if (!accepts(jit, handle, jit->dump_path ? jit->dump_path : "its jitdump", &facts) ||
	    stamp_of(&facts) == stamp_of(&jit->dump_facts))
		return;
	if (facts.inode != jit->dump_facts.inode || facts.size < jit->dump.position)
		jitdump_deinit(&jit->dump);
	jit->dump_facts = facts;

	autoclose const int fd = handle_read(handle);
	const struct elf_file file = { fd, .size = facts.size };
	autowindow struct window records = window_on_file(&file, 0, facts.size);

	jitdump_read(&jit->dump, &records, clock_now(), &jit->codes);
}

/* What the parent generates from now on is not in the child, so its names are taken only once. */
static void read_files(struct jit_image *jit)
{
	if (parent_of(jit) && !jit->inherited) {
		read_files(parent_of(jit));
		codes_inherit(&jit->codes, &parent_of(jit)->codes);
		jit->inherited = true;
	}
	read_dump(jit);
	read_map(jit);
}

static bool refresh(struct image *image)
{
	struct jit_image *jit = jit_of(image);

	read_files(jit);
	/* A child may have had the table built. */
	if (jit->codes.settled != (image->symbols ? image->symbols->functions : NULL))
		return true;
	if (jit->codes.growing)
		return clock_now() >= jit->next_build || has_exited(jit);
	return jit->refusal_is_new && !jit->codes.settled;
}

static struct symbols *explain(const struct jit_image *jit)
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

static struct symbols *load(struct image *image, bool with_variables UNUSED)
{
	struct jit_image *jit = jit_of(image);

	refresh(image);
	jit->refusal_is_new = false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct symtab *table = codes_settle(&jit->codes);
	const struct jit_image *writer = jit;

	if (!table)
		return explain(jit);
	while (!writer->dump_path && !writer->map_path && parent_of(writer))
		writer = parent_of(writer);

	const bool dumped = writer->dump.names.entries.count;
	struct symbols *symbols = symbols_create(dumped ? "jitdump" : "perf map");

	symbols->functions = symtab_hold(table);
	symbols->path = mem_strdup(dumped ? writer->dump_path : writer->map_path);
	if (jit->codes.full || jit->map.too_large || jitdump_is_full(&jit->dump))
		symbols->advice =
			mem_printf("%s is too large: newer code has no names", symbols->path);
	jit->next_build =
		clock_now() + REST_PER_EFFORT * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	return symbols;
}

const struct image_class jit_class = {
	.size = sizeof(struct jit_image),
	.open = open_jit,
	.close = close_jit,
	.load = load,
	.refresh = refresh,
	.forget = forget,
	.open_root = open_root,
};
