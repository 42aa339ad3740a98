#include "core/base/clock.h"
#include "core/symbols/builder.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/state.h"

static struct symbols *load_unknown(struct image *image UNUSED, bool with_variables UNUSED)
{
	struct symbols *symbols = symbols_create("none");

	symbols->opaque = true;
	return symbols;
}

static const struct image_class *class_of(enum dso_kind kind, bool recorded)
{
	static const struct image_class unknown_class = { sizeof(struct image),
							  .load = load_unknown };

	switch (kind) {
	case DSO_FILE:
		return recorded ? &recorded_file_class : &live_file_class;
	case DSO_KERNEL:
		return &kernel_class;
	case DSO_MODULE:
		return &module_class;
	case DSO_BPF:
		return &bpf_class;
	case DSO_VDSO:
		return &vdso_class;
	case DSO_JIT:
		return &jit_class;
	default:
		return &unknown_class;
	}
}

static struct sighting sighting_of(const struct image_use *use)
{
	return (struct sighting){ use->pid, use->tid > 0 ? use->tid : use->pid, use->map.start,
				  use->map.end, wall_now() };
}

struct image *image_open(struct image_provider *provider, const struct image_use *use)
{
	struct symbolizers_state *state =
		CONTAINER_OF(provider, struct symbolizers, provider)->state;
	const struct image_class *class = class_of(use->kind, state->options.recorded);
	struct image *image = mem_alloc(1, class->size);
	const char *path = use->map.path ? use->map.path : "";

	*image = (struct image){ class,	   state,	use->kind,
				 use->map, use->parent, .sighting = sighting_of(use) };
	image->map.path = mem_strndup(path, path_length_undeleted(path));
	pthread_mutex_init(&image->lock, NULL);
	if (class->open)
		class->open(image);
	return image;
}

void image_seen(struct image *image, const struct image_use *use)
{
	pthread_mutex_lock(&image->lock);
	image->sighting = sighting_of(use);
	pthread_mutex_unlock(&image->lock);
	if (image->class->seen)
		image->class->seen(image);
}

void image_close(struct image *image)
{
	if (!image)
		return;
	if (image->class->close)
		image->class->close(image);
	symbols_release(image->symbols);
	free((char *)image->map.path);
	free(image->fetched);
	free(image->fetched_supplement);
	free(image);
}

struct symbols *image_load(struct image *image, bool with_variables)
{
	struct symbols *symbols = image->class->load(image, with_variables);

	image->loaded_before = true;
	/* A file that has gone since it was read does not take its names with it. */
	if (!symbols->functions && !image->symbols)
		return symbols;
	if (symbols->functions) {
		symbols_release(image->symbols);
		image->symbols = symbols;
	} else {
		symbols_release(symbols);
	}
	return symbols_hold(image->symbols);
}

bool image_refresh(struct image *image)
{
	return image->class->refresh && image->class->refresh(image);
}

void image_forget(struct image *image)
{
	if (image->class->forget)
		image->class->forget(image);
	symbols_release(TAKE(image->symbols));
}

enum dso_kind image_kind(const struct image *image)
{
	return image->kind;
}

const char *image_name(const struct image *image)
{
	const char *slash = strrchr(image->map.path, '/');

	return slash ? slash + 1 : image->map.path;
}

struct sighting image_sighting(struct image *image)
{
	pthread_mutex_lock(&image->lock);

	const struct sighting sighting = image->sighting;

	pthread_mutex_unlock(&image->lock);
	return sighting;
}

int image_pid(struct image *image)
{
	return image->state->options.recorded ? NO_ID : image_sighting(image).pid;
}

bool image_open_code(struct image *image, struct elf_file *file)
{
	*file = (struct elf_file){ .fd = -1 };
	return image->class->open_code && image->class->open_code(image, file);
}

int image_open_root(struct image *image)
{
	const struct symbolizers_options *options = &image->state->options;
	const struct sighting sighting = image_sighting(image);

	if (options->recorded)
		return path_in_root(OWN_ROOT, options->symfs ? options->symfs : "/", 0);

	int root = reach_root(sighting.pid, sighting.tid);

	if (root < 0)
		root = image->class->open_root ? image->class->open_root(image) : OWN_ROOT;
	return root == OWN_ROOT ? path_in_root(OWN_ROOT, "/", 0) : root;
}

struct symbols *symbols_missing(const char *origin, const char *format, ...)
{
	struct symbols *symbols = symbols_create(origin);
	va_list arguments;

	va_start(arguments, format);
	symbols->advice = mem_vprintf(format, arguments);
	va_end(arguments);
	return symbols;
}
