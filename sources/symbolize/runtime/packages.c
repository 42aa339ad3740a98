#include "sources/symbolize/runtime/packages.h"

#include "core/base/text.h"
#include "core/model/dso.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/runtime/source_listing.h"

#include <limits.h>
#include <pthread.h>

enum {
	PACKAGE_NAME_LIMIT = 200,
	FUNCTION_NAME_LIMIT = 1000,
	/* A process can make up names and lines without end. */
	MEMORY_LIMIT = 128 << 20,
	PACKAGE_BYTES = 2048,
	INDEX_BYTES = 64, /* what tables add to a function or a line */
	NOBODY = 65534,
	VIEW_LIMIT = 4096, /* of the processes that are remembered */
	/* After a sweep the runtimes read their functions again, so it must be worth that. */
	SWEEP_BYTES = 1 << 20,
};

#define OVERFLOW_NAME "[too many functions]"

struct package_function {
	struct runtime_function base;
	struct frame frame; /* with no line */
	uint32_t last_line;
	struct idmap lines;	 /* frames by line, for all that have been symbolized */
	struct early_view *view; /* of the last process to name it */
	int uid;		 /* which that had then */
};

/* It is its DSO's symbolizer, and lasts as long. */
struct package {
	struct symbolizer symbolizer;
	struct dso *dso;
	bool is_java;
	bool loaded; /* the loader's */
	_Atomic(size_t) bytes;

	pthread_mutex_t lock; /* of the rest, and of its functions' lines and views */
	ARRAY(struct package_function *) functions;
	struct idmap by_hash;
	struct stringset texts;
};

/* The collector's. */
struct packages {
	struct idmap by_name; /* by its hash */
	struct idmap views;   /* by a hash of the process */
};

/* Of all packages. Each may outlast the table. */
static _Atomic(size_t) used_bytes;

static void charge(struct package *package, size_t bytes)
{
	package->bytes += bytes;
	used_bytes += bytes;
}

static struct package *package_of(struct symbolizer *symbolizer)
{
	return CONTAINER_OF(symbolizer, struct package, symbolizer);
}

static struct package_function *function_at_offset(const struct package *package, uint64_t offset)
{
	return package->functions.items[offset >> 32];
}

/* Past the limit on memory, a new line is an unknown one. */
static const struct frame *frame_of_line(struct package_function *function, uint32_t line)
{
	struct frame *frame = idmap_pointer(&function->lines, line);

	if (frame)
		return frame;
	if (line && used_bytes > MEMORY_LIMIT)
		return frame_of_line(function, 0);
	frame = mem_copy(&function->frame, sizeof(*frame));
	frame->line = line;
	charge(package_of(function->base.dso->symbolizer), sizeof(*frame) + INDEX_BYTES);
	return idmap_put(&function->lines, line)->pointer = frame;
}

static void symbolize(struct symbolizer *symbolizer, const struct location *locations,
		      const struct frame **frames, size_t count)
{
	struct package *package = package_of(symbolizer);

	pthread_mutex_lock(&package->lock);
	for (size_t i = 0; i < count; i++)
		frames[i] = frame_of_line(function_at_offset(package, locations[i].offset),
					  (uint32_t)locations[i].offset);
	pthread_mutex_unlock(&package->lock);
}

static bool needs_preload(UNUSED struct symbolizer *symbolizer)
{
	return false;
}

static size_t find_name(struct symbolizer *symbolizer, const char *name, struct name_hit *hits,
			size_t most)
{
	struct package *package = package_of(symbolizer);
	size_t count = 0;

	pthread_mutex_lock(&package->lock);
	array_each(function, &package->functions)
		if (count < most && text_equal((*function)->frame.name, name))
			hits[count++] = (struct name_hit){ .frame = &(*function)->frame };
	pthread_mutex_unlock(&package->lock);
	return count;
}

static void close_package(struct symbolizer *symbolizer)
{
	struct package *package = package_of(symbolizer);

	array_each(function, &package->functions) {
		array_each(line, &(*function)->lines.entries)
			free(line->pointer);
		idmap_deinit(&(*function)->lines);
		early_view_release((*function)->view);
		free(*function);
	}
	array_free(&package->functions);
	idmap_deinit(&package->by_hash);
	stringset_deinit(&package->texts);
	pthread_mutex_destroy(&package->lock);
	used_bytes -= package->bytes;
	free(package);
}

static bool load(struct symbolizer *symbolizer, UNUSED unsigned flags, struct symbol_info *info)
{
	struct package *package = package_of(symbolizer);

	if (package->loaded)
		return false;
	*info = (struct symbol_info){ .origin = "runtime" };
	return package->loaded = true;
}

static bool preload(UNUSED struct symbolizer *symbolizer, UNUSED const struct location *locations,
		    UNUSED size_t count, UNUSED bool with_lines)
{
	return false;
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static struct listing *annotate(struct symbolizer *symbolizer, uint64_t start, UNUSED uint64_t end,
				const struct source_user *user)
{
	struct package *package = package_of(symbolizer);

	pthread_mutex_lock(&package->lock);

	const struct package_function *function = function_at_offset(package, start);
	struct early_view *view = early_view_hold(function->view);
	struct source_request request = {
		.file = function->frame.file,
		.is_java = package->is_java,
		.first_line = function->frame.first_line,
		.last_line = function->last_line,
		.user = user,
		.earlier = early_view_get(view),
		.earlier_uid = function->uid,
	};

	array_each(line, &function->lines.entries)
		array_push(&request.sampled, line->key);
	pthread_mutex_unlock(&package->lock);
	array_sort(&request.sampled, compare_lines);

	struct listing *listing = source_listing_create(&request);

	array_free(&request.sampled);
	early_view_release(view);
	return listing;
}

static uint64_t package_key(const struct runtime_class *class, const char *name)
{
	return hash_text(class->kind, name);
}

static struct package *find_or_add_package(struct packages *packages,
					   const struct runtime_class *class, const char *name)
{
	/* Nothing maps a package, so it is never unwound, unloaded or told of a user. */
	static const struct symbolizer_ops ops = {
		.symbolize = symbolize,
		.needs_preload = needs_preload,
		.find_name = find_name,
		.close = close_package,
		.load = load,
		.preload = preload,
		.annotate = annotate,
	};
	struct idmap_entry *entry = idmap_put(&packages->by_name, package_key(class, name));

	if (entry->pointer)
		return entry->pointer;

	autofree char *label = mem_printf("[%s] %s", class->label, name);
	struct package *package = entry->pointer = NEW(struct package);

	package->symbolizer.ops = &ops;
	package->is_java = class->kind == RUNTIME_HOTSPOT;
	pthread_mutex_init(&package->lock, NULL);
	package->dso = dso_create(DSO_PACKAGE, label, &(struct file_id){}, NO_ID);
	package->dso->symbolizer = &package->symbolizer;
	charge(package, PACKAGE_BYTES);
	return package;
}

static uint64_t function_key(const struct function_description *description)
{
	return hash_text(hash_text(description->first_line, description->name), description->file);
}

static struct package_function *find_or_add_function(struct package *package,
						     const struct function_description *description)
{
	struct idmap_entry *entry = idmap_put(&package->by_hash, function_key(description));

	if (entry->pointer)
		return entry->pointer;

	struct package_function *function = entry->pointer = NEW(struct package_function);
	const uint32_t index = package->functions.count;
	const size_t known_texts = package->texts.texts.count;

	function->base = (struct runtime_function){ package->dso, index };
	function->frame.id = index + 1;
	function->frame.start = runtime_offset(index, 0);
	function->frame.end = runtime_offset(index + 1, 0);
	function->frame.name = stringset_intern(&package->texts, description->name);
	function->frame.file = stringset_intern(&package->texts, description->file);
	function->frame.first_line = description->first_line;
	function->frame.kind = FUNCTION_NAMED;
	array_push(&package->functions, function);
	charge(package, sizeof(*function) + INDEX_BYTES);
	for (size_t i = known_texts; i < package->texts.texts.count; i++)
		charge(package, strlen(package->texts.texts.items[i]) + INDEX_BYTES);
	return function;
}

static void forget_views(struct packages *packages)
{
	array_each(entry, &packages->views.entries)
		early_view_release(entry->pointer);
	idmap_deinit(&packages->views);
}

static struct early_view *view_of(struct packages *packages, const struct runtime_process *process)
{
	if (packages->views.entries.count >= VIEW_LIMIT)
		forget_views(packages);

	struct idmap_entry *entry =
		idmap_put(&packages->views, hash_mix(process->pid, (uintptr_t)process));

	return entry->pointer = entry->pointer ?: early_view_request(process->pid, process->tid);
}

/* Only the collector changes these tables, so it reads them with no lock. */
static bool is_known(const struct packages *packages, const struct runtime_class *class,
		     const struct function_description *description)
{
	const struct package *package =
		idmap_pointer(&packages->by_name, package_key(class, description->package));

	return package && idmap_find(&package->by_hash, function_key(description));
}

static char *bounded(const char *text, size_t limit)
{
	return text && *text ? mem_strndup(text, strnlen(text, limit)) : NULL;
}

const struct runtime_function *packages_add(const struct runtime_process *process,
					    const struct function_description *description)
{
	struct packages *packages = process->context->packages;
	const struct runtime_class *class = process->file->class;
	autofree char *package_name = bounded(description->package, PACKAGE_NAME_LIMIT);
	autofree char *name = bounded(description->name, FUNCTION_NAME_LIMIT);
	autofree char *file = bounded(description->file, PATH_MAX);
	struct function_description kept = { package_name ?: "?", name ?: "(anonymous)", file,
					     description->first_line, description->last_line };

	if (used_bytes > MEMORY_LIMIT && !is_known(packages, class, &kept))
		kept = (struct function_description){ OVERFLOW_NAME, .name = OVERFLOW_NAME };

	struct package *package = find_or_add_package(packages, class, kept.package);
	struct early_view *view = early_view_hold(view_of(packages, process));
	const int uid = process_read_uid(process->pid);

	pthread_mutex_lock(&package->lock);

	struct package_function *function = find_or_add_function(package, &kept);

	function->last_line = kept.last_line;
	early_view_release(function->view);
	function->view = view;
	function->uid = uid == NO_ID ? NOBODY : uid;
	pthread_mutex_unlock(&package->lock);
	return &function->base;
}

/* No interval, file or view holds it, and only the collector could make one do so again. */
static bool is_unused(const struct package *package)
{
	return package->dso->references == 1;
}

bool packages_are_crowded(void)
{
	return used_bytes > MEMORY_LIMIT / 4;
}

bool packages_sweep(struct packages *packages)
{
	size_t unused_bytes = 0;

	array_each(entry, &packages->by_name.entries)
		if (is_unused(entry->pointer))
			unused_bytes += ((const struct package *)entry->pointer)->bytes;
	if (unused_bytes < SWEEP_BYTES)
		return false;
	for (size_t i = packages->by_name.entries.count; i--;) {
		const struct idmap_entry entry = packages->by_name.entries.items[i];
		const struct package *package = entry.pointer;

		if (!is_unused(package))
			continue;
		idmap_remove(&packages->by_name, entry.key);
		dso_release(package->dso);
	}
	forget_views(packages);
	return true;
}

struct packages *packages_create(void)
{
	return NEW(struct packages);
}

void packages_destroy(struct packages *packages)
{
	array_each(entry, &packages->by_name.entries)
		dso_release(((struct package *)entry->pointer)->dso);
	idmap_deinit(&packages->by_name);
	forget_views(packages);
	free(packages);
}
