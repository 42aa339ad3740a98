/* A file that a running process maps. Only the very version that was mapped gives names. */
#include "core/base/clock.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/state.h"

#include <errno.h>

/* Samples reach the collector sooner than this. */
#define SAMPLE_DELAY (2 * SECOND)
#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)

enum {
	PAUSE_PER_EFFORT = 2000 /* a stale debug file may have to be read whole */
};

enum outcome {
	OPENED,
	GONE,
	OVERWRITTEN,
	REFUSED, /* errno says why */
	NOT_ELF,
};

struct live_file {
	struct image image;
	struct mapped_file *file;
	uint64_t opened; /* Unix nanoseconds */

	/* The loader's. */
	bool complete;
	uint64_t read_stamp; /* of the file as it was when the names were read */
	uint64_t next_look, pause;
};

static struct live_file *live_of(struct image *image)
{
	return CONTAINER_OF(image, struct live_file, image);
}

static void see_live(struct image *image)
{
	struct mapped_file *file = live_of(image)->file;

	hold_renew(file->holds, &file->handle);
	hold_renew(file->holds, &file->root);
}

static void open_live(struct image *image)
{
	struct live_file *live = live_of(image);

	live->file = registry_find(&image->state->files, &image->map.id);
	live->file->handle.awaited = true;
	live->opened = wall_now();
	see_live(image);
}

static void close_live(struct image *image)
{
	live_of(image)->file->handle.awaited = false;
	mapped_file_release(live_of(image)->file);
}

void live_file_adopt(struct image *image, int handle)
{
	struct mapped_file *file = live_of(image)->file;

	file->in_own_root = true;
	hold_set(file->holds, &file->handle, handle);
}

static int open_root(struct image *image)
{
	struct mapped_file *file = live_of(image)->file;

	return file->in_own_root ? OWN_ROOT : hold_open(file->holds, &file->root);
}

static int reach_again(struct image *image, int (*way)(struct reach *reach))
{
	const struct sighting sighting = image_sighting(image);
	struct record_map map = image->map;
	struct reach reach = { sighting.pid, sighting.tid, &map, .patient = true };

	map.start = sighting.start;
	map.end = sighting.end;
	return way(&reach);
}

/* A process that goes on running a file after its date has changed is running what it now holds. */
static bool has_outlived_change(struct image *image, const struct file_facts *facts)
{
	if (facts->changed + SAMPLE_DELAY > image_sighting(image).time)
		return false;

	autoclose const int handle = reach_again(image, reach_through_process);
	struct file_facts mapped;

	return handle_facts(handle, &mapped) && stamp_of(&mapped) == stamp_of(facts);
}

static bool is_mapped_version(struct live_file *live, int fd, const struct file_facts *facts)
{
	const struct file_id *id = &live->image.map.id;

	if (!generation_fits(fd, id))
		return false;
	if (id->stamp ? stamp_fits(id->stamp, facts) && !live->file->overwritten
		      : MAX(facts->born, MIN(facts->modified, facts->changed)) <= live->opened)
		return true;
	return has_outlived_change(&live->image, facts);
}

static enum outcome open_version(struct live_file *live, struct elf_file *elf,
				 struct file_facts *facts)
{
	struct mapped_file *file = live->file;
	autoclose int handle = hold_open(file->holds, &file->handle);

	if (handle < 0)
		handle = reach_again(&live->image, reach_file);
	if (handle < 0)
		return GONE;

	autoclose int fd = handle_read(handle);

	if (!handle_facts(fd, facts))
		return REFUSED;
	if (!is_mapped_version(live, fd, facts))
		return OVERWRITTEN;
	hold_set(file->holds, &file->handle, take_fd(&handle));
	return elf_file_from_fd(elf, take_fd(&fd)) ? OPENED : NOT_ELF;
}

static bool open_code(struct image *image, struct elf_file *file)
{
	struct file_facts facts;

	return open_version(live_of(image), file, &facts) == OPENED;
}

static struct symbols *explain(const struct image *image, enum outcome outcome)
{
	const char *name = image_name(image), *mend = geteuid() ? ": try as root" : "";

	switch (outcome) {
	case GONE:
		return symbols_missing(
			"gone", "%s is deleted or out of reach, so it has no names%s", name, mend);
	case OVERWRITTEN:
		return symbols_missing("overwritten",
				       "%s changed on disk before its names were read", name);
	case REFUSED:
		return symbols_missing("unreadable", "%s cannot be read (%m)%s", name, mend);
	default:
		return symbols_missing("not ELF", "%s has no names: it is damaged, or no ELF file",
				       name);
	}
}

/* Hard links and bind mounts give one file several DSOs. */
static bool can_share(const struct live_file *live, const struct file_facts *facts,
		      bool with_variables)
{
	const struct mapped_file *file = live->file;

	return file->loader.symbols && file->loader.symbols != live->image.symbols &&
	       file->loader.changed == facts->changed &&
	       (file->loader.symbols->variables || !with_variables) &&
	       (symtab_is_whole(file->loader.symbols->functions) || !live->image.loaded_before) &&
	       (file->loader.complete || !live->image.symbols);
}

static struct symbols *load(struct image *image, bool with_variables)
{
	struct live_file *live = live_of(image);
	struct mapped_file *file = live->file;
	CLEANUP(elf_file_close) struct elf_file elf = {};
	struct file_facts facts = {}, after;
	const enum outcome outcome = open_version(live, &elf, &facts);

	file->handle.awaited = false;
	live->complete = outcome == NOT_ELF;
	live->read_stamp = stamp_of(&facts);
	if (outcome != OPENED)
		return explain(image, outcome);
	if (!can_share(live, &facts, with_variables)) {
		bool complete;
		struct symbols *symbols = image_read_elf(image, &elf, with_variables, &complete);

		if (!handle_facts(elf.fd, &after) || stamp_of(&after) != stamp_of(&facts)) {
			symbols_release(symbols);
			return explain(image, OVERWRITTEN);
		}
		symbols_release(file->loader.symbols);
		file->loader.symbols = symbols;
		file->loader.complete = complete;
		file->loader.changed = facts.changed;
	}
	image->stamp = stamp_of(&facts);
	live->complete = file->loader.complete;
	live->pause = FIRST_PAUSE;
	live->next_look = clock_now() + live->pause;
	return symbols_hold(file->loader.symbols);
}

/* A library that is overwritten changes under the processes that have it loaded. */
static bool has_new_contents(struct live_file *live)
{
	struct file_facts facts;

	return live->image.symbols && hold_facts(live->file->holds, &live->file->handle, &facts) &&
	       stamp_of(&facts) != live->read_stamp && has_outlived_change(&live->image, &facts);
}

/* The file may be within reach of a later process, or its debug package may have been installed. */
static bool refresh(struct image *image)
{
	struct live_file *live = live_of(image);

	if (has_new_contents(live))
		return true;
	if (live->complete || clock_now() < live->next_look)
		return false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	CLEANUP(elf_file_close) struct elf_file elf = {};
	const bool news =
		open_code(image, &elf) && (!image->symbols || image_has_debug_names(image, &elf));
	const uint64_t effort = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;

	/* Without names, each new process is a new chance. */
	live->pause = image->symbols ? MIN(2 * live->pause, LONGEST_PAUSE) : 0;
	live->next_look = clock_now() + MAX(live->pause, PAUSE_PER_EFFORT * effort);
	return news;
}

static void forget(struct image *image)
{
	symbols_release(TAKE(live_of(image)->file->loader.symbols));
}

const struct image_class live_file_class = {
	.size = sizeof(struct live_file),
	.open = open_live,
	.seen = see_live,
	.close = close_live,
	.load = load,
	.refresh = refresh,
	.forget = forget,
	.open_code = open_code,
	.open_root = open_root,
};
