#include "sources/bpf/runtime_maps.h"

#include "core/base/text.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#define SHARED_PREFIX "runtime_"
#define CONFIGS_MAP "runtime_configs"

struct config_entry {
	struct runtime_key key;
	struct runtime_config config;
};

struct ring_reader {
	struct ring_buffer *ring;
	void (*take)(void *context, const void *record, size_t size);
	void *context;
};

/* -1 until a program with that map has been loaded. */
static int fd_of(const struct runtime_maps *maps, const char *name)
{
	const struct idmap_entry *entry = idmap_find(&maps->fds, hash_text(0, name));

	return entry ? (int)entry->number : -1;
}

bool runtime_maps_lend(const struct runtime_maps *maps, struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
	{
		const int fd = fd_of(maps, bpf_map__name(map));

		if (fd >= 0 && bpf_map__reuse_fd(map, fd) != 0)
			return false;
	}
	return true;
}

static void write_config(const struct runtime_maps *maps, const struct config_entry *entry)
{
	if (maps->fds.entries.count)
		bpf_map_update_elem(fd_of(maps, CONFIGS_MAP), &entry->key, &entry->config, BPF_ANY);
}

bool runtime_maps_adopt(struct runtime_maps *maps, const struct bpf_object *object)
{
	struct bpf_map *map;

	if (maps->fds.entries.count)
		return true;
	bpf_object__for_each_map(map, object)
	{
		if (!text_after(bpf_map__name(map), SHARED_PREFIX))
			continue;

		const int fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);

		if (fd < 0)
			return false;
		idmap_put(&maps->fds, hash_text(0, bpf_map__name(map)))->number = fd;
	}
	array_each(entry, &maps->configs.entries)
		write_config(maps, entry->pointer);
	return true;
}

void runtime_maps_configure(struct runtime_maps *maps, const struct runtime_key *key,
			    const struct runtime_config *config)
{
	const uint64_t hash = hash_bytes(0, key, sizeof(*key));
	struct idmap_entry *slot = idmap_put(&maps->configs, hash);
	struct config_entry *entry = slot->pointer = slot->pointer ?: NEW(struct config_entry);

	maps->in_use = true;
	if (config) {
		*entry = (struct config_entry){ *key, *config };
		write_config(maps, entry);
		return;
	}
	free(entry);
	idmap_remove(&maps->configs, hash);
	if (maps->fds.entries.count)
		bpf_map_delete_elem(fd_of(maps, CONFIGS_MAP), key);
}

static int pass_record(void *context, void *record, size_t size)
{
	const struct ring_reader *reader = context;

	reader->take(reader->context, record, size);
	return 0;
}

void runtime_maps_drain(struct runtime_maps *maps, const char *name,
			void (*take)(void *context, const void *record, size_t size), void *context)
{
	if (!maps->fds.entries.count)
		return;

	struct idmap_entry *entry = idmap_put(&maps->rings, hash_text(0, name));
	struct ring_reader *reader = entry->pointer = entry->pointer ?: NEW(struct ring_reader);

	reader->ring =
		reader->ring ?: ring_buffer__new(fd_of(maps, name), pass_record, reader, NULL);
	reader->take = take;
	reader->context = context;
	if (reader->ring)
		ring_buffer__consume(reader->ring);
}

void runtime_maps_deinit(struct runtime_maps *maps)
{
	array_each(entry, &maps->rings.entries) {
		ring_buffer__free(((struct ring_reader *)entry->pointer)->ring);
		free(entry->pointer);
	}
	idmap_deinit(&maps->rings);
	array_each(entry, &maps->fds.entries)
		close((int)entry->number);
	array_each(entry, &maps->configs.entries)
		free(entry->pointer);
	idmap_deinit(&maps->fds);
	idmap_deinit(&maps->configs);
}
