/* The images of the kernel, of a module and of all BPF programs. One reading serves them all. */
#include "core/base/clock.h"
#include "sources/procfs/files.h"
#include "sources/symbolize/kernel/kernel.h"
#include "sources/symbolize/state.h"

#include <errno.h>
#include <fcntl.h>

#define ORIGIN "kallsyms"
#define KALLSYMS "/proc/kallsyms"
#define REREAD_PAUSE (2 * SECOND)

struct bpf_image {
	struct image image;
	uint64_t changes; /* that its symbols have */
};

static int read_tables(struct kernel_tables *tables, const char *path)
{
	autoclose const int fd = path_read(OWN_ROOT, path);
	const int refusal = fd < 0 ? errno : EIO;

	return kernel_tables_read(tables, fd) ? 0 : refusal;
}

static const char *anchor_of(struct kernel *kernel, uint64_t *address)
{
	pthread_mutex_lock(&kernel->lock);

	const char *anchor = kernel->anchor;

	*address = kernel->anchor_address;
	pthread_mutex_unlock(&kernel->lock);
	return anchor;
}

/* The kernel's own names never change, so they are read again only to add the variables. */
static void read_running(const struct symbolizers_state *state, bool with_variables)
{
	struct kernel *kernel = state->kernel;
	struct kernel_tables *old = &kernel->loader.tables;
	uint64_t address;
	struct kernel_tables tables = {
		.with_kernel = !old->functions || (with_variables && !old->variables),
		.with_variables = with_variables || old->with_variables,
		.anchor = anchor_of(kernel, &address),
	};

	kernel->loader.read_time = clock_now();
	kernel->loader.error = read_tables(&tables, KALLSYMS);
	if (!tables.with_kernel) {
		tables.functions = TAKE(old->functions);
		tables.variables = TAKE(old->variables);
	}
	kernel_tables_deinit(old);
	*old = tables;
	if (state->options.recorded)
		return;
	pthread_mutex_lock(&kernel->lock);
	kernel->programs_unmapped |= programs_merge(&kernel->programs, old) > 0;
	pthread_mutex_unlock(&kernel->lock);
}

static const struct kernel_tables *running_tables(const struct symbolizers_state *state,
						  bool with_variables, uint64_t not_before)
{
	const struct kernel *kernel = state->kernel;

	if (kernel->loader.read_time <= not_before ||
	    (with_variables && !kernel->loader.tables.with_variables))
		read_running(state, with_variables);
	return &kernel->loader.tables;
}

static struct symbols *opaque(struct symbols *symbols)
{
	symbols->opaque = true;
	return symbols;
}

/* NULL if the tables can be used. */
static struct symbols *explain(const struct kernel_tables *tables, int error)
{
	long restriction = 0;

	errno = error;
	if (error)
		return opaque(
			symbols_missing("unreadable", "the kernel has no names: " KALLSYMS ": %m"));
	if (!tables->hidden)
		return NULL;
	file_read_number(&restriction, "/proc/sys/kernel/kptr_restrict");
	return opaque(symbols_missing(
		"hidden", "the kernel's addresses are hidden, so it is one row: %s",
		restriction >= 2 ? "sysctl kernel.kptr_restrict=1, and run as root"
				 : "run as root with CAP_SYSLOG, or sysctl kernel.kptr_restrict=0 "
				   "kernel.perf_event_paranoid=1"));
}

static struct symbols *symbols_of(struct symtab *functions, struct symtab *variables)
{
	struct symbols *symbols = symbols_create(ORIGIN);

	symbols->functions = symtab_hold(functions);
	symbols->variables = symtab_hold(variables);
	return symbols;
}

/* Each boot, and each loading of a module, puts the same code elsewhere. */
static void shift(struct symbols *symbols, uint64_t recorded, uint64_t listed)
{
	const uint64_t below = MIN(MIN(recorded, listed), 1 << 30);

	if (recorded != listed)
		array_push(&symbols->segments,
			   (struct segment){ recorded - below, listed - below,
					     UINT64_MAX - MAX(recorded, listed) + below });
}

/* NULL unless something says how the recorded addresses relate to the listed ones. */
static struct symbols *anchored(const struct image *image, const struct kernel_tables *tables)
{
	const bool has_build_id = image->map.id.build_id.size;
	uint64_t recorded;

	anchor_of(image->state->kernel, &recorded);
	if (!recorded || !tables->anchor_address ||
	    (!has_build_id && recorded != tables->anchor_address))
		return NULL;

	struct symbols *symbols = symbols_of(tables->functions, tables->variables);

	shift(symbols, recorded, tables->anchor_address);
	return symbols;
}

/* perf record keeps a copy of kallsyms under the kernel's build id. */
static struct symbols *load_cached(const struct image *image, bool with_variables)
{
	autofree char *path = perf_cache_path(&image->map.id.build_id, "kallsyms");
	uint64_t address;
	CLEANUP(kernel_tables_deinit)
	struct kernel_tables tables = { true, with_variables,
					.anchor = anchor_of(image->state->kernel, &address) };
	struct symbols *symbols =
		path && !read_tables(&tables, path) ? anchored(image, &tables) : NULL;

	if (!symbols)
		return symbols_missing("other build",
				       "the kernel has no names: the recording is not known "
				       "to be of the one that runs here");
	symbols->path = TAKE(path);
	return symbols;
}

static bool is_running(const struct image *image, const struct build_id *running)
{
	const struct build_id *recorded = &image->map.id.build_id;

	return recorded->size ? build_id_equal(recorded, running)
			      : image->state->provenance.this_boot;
}

static struct symbols *load_kernel(struct image *image, bool with_variables)
{
	const struct symbolizers_state *state = image->state;
	const struct build_id running = running_build_id(NULL);

	if (state->options.recorded && !is_running(image, &running))
		return load_cached(image, with_variables);

	const struct kernel_tables *tables = running_tables(state, with_variables, 0);
	struct symbols *symbols = explain(tables, state->kernel->loader.error);

	if (!symbols)
		symbols = state->options.recorded
				  ? anchored(image, tables)
				  : symbols_of(tables->functions, tables->variables);
	if (!symbols)
		return load_cached(image, with_variables);
	symbols->build_id = running;
	return symbols;
}

/* Where the module that was sampled is loaded now; 0 if it is not. */
static uint64_t loaded_start(const struct image *image, const struct build_id *running)
{
	const bool movable = image->state->options.recorded && image->map.id.build_id.size;
	struct modules modules = {};

	if (image->state->options.recorded && !is_running(image, running))
		return 0;
	modules_read(&modules);

	const struct module *module = modules_find(&modules, image->map.path, 0);
	const uint64_t start = module ? module->start : 0;
	const bool holds = module && image->map.start - start < module->end - start;

	array_free(&modules.all);
	return movable || holds ? start : 0;
}

static struct symbols *load_module(struct image *image, bool with_variables)
{
	const struct symbolizers_state *state = image->state;
	const char *name = image->map.path;
	const struct build_id running = *name ? running_build_id(name) : (struct build_id){};
	const uint64_t start = loaded_start(image, &running);

	if (!start && state->options.recorded)
		return symbols_missing("other build",
				       "%s has no names: the recorded one is not loaded here",
				       name);

	/* A live module's stamp is the time at which it was found. */
	const struct kernel_tables *tables =
		running_tables(state, with_variables, image->map.id.stamp);
	const struct module_table *module = kernel_tables_module(tables, name);
	struct symbol first;

	if (!module || (!start && !symtab_find(module->functions, image->map.start, 0, &first)))
		return symbols_missing("gone", "%s was unloaded before its names were read", name);

	struct symbols *symbols = symbols_of(module->functions, module->variables);

	symbols->build_id = running;
	if (state->options.recorded && image->map.id.build_id.size)
		shift(symbols, image->map.start, start);
	return symbols;
}

/* A module is listed a moment before its symbols are. */
static bool refresh_module(struct image *image)
{
	const struct symbolizers_state *state = image->state;

	if (image->symbols || state->options.recorded ||
	    clock_now() < state->kernel->loader.read_time + REREAD_PAUSE ||
	    !loaded_start(image, NULL))
		return false;
	read_running(state, false);
	return true;
}

static bool refresh_bpf(struct image *image)
{
	struct kernel *kernel = image->state->kernel;
	const uint64_t read_time = kernel->loader.read_time;

	pthread_mutex_lock(&kernel->lock);
	if (programs_have_cut_names(&kernel->programs) &&
	    (!read_time || clock_now() >= read_time + REREAD_PAUSE)) {
		pthread_mutex_unlock(&kernel->lock);
		read_running(image->state, false);
		pthread_mutex_lock(&kernel->lock);
	}
	const bool news =
		kernel->programs.changes != CONTAINER_OF(image, struct bpf_image, image)->changes;

	pthread_mutex_unlock(&kernel->lock);
	return news;
}

static struct symbols *load_bpf(struct image *image, bool with_variables UNUSED)
{
	struct kernel *kernel = image->state->kernel;
	struct symbols *symbols =
		symbols_create(image->state->options.recorded ? "recording" : ORIGIN);

	refresh_bpf(image);
	pthread_mutex_lock(&kernel->lock);
	symbols->functions = programs_table(&kernel->programs);
	CONTAINER_OF(image, struct bpf_image, image)->changes = kernel->programs.changes;
	pthread_mutex_unlock(&kernel->lock);
	return symbols;
}

struct symbols *kernel_read_all(void)
{
	CLEANUP(kernel_tables_deinit) struct kernel_tables tables = { true, true, .merged = true };
	const int error = read_tables(&tables, KALLSYMS);
	struct symbols *symbols = explain(&tables, error);

	return symbols ? symbols : symbols_of(tables.functions, tables.variables);
}

const struct image_class kernel_class = { sizeof(struct image), .load = load_kernel };
const struct image_class module_class = { sizeof(struct image), .load = load_module,
					  .refresh = refresh_module };
const struct image_class bpf_class = { sizeof(struct bpf_image), .load = load_bpf,
				       .refresh = refresh_bpf };
