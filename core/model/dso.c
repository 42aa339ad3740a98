#include "core/model/dso.h"

#include <stdatomic.h>

static char *name_for(enum dso_kind kind, const char *path)
{
	const char *slash = strrchr(path, '/');

	return mem_strdup(kind == DSO_FILE && slash && slash[1] ? slash + 1 : path);
}

struct dso *dso_create(enum dso_kind kind, const char *path, const struct file_id *id, int pid)
{
	static _Atomic(uint64_t) last_serial;
	struct dso *dso = NEW(struct dso);

	dso->references = 1;
	dso->serial = ++last_serial;
	dso->kind = kind;
	dso->path = kind == DSO_FILE ? mem_strdup(path) : NULL;
	dso->name = name_for(kind, path);
	dso->id = *id;
	dso->pid = pid;
	dso->collector.generation = id->generation;
	return dso;
}

struct dso *dso_hold(struct dso *dso)
{
	if (dso)
		atomic_fetch_add_explicit(&dso->references, 1, memory_order_relaxed);
	return dso;
}

void dso_release(struct dso *dso)
{
	if (!dso || --dso->references)
		return;
	dso_set_symbols(dso, NULL);
	if (dso->collector.rules)
		cfi_table_destroy(dso->collector.rules);
	if (dso->loader.reader)
		dso->provider->close_code(dso->loader.reader);
	if (dso->image)
		dso->provider->close(dso->image);
	dso_release(dso->parent);
	free((char *)dso->name);
	free(dso->path);
	free(dso);
}

void dso_set_symbols(struct dso *dso, struct symbols *symbols)
{
	if (dso->main.symbols)
		symbols_release(dso->main.symbols);
	dso->main.symbols = symbols;
	dso->main.version++;
	dso->main.names_asked = false;
	array_each(line, &dso->main.source_lines.entries)
		free(line->pointer);
	idmap_deinit(&dso->main.source_lines);
}

const struct build_id *dso_build_id(const struct dso *dso)
{
	if (dso->id.build_id.size)
		return &dso->id.build_id;
	if (dso->main.symbols && dso->main.symbols->build_id.size)
		return &dso->main.symbols->build_id;
	return NULL;
}
