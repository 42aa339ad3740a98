#include "core/collect/dsos.h"

#include "core/base/text.h"
#include "core/unwind/cfi.h"

#define EXTRA_IDLE_TIME_LIMIT (600 * SECOND)

enum {
	REMEMBERED_LOADS = 4096
};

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

/* The collector may not read the file, so only its name can tell. */
uint64_t map_member_key(const struct record_map *map)
{
	static const char *const archives[] = { "aab", "aar", "apex", "apk",  "cpio", "ear",
						"egg", "jar", "pak",  "par",  "pex",  "pyz",
						"tar", "war", "whl",  "xapk", "zip" };
	const char *dot = map->flags & MAPPING_EXEC && map->offset ? strrchr(map->path, '.') : NULL;

	for (size_t i = 0; dot && i < COUNT_OF(archives); i++) {
		const char *rest = dot[1] == *archives[i] ? text_after(dot + 1, archives[i]) : NULL;

		if (rest && (!*rest || text_equal(rest, DELETED_MARK)))
			return map->offset;
	}
	return 0;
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

static bool is_same(const struct mapped_dso *mapped, enum dso_kind kind, const char *path,
		    const struct file_id *id)
{
	const struct dso *dso = mapped->dso;
	const struct file_id *own = &dso->id;
	const uint64_t generation = mapped->generation;

	return dso->kind == kind && own->major == id->major && own->minor == id->minor &&
	       own->inode == id->inode && own->stamp == id->stamp &&
	       (!generation || !id->generation || generation == id->generation) &&
	       own->build_id.size == id->build_id.size &&
	       memcmp(own->build_id.bytes, id->build_id.bytes, id->build_id.size) == 0 &&
	       text_equal(dso->path ?: dso->name, path);
}

static struct mapped_dso *add(struct dsos *dsos, struct dso *dso, uint64_t hash)
{
	struct mapped_dso *mapped = NEW(struct mapped_dso);

	*mapped = (struct mapped_dso){ dso, .hash = hash, .generation = dso->id.generation };
	hash_insert(&dsos->index, hash, dsos->all.count);
	array_push(&dsos->all, mapped);
	return mapped;
}

struct mapped_dso *dsos_add_private(struct dsos *dsos, struct dso *dso)
{
	return add(dsos, dso, hash_mix(0, dso->serial));
}

struct mapped_dso *dsos_find(struct dsos *dsos, int pid, const struct record_map *map)
{
	const size_t suffix = text_ends_with(map->path, DELETED_MARK) ? strlen(DELETED_MARK) : 0;
	autofree char *path = mem_strndup(map->path, strlen(map->path) - suffix);
	const enum dso_kind kind = kind_of(pid, path);
	struct file_id id = map->id;
	uint32_t position;

	/* 32-bit programs have a vDSO of their own, under the same name. */
	if (kind == DSO_VDSO)
		id.inode = map->start <= UINT32_MAX;

	const uint64_t member = map_member_key(map), hash = hash_mix(hash_key(path, &id), member);
	struct hash_probe probe = hash_probe(&dsos->index, hash);

	while (hash_next(&probe, &position)) {
		struct mapped_dso *mapped = dsos->all.items[position];

		if (mapped->hash == hash && is_same(mapped, kind, path, &id)) {
			mapped->generation = mapped->generation ?: id.generation;
			return mapped;
		}
	}
	return add(dsos, dso_create(kind, path, &id, NO_ID), hash);
}

/* A build or a cron job runs the same programs again after a while, and each load is costly. */
void dsos_note_load(struct dsos *dsos, struct mapped_dso *mapped)
{
	if (mapped->dso->kind != DSO_FILE)
		return;
	if (dsos->loads.entries.count >= REMEMBERED_LOADS)
		idmap_deinit(&dsos->loads);

	const uint64_t earlier = idmap_put(&dsos->loads, mapped->hash)->number++;

	mapped->extra_idle_time = MIN(earlier * earlier * 5 * DSO_IDLE_TIME, EXTRA_IDLE_TIME_LIMIT);
}

static bool is_idle(const struct mapped_dso *mapped, uint64_t now)
{
	return !mapped->mappings &&
	       mapped->seen_time + DSO_IDLE_TIME + mapped->extra_idle_time < now;
}

static void destroy(struct mapped_dso *mapped)
{
	cfi_table_destroy(mapped->cfi);
	dso_release(mapped->dso);
	free(mapped);
}

void dsos_sweep(struct dsos *dsos, uint64_t now)
{
	for (size_t i = dsos->all.count; i--;) {
		struct mapped_dso *mapped = dsos->all.items[i];

		if (mapped->cfi && is_idle(mapped, now)) {
			cfi_table_destroy(TAKE(mapped->cfi));
			mapped->cfi_state = CFI_NOT_REQUESTED;
		}
		/* While history has it, the same file must get the same DSO. */
		if (mapped->mappings || mapped->dso->references > 1 ||
		    (mapped->active && mapped->dso->kind == DSO_FILE && !is_idle(mapped, now)))
			continue;

		struct mapped_dso *last = dsos->all.items[--dsos->all.count];

		hash_remove(&dsos->index, mapped->hash, i);
		if (last != mapped) {
			hash_remove(&dsos->index, last->hash, dsos->all.count);
			hash_insert(&dsos->index, last->hash, i);
			dsos->all.items[i] = last;
		}
		destroy(mapped);
	}
}

void dsos_list_idle(struct dsos *dsos, uint64_t now, struct dso_list *idle)
{
	array_each(mapped, &dsos->all) {
		struct dso *dso = (*mapped)->dso;

		/* One that only this set holds is about to be swept. */
		if (dso->references > 1 && is_idle(*mapped, now)) {
			(*mapped)->active = false;
			array_push(&idle->all, dso_hold(dso));
		}
	}
}

void dsos_deinit(struct dsos *dsos)
{
	array_each(mapped, &dsos->all)
		destroy(*mapped);
	array_free(&dsos->all);
	hash_index_deinit(&dsos->index);
	idmap_deinit(&dsos->loads);
}

void dso_list_deinit(struct dso_list *list)
{
	array_each(dso, &list->all)
		dso_release(*dso);
	array_free(&list->all);
}
