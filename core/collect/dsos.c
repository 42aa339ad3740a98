#include "core/collect/dsos.h"

#include "core/base/text.h"

#define DELETED " (deleted)"

bool map_is_anonymous(const struct record_map *map)
{
	static const char *const nameless_files[] = { "/dev/zero", "/anon_hugepage", "/SYSV" };

	if (map->path[0] != '/')
		return !text_equal(map->path, "[vdso]");
	if (text_after(map->path, "//"))
		return true;
	/* Shared data has an inode even so, and processes that share it must meet there. */
	if ((map->flags & MAPPING_SHARED) && !(map->flags & MAPPING_EXEC))
		return false;
	for (size_t i = 0; i < COUNT_OF(nameless_files); i++)
		if (text_after(map->path, nameless_files[i]))
			return true;
	return false;
}

static enum dso_kind kind_of(int pid, const char *path)
{
	if (pid != KERNEL_PID)
		return path[0] == '/' ? DSO_FILE : DSO_VDSO;
	if (text_equal(path, "[kernel]"))
		return DSO_KERNEL;
	return text_equal(path, "[bpf]") ? DSO_BPF : DSO_MODULE;
}

/* The generation stays out: /proc does not give it. */
static uint64_t hash_key(const char *path, const struct file_id *id)
{
	const uint64_t file = hash_mix(hash_mix(id->minor, id->inode), id->stamp);

	return hash_bytes(hash_text(file, path), id->build_id.bytes, id->build_id.size);
}

static uint64_t hash_dso(const struct dso *dso)
{
	return hash_key(dso->path ?: dso->name, &dso->id);
}

static bool is_same(const struct dso *dso, enum dso_kind kind, const char *path,
		    const struct file_id *id)
{
	const struct file_id *own = &dso->id;
	const uint64_t generation = dso->collector.generation;

	return dso->kind == kind && own->major == id->major && own->minor == id->minor &&
	       own->inode == id->inode && own->stamp == id->stamp &&
	       (!generation || !id->generation || generation == id->generation) &&
	       own->build_id.size == id->build_id.size &&
	       memcmp(own->build_id.bytes, id->build_id.bytes, id->build_id.size) == 0 &&
	       text_equal(dso->path ?: dso->name, path);
}

struct dso *dsos_find(struct dsos *dsos, int pid, const struct record_map *map)
{
	const size_t suffix = text_ends_with(map->path, DELETED) ? strlen(DELETED) : 0;
	autofree char *path = mem_strndup(map->path, strlen(map->path) - suffix);
	const enum dso_kind kind = kind_of(pid, path);
	struct file_id id = map->id;
	uint32_t position;

	/* 32-bit programs have a vDSO of their own, under the same name. */
	if (kind == DSO_VDSO)
		id.inode = map->start <= UINT32_MAX;

	const uint64_t hash = hash_key(path, &id);
	struct hash_probe probe = hash_probe(&dsos->index, hash);

	while (hash_next(&probe, &position)) {
		struct dso *dso = dsos->all.items[position];

		if (is_same(dso, kind, path, &id)) {
			dso->collector.generation = dso->collector.generation ?: id.generation;
			return dso;
		}
	}
	hash_insert(&dsos->index, hash, dsos->all.count);
	array_push(&dsos->all, dso_create(kind, path, &id, NO_ID));
	return dsos->all.items[dsos->all.count - 1];
}

static void drop_idle_rules(struct dso *dso, uint64_t now)
{
	if (dso->collector.rules && !dso->mappings &&
	    dso->collector.seen_time + DSO_IDLE_TIME < now) {
		cfi_table_destroy(TAKE(dso->collector.rules));
		dso->collector.rules_state = RULES_UNASKED;
	}
}

void dsos_sweep(struct dsos *dsos, uint64_t now)
{
	for (size_t i = dsos->all.count; i--;) {
		struct dso *dso = dsos->all.items[i];

		drop_idle_rules(dso, now);
		if (dso->references > 1)
			continue;
		struct dso *last = dsos->all.items[--dsos->all.count];

		hash_remove(&dsos->index, hash_dso(dso), i);
		if (last != dso) {
			hash_remove(&dsos->index, hash_dso(last), dsos->all.count);
			hash_insert(&dsos->index, hash_dso(last), i);
			dsos->all.items[i] = last;
		}
		dso_release(dso);
	}
}

void dsos_deinit(struct dsos *dsos)
{
	array_each(dso, &dsos->all)
		dso_release(*dso);
	array_free(&dsos->all);
	hash_index_deinit(&dsos->index);
}
