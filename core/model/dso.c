#include "core/model/dso_symbols.h"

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
	dso->symbols = NEW(struct dso_symbols);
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
	if (dso->symbolizer)
		dso->symbolizer->ops->close(dso->symbolizer);
	symbol_info_deinit(&dso->symbols->info);
	free(dso->symbols);
	dso_release(dso->parent);
	free((char *)dso->name);
	free(dso->path);
	free(dso);
}

const struct symbol_info *dso_symbol_info(const struct dso *dso)
{
	return dso->symbols->generation ? &dso->symbols->info : NULL;
}

const struct build_id *dso_build_id(const struct dso *dso)
{
	const struct build_id *read = &dso->symbols->info.build_id;

	return dso->id.build_id.size ? &dso->id.build_id : read->size ? read : NULL;
}

struct symbol_info symbol_info_copy(const struct symbol_info *info)
{
	struct symbol_info copy = *info;

	copy.segments.items = mem_copy(info->segments.items, array_bytes(&info->segments));
	copy.path = mem_strdup(info->path);
	copy.advice = mem_strdup(info->advice);
	return copy;
}

void symbol_info_deinit(struct symbol_info *info)
{
	array_free(&info->segments);
	free(TAKE(info->path));
	free(TAKE(info->advice));
}

uint64_t symbol_info_address(const struct symbol_info *info, const struct location *location)
{
	array_each(segment, &info->segments)
		if (location->is_data || location->offset - segment->offset < segment->size)
			return location->offset - segment->offset + segment->address;
	return location->offset;
}

char *build_id_text(const struct build_id *id)
{
	if (!id || !id->size)
		return NULL;
	char *text = mem_alloc(2 * id->size + 1, 1);

	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < MAX(a->size, b->size); i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return a->size && b->size;
}
