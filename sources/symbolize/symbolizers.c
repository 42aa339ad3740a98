#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/jit/owner.h"
#include "sources/symbolize/kernel/kernel.h"
#include "sources/symbolize/table_symbolizer.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#define SWEEP_PERIOD SECOND
/* What searching for moved text may cost in that time: in a program's own code, and elsewhere. */
#define LIKELY_SEARCH_TIME (100 * MILLISECOND)
#define UNLIKELY_SEARCH_TIME (5 * MILLISECOND)

static struct symbolizer *open_symbolizer(struct symbolizer_factory *factory,
					  const struct dso_user *user)
{
	return &table_symbolizer_open(CONTAINER_OF(factory, struct symbolizers, factory), user)
			->base;
}

struct symbolizers *symbolizers_create(const struct symbolizers_options *options)
{
	struct symbolizers *symbolizers = NEW(struct symbolizers);

	dwarf_children_init(&symbolizers->dwarf_children);
	symbolizers->factory.open = open_symbolizer;
	symbolizers->options = *options;
	symbolizers->options.symfs = mem_strdup(options->symfs);
	symbolizers->provenance.ended = wall_now();
	symbolizers->files.fd_cache = &symbolizers->fd_cache;
	symbolizers->kernel = kernel_create();
	fd_cache_init(&symbolizers->fd_cache);
	return symbolizers;
}

struct symbolizer_factory *symbolizers_factory(struct symbolizers *symbolizers)
{
	return &symbolizers->factory;
}

void symbolizers_destroy(struct symbolizers *symbolizers)
{
	if (!symbolizers)
		return;
	dwarf_children_deinit(&symbolizers->dwarf_children);
	registry_deinit(&symbolizers->files);
	owners_deinit(&symbolizers->owners);
	kernel_destroy(symbolizers->kernel);
	free((char *)symbolizers->options.symfs);
	free(symbolizers);
}

static struct code_owner *owner_of(struct symbolizers *symbolizers, const struct record *record)
{
	return owners_note(&symbolizers->owners, &symbolizers->fd_cache, record->pid, record->tid);
}

static bool fills_huge_pages(const struct record_map *map)
{
	return (map->start | map->end) % HUGE_PAGE == 0;
}

/* Reading a process's mappings costs too much to do for each page that a JIT compiler takes. */
static bool note_moved_text(struct symbolizers *symbolizers, struct record *record)
{
	const struct code_owner *owner = owner_of(symbolizers, record);
	struct record_map *map = &record->map;
	const bool likely =
		map->start < owner->collector.text_end && map->end > owner->collector.text_start;

	if ((!likely && !fills_huge_pages(map)) ||
	    symbolizers->search_time > (likely ? LIKELY_SEARCH_TIME : UNLIKELY_SEARCH_TIME))
		return false;

	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct record neighbour;
	const bool moved = moved_text_restore(record, &neighbour, symbolizers->moved_path);

	symbolizers->search_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	if (moved) {
		registry_note(&symbolizers->files, &neighbour);
		map->path = neighbour.map.path;
		map->id = neighbour.map.id;
	}
	return moved;
}

static void note_file(struct symbolizers *symbolizers, struct record *record)
{
	/* It may be a file of hugetlbfs, made only to hold the text. */
	if (text_ends_with(record->map.path, DELETED_MARK) && fills_huge_pages(&record->map) &&
	    note_moved_text(symbolizers, record))
		return;
	owners_invalidate(&symbolizers->owners, record->pid);
	registry_note(&symbolizers->files, record);
}

void symbolizers_note_mapping(struct symbolizers *symbolizers, struct record *record)
{
	struct record_map *map = &record->map;

	if (!(map->flags & MAPPING_EXEC) || !map->path)
		return;
	if (path_is_jitdump(map->path)) {
		owner_note_dump(owner_of(symbolizers, record), record);
		return;
	}
	/* Compilers that may not write to their code map a nameless file twice. */
	if (map->flags & MAPPING_SHARED && text_ends_with(map->path, DELETED_MARK)) {
		map->path = "//anon";
		map->offset = map->start;
		map->id = (struct file_id){};
	}
	if (path_is_anonymous(map->path))
		note_moved_text(symbolizers, record);
	else if (*map->path == '/')
		note_file(symbolizers, record);
}

int symbolizers_open_handle(struct symbolizers *symbolizers, const struct record *record)
{
	struct mapped_file *file = registry_find(&symbolizers->files, &record->map.id);
	const int handle = fd_cache_open(file->fd_cache, &file->handle);

	mapped_file_release(file);
	return handle;
}

void symbolizers_note_kernel_code(struct symbolizers *symbolizers,
				  const struct perf_kernel_code *code, struct record_sink *sink)
{
	kernel_note_code(symbolizers->kernel, code, sink);
}

void symbolizers_poll(struct symbolizers *symbolizers, uint64_t since, bool announced,
		      struct record_sink *sink)
{
	const uint64_t now = clock_now();

	kernel_poll(symbolizers->kernel, since, announced, sink);
	if (now < symbolizers->next_sweep)
		return;
	symbolizers->next_sweep = now + SWEEP_PERIOD;
	symbolizers->search_time = 0;
	fd_cache_expire(&symbolizers->fd_cache);
	dwarf_children_sweep(&symbolizers->dwarf_children);
	registry_sweep(&symbolizers->files);
	owners_sweep(&symbolizers->owners);
}

void symbolizers_note_origin(struct symbolizers *symbolizers, const struct recording_origin *origin)
{
	struct provenance *provenance = &symbolizers->provenance;
	struct utsname own = {};

	uname(&own);
	if (origin->ended)
		provenance->ended = origin->ended;
	provenance->saved = origin->ended ?: UINT64_MAX;
	provenance->this_host = text_equal(origin->host, own.nodename);
	provenance->other_host = origin->host && !provenance->this_host;
	provenance->this_boot = provenance->this_host && text_equal(origin->release, own.release) &&
				provenance->ended > wall_boot_time();
}

/* perf's clock is like CLOCK_MONOTONIC_RAW, but starts a little earlier. */
int64_t symbolizers_boot_offset(const struct symbolizers *symbolizers)
{
	return symbolizers->provenance.this_boot
		       ? (int64_t)(wall_now() - clock_read(CLOCK_MONOTONIC_RAW))
		       : 0;
}

/* A copy or a pipe is dated later than the run, and a file may have been overwritten between. */
void symbolizers_note_recorded_time(struct symbolizers *symbolizers, uint64_t time,
				    int64_t wall_offset)
{
	struct provenance *provenance = &symbolizers->provenance;

	wall_offset = wall_offset ?: symbolizers_boot_offset(symbolizers);
	if (wall_offset && time)
		provenance->ended = MIN(provenance->saved, time + wall_offset);
}

void symbolizers_note_kernel_anchor(struct symbolizers *symbolizers, const char *symbol,
				    uint64_t address)
{
	kernel_note_anchor(symbolizers->kernel, symbol, address);
}

struct symbolizer *symbolizers_open_path(struct symbolizers *symbolizers, const char *path,
					 struct error *error)
{
	autoclose int handle = path_in_root(OWN_ROOT, path, 0);
	struct file_stat stat;

	if (!handle_stat(handle, &stat) || !S_ISREG(stat.mode)) {
		if (handle < 0)
			error_set(error, "cannot open '%s': %m", path);
		else
			error_set(error, "'%s' is not a regular file", path);
		return NULL;
	}
	autofree char *real = handle_path(handle);
	const struct file_id id = { stat.major, stat.minor, stat.inode, .stamp = stamp_of(&stat) };
	const struct dso_user use = { DSO_FILE, NO_ID, NO_ID,
				      .map = { .path = real ? real : path, .id = id } };
	struct table_symbolizer *self = table_symbolizer_open(symbolizers, &use);

	live_file_adopt(self, take_fd(&handle));
	return &self->base;
}

struct symbols *symbolizers_read(struct symbolizer *symbolizer, unsigned flags, bool download,
				 uint32_t *generation)
{
	struct table_symbolizer *self = CONTAINER_OF(symbolizer, struct table_symbolizer, base);
	CLEANUP(symbol_info_deinit) struct symbol_info info = {};
	CLEANUP(elf_file_close) struct elf_file file = {};

	if (download)
		symbolizer->ops->download(symbolizer, NULL);
	symbolizer->ops->load(symbolizer, flags, &info);
	if (generation)
		*generation = symbolizer_open_code(self, &file) ? generation_of(file.fd) : 0;
	return symbols_hold(self->frames.symbols);
}
