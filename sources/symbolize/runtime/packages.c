#include "sources/symbolize/runtime/packages.h"

#include "core/base/stringset.h"
#include "core/model/dso.h"
#include "core/symbols/listing.h"

#include <limits.h>
#include <pthread.h>

#define OVERFLOW_NAME "[too many functions]"

enum {
	NAME_LIMIT = 512,
	PACKAGE_NAME_LIMIT = 128,
	BYTES_LIMIT = 64 << 20,
	/* About what each takes beside its texts: a function with a few lines, and a package. */
	FUNCTION_BYTES = 512,
	PACKAGE_BYTES = 2048,
};

struct package_function {
	struct runtime_function base;
	const char *name, *file;
	uint32_t first_line, last_line;
	int pid, tid; /* that ran it; its source is in their root */
};

/* The symbolizer of one package. */
struct package {
	struct symbolizer base;
	pthread_mutex_t lock;
	ARRAY(struct package_function *) functions;
	struct stringset texts;
	struct idmap frames; /* by offset */
	bool loaded;
};

struct packages {
	struct idmap dsos;	/* by a hash of the name; each is held */
	struct idmap functions; /* by a hash of the description */
	size_t bytes;
};

static struct package *package_of(struct symbolizer *symbolizer)
{
	return CONTAINER_OF(symbolizer, struct package, base);
}

/* It needs the lock. */
static const struct frame *frame_at(struct package *package, uint64_t offset)
{
	struct idmap_entry *entry = idmap_put(&package->frames, offset);

	if (entry->pointer)
		return entry->pointer;

	const uint32_t index = offset >> 32, line = (uint32_t)offset;
	const struct package_function *function = package->functions.items[index];
	struct frame *frame = entry->pointer = NEW(struct frame);

	*frame = (struct frame){ .id = index + 1,
				 .start = runtime_offset(index, 0),
				 .end = runtime_offset(index + 1, 0),
				 .name = function->name,
				 .file = line ? function->file : NULL,
				 .line = line,
				 .kind = FUNCTION_NAMED };
	return frame;
}

static void symbolize(struct symbolizer *symbolizer, const struct location *locations,
		      const struct frame **frames, size_t count)
{
	struct package *package = package_of(symbolizer);

	pthread_mutex_lock(&package->lock);
	for (size_t i = 0; i < count; i++)
		frames[i] = frame_at(package, locations[i].offset);
	pthread_mutex_unlock(&package->lock);
}

static size_t find_name(struct symbolizer *symbolizer, const char *name, struct name_hit *hits,
			size_t most)
{
	struct package *package = package_of(symbolizer);
	size_t count = 0;

	pthread_mutex_lock(&package->lock);
	for (size_t i = 0; i < package->functions.count && count < most; i++)
		if (strcmp(package->functions.items[i]->name, name) == 0)
			hits[count++] = (struct name_hit){ .frame = frame_at(
								   package, runtime_offset(i, 0)) };
	pthread_mutex_unlock(&package->lock);
	return count;
}

static void close_package(struct symbolizer *symbolizer)
{
	struct package *package = package_of(symbolizer);

	array_each(function, &package->functions)
		free(*function);
	array_each(entry, &package->frames.entries)
		free(entry->pointer);
	array_free(&package->functions);
	idmap_deinit(&package->frames);
	stringset_deinit(&package->texts);
	free(package);
}

static bool load(struct symbolizer *symbolizer, unsigned flags UNUSED, struct symbol_info *info)
{
	struct package *package = package_of(symbolizer);

	if (package->loaded)
		return false;
	*info = (struct symbol_info){ .origin = "runtime" };
	return package->loaded = true;
}

static struct listing *annotate(struct symbolizer *symbolizer UNUSED, uint64_t start UNUSED,
				uint64_t end UNUSED, int uid UNUSED)
{
	return NEW(struct listing);
}

static bool needs_preload(struct symbolizer *symbolizer UNUSED)
{
	return false;
}

static bool preload(struct symbolizer *symbolizer UNUSED, const struct location *locations UNUSED,
		    size_t count UNUSED, bool with_lines UNUSED)
{
	return false;
}

static bool download(struct symbolizer *symbolizer UNUSED, const _Atomic(bool) *cancelled UNUSED)
{
	return false;
}

/* Nothing maps a package, so it is never unwound, unloaded or told of a user. */
static const struct symbolizer_ops package_ops = {
	.symbolize = symbolize,
	.needs_preload = needs_preload,
	.find_name = find_name,
	.close = close_package,
	.load = load,
	.preload = preload,
	.annotate = annotate,
	.download = download,
};

struct packages *packages_create(void)
{
	return NEW(struct packages);
}

void packages_destroy(struct packages *packages)
{
	array_each(entry, &packages->dsos.entries)
		dso_release(entry->pointer);
	idmap_deinit(&packages->dsos);
	idmap_deinit(&packages->functions);
	free(packages);
}

static struct dso *find_dso(struct packages *packages, const char *label, const char *name)
{
	autofree char *title = mem_printf("[%s] %.*s", label, PACKAGE_NAME_LIMIT, name);
	struct idmap_entry *entry = idmap_put(&packages->dsos, hash_text(0, title));

	if (entry->pointer)
		return entry->pointer;

	struct package *package = NEW(struct package);
	struct dso *dso = entry->pointer =
		dso_create(DSO_PACKAGE, title, &(struct file_id){}, NO_ID);

	*package = (struct package){ { &package_ops }, .lock = PTHREAD_MUTEX_INITIALIZER };
	dso->symbolizer = &package->base;
	packages->bytes += PACKAGE_BYTES;
	return dso;
}

static struct package_function *create_function(struct packages *packages, struct dso *dso,
						const struct function_description *description)
{
	struct package *package = package_of(dso->symbolizer);
	struct package_function *function = NEW(struct package_function);
	autofree char *name =
		mem_strndup(description->name, strnlen(description->name, NAME_LIMIT));
	const bool has_file = description->file && strnlen(description->file, PATH_MAX) < PATH_MAX;

	pthread_mutex_lock(&package->lock);

	const size_t texts = package->texts.texts.count;

	*function = (struct package_function){
		{ dso, package->functions.count },
		.file = has_file ? stringset_intern(&package->texts, description->file) : NULL,
		description->first_line,
		description->last_line,
	};
	if (package->texts.texts.count > texts)
		packages->bytes += strlen(description->file);
	function->name = stringset_intern(&package->texts, name);
	packages->bytes += FUNCTION_BYTES + strlen(name);
	array_push(&package->functions, function);
	pthread_mutex_unlock(&package->lock);
	return function;
}

static uint64_t hash_description(const struct runtime_class *class,
				 const struct function_description *description)
{
	const uint64_t place = hash_mix(class->kind, description->first_line);

	return hash_text(hash_text(hash_text(place, description->package), description->name),
			 description->file);
}

const struct runtime_function *packages_add(const struct runtime_process *process,
					    const struct function_description *description)
{
	static const struct function_description overflow = { OVERFLOW_NAME,
							      .name = OVERFLOW_NAME };
	const struct runtime_class *class = process->file->class;
	struct packages *packages = process->context->packages;

	if (packages->bytes > BYTES_LIMIT &&
	    !idmap_find(&packages->functions, hash_description(class, description)))
		description = &overflow;

	struct idmap_entry *entry =
		idmap_put(&packages->functions, hash_description(class, description));

	if (!entry->pointer)
		entry->pointer = create_function(
			packages, find_dso(packages, class->label, description->package),
			description);

	struct package_function *function = entry->pointer;
	struct package *package = package_of(function->base.dso->symbolizer);

	pthread_mutex_lock(&package->lock);
	function->pid = process->pid;
	function->tid = process->tid;
	pthread_mutex_unlock(&package->lock);
	return &function->base;
}
