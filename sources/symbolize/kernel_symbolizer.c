/*
 * The symbolizers of the kernel, its modules and BPF programs. They ask the kernel for one function
 * at a time. Without BPF, or where all names are needed, they share one read of kallsyms.
 */
#include "core/base/clock.h"
#include "sources/procfs/files.h"
#include "sources/symbolize/kernel/resolver.h"
#include "sources/symbolize/table_symbolizer.h"

#include <errno.h>

#define ORIGIN "kallsyms"
#define KALLSYMS "/proc/kallsyms"
#define REREAD_PAUSE (2 * SECOND)

struct bpf_symbolizer {
	struct table_symbolizer base;
	uint64_t changes; /* the programs' count of changes when its table was made */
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
static void read_running(const struct symbolizers *shared, bool with_variables)
{
	struct kernel *kernel = shared->kernel;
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
	if (shared->options.recorded)
		return;
	pthread_mutex_lock(&kernel->lock);
	kernel->programs_unmapped |= programs_merge(&kernel->programs, old) > 0;
	pthread_mutex_unlock(&kernel->lock);
}

static const struct kernel_tables *running_tables(const struct symbolizers *shared,
						  bool with_variables, uint64_t not_before)
{
	const struct kernel *kernel = shared->kernel;

	if (kernel->loader.read_time <= not_before ||
	    (with_variables && !kernel->loader.tables.with_variables))
		read_running(shared, with_variables);
	return &kernel->loader.tables;
}

static struct symbols *opaque(struct symbols *symbols)
{
	symbols->info.opaque = true;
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
		array_push(&symbols->info.segments,
			   (struct segment){ recorded - below, listed - below,
					     UINT64_MAX - MAX(recorded, listed) + below });
}

/* Drops the symbols unless the anchor shows how the recorded addresses relate to the listed ones.
 */
static struct symbols *anchored(const struct table_symbolizer *self, struct symbols *symbols,
				uint64_t listed)
{
	uint64_t recorded;

	anchor_of(self->shared->kernel, &recorded);
	if (recorded && listed && (self->map.id.build_id.size || recorded == listed))
		shift(symbols, recorded, listed);
	else
		symbols_release(TAKE(symbols));
	return symbols;
}

static char *resolve(void *context, uint64_t address, struct symbol *symbol)
{
	const struct table_symbolizer *self = context;
	struct kernel *kernel = self->shared->kernel;

	if (self->kind == DSO_MODULE)
		return kernel_resolve(kernel, self->map.path, address, symbol);

	char *name = kernel_resolve(kernel, NULL, address, symbol);

	return name || self->shared->options.recorded
		       ? name
		       : kernel_resolve_unlisted(kernel, address, symbol);
}

static bool can_resolve(const struct symbolizers *shared, unsigned flags)
{
	return shared->options.use_bpf && !(flags & (LOAD_ALL_NAMES | LOAD_VARIABLES)) &&
	       kernel_can_resolve(shared->kernel);
}

static struct symbols *resolved(struct table_symbolizer *self)
{
	struct symbols *symbols = symbols_create(ORIGIN);

	symbols->resolver = (struct resolver){ resolve, self };
	return symbols;
}

/* perf record keeps a copy of kallsyms under the kernel's build id. */
static struct symbols *load_cached(const struct table_symbolizer *self, bool with_variables)
{
	autofree char *path = perf_cache_path(&self->map.id.build_id, "kallsyms");
	uint64_t address;
	CLEANUP(kernel_tables_deinit)
	struct kernel_tables tables = { true, with_variables,
					.anchor = anchor_of(self->shared->kernel, &address) };
	struct symbols *symbols =
		path && !read_tables(&tables, path)
			? anchored(self, symbols_of(tables.functions, tables.variables),
				   tables.anchor_address)
			: NULL;

	if (!symbols)
		return symbols_missing("other build",
				       "the kernel has no names: the recording is not known "
				       "to be of the one that runs here");
	symbols->info.path = TAKE(path);
	return symbols;
}

static bool is_running(const struct table_symbolizer *self, const struct build_id *running)
{
	const struct build_id *recorded = &self->map.id.build_id;

	return recorded->size ? build_id_equal(recorded, running)
			      : self->shared->provenance.this_boot;
}

/* NULL if a recording's addresses cannot be related to the running kernel's. */
static struct symbols *load_running(struct table_symbolizer *self, unsigned flags)
{
	const struct symbolizers *shared = self->shared;
	struct kernel *kernel = shared->kernel;
	struct symbols *symbols;
	uint64_t listed;

	if (can_resolve(shared, flags)) {
		const char *anchor = anchor_of(kernel, &listed);

		symbols = resolved(self);
		listed = anchor ? kernel_names_address(kernel->resolver.names, anchor) : 0;
	} else {
		const struct kernel_tables *tables =
			running_tables(shared, flags & LOAD_VARIABLES, 0);

		if ((symbols = explain(tables, kernel->loader.error)))
			return symbols;
		symbols = symbols_of(tables->functions, tables->variables);
		listed = tables->anchor_address;
	}
	return shared->options.recorded ? anchored(self, symbols, listed) : symbols;
}

static struct symbols *load_kernel(struct table_symbolizer *self, unsigned flags)
{
	const struct build_id running = running_build_id(NULL);
	struct symbols *symbols = !self->shared->options.recorded || is_running(self, &running)
					  ? load_running(self, flags)
					  : NULL;

	if (!symbols)
		return load_cached(self, flags & LOAD_VARIABLES);
	symbols->info.build_id = running;
	return symbols;
}

/* Where the module that was sampled is loaded now; 0 if it is not. */
static uint64_t loaded_start(const struct table_symbolizer *self, const struct build_id *running)
{
	const bool movable = self->shared->options.recorded && self->map.id.build_id.size;
	struct modules modules = {};

	if (self->shared->options.recorded && !is_running(self, running))
		return 0;
	modules_read(&modules);

	const struct module *module = modules_find(&modules, self->map.path, 0);
	const uint64_t start = module ? module->start : 0;
	const bool holds = module && self->map.start - start < module->end - start;

	array_free(&modules.all);
	return movable || holds ? start : 0;
}

static struct symbols *listed_module(const struct table_symbolizer *self, unsigned flags,
				     bool is_loaded)
{
	/* A live module's stamp is the time at which it was found. */
	const struct kernel_tables *tables =
		running_tables(self->shared, flags & LOAD_VARIABLES, self->map.id.stamp);
	const struct module_table *module = kernel_tables_module(tables, self->map.path);
	struct symbol first;

	return module && (is_loaded || symtab_find(module->functions, self->map.start, 0, &first))
		       ? symbols_of(module->functions, module->variables)
		       : NULL;
}

static struct symbols *load_module(struct table_symbolizer *self, unsigned flags)
{
	const struct symbolizers *shared = self->shared;
	const char *name = self->map.path;
	const struct build_id running = *name ? running_build_id(name) : (struct build_id){};
	const uint64_t start = loaded_start(self, &running);

	if (!start && shared->options.recorded)
		return symbols_missing("other build",
				       "%s has no names: the recorded one is not loaded here",
				       name);

	struct symbols *symbols = start && can_resolve(shared, flags)
					  ? resolved(self)
					  : listed_module(self, flags, start);

	if (!symbols)
		return symbols_missing("gone", "%s was unloaded before its names were read", name);
	symbols->info.build_id = running;
	if (shared->options.recorded && self->map.id.build_id.size)
		shift(symbols, self->map.start, start);
	return symbols;
}

/* A module is listed a moment before its symbols are. */
static bool module_has_changed(struct table_symbolizer *self)
{
	const struct symbolizers *shared = self->shared;

	if (self->had_names || shared->options.recorded ||
	    clock_now() < shared->kernel->loader.read_time + REREAD_PAUSE ||
	    !loaded_start(self, NULL))
		return false;
	read_running(shared, false);
	return true;
}

static bool bpf_has_changed(struct table_symbolizer *self)
{
	struct kernel *kernel = self->shared->kernel;
	const uint64_t read_time = kernel->loader.read_time;
	const bool can_ask = !self->shared->options.recorded && can_resolve(self->shared, 0);

	pthread_mutex_lock(&kernel->lock);
	if (can_ask)
		programs_complete_names(&kernel->programs, kernel->resolver.names);
	if (programs_have_cut_names(&kernel->programs) &&
	    (!read_time || clock_now() >= read_time + REREAD_PAUSE)) {
		pthread_mutex_unlock(&kernel->lock);
		read_running(self->shared, false);
		pthread_mutex_lock(&kernel->lock);
	}
	const bool news = kernel->programs.changes !=
			  CONTAINER_OF(self, struct bpf_symbolizer, base)->changes;

	pthread_mutex_unlock(&kernel->lock);
	return news;
}

static struct symbols *load_bpf(struct table_symbolizer *self, unsigned flags UNUSED)
{
	struct kernel *kernel = self->shared->kernel;
	struct symbols *symbols =
		symbols_create(self->shared->options.recorded ? "recording" : ORIGIN);

	bpf_has_changed(self);
	pthread_mutex_lock(&kernel->lock);
	symbols->functions = programs_table(&kernel->programs);
	CONTAINER_OF(self, struct bpf_symbolizer, base)->changes = kernel->programs.changes;
	pthread_mutex_unlock(&kernel->lock);
	return symbols;
}

struct symbols *symbolizers_read_kernel(void)
{
	CLEANUP(kernel_tables_deinit) struct kernel_tables tables = { true, true, .merged = true };
	const int error = read_tables(&tables, KALLSYMS);
	struct symbols *symbols = explain(&tables, error);

	return symbols ? symbols : symbols_of(tables.functions, tables.variables);
}

const struct table_class kernel_class = { sizeof(struct table_symbolizer), .load = load_kernel };
const struct table_class module_class = { sizeof(struct table_symbolizer), .load = load_module,
					  .has_changed = module_has_changed };
const struct table_class bpf_class = { sizeof(struct bpf_symbolizer), .load = load_bpf,
				       .has_changed = bpf_has_changed };
