#include "sources/procfs/topology.h"

#include "core/base/text.h"
#include "core/topology/builder.h"
#include "sources/procfs/files.h"

#include <dirent.h>
#include <limits.h>

#define SYSTEM "%s/sys/devices/system"

enum {
	X86_NO_CLUSTER = 65535,
	CACHE_LEVEL_LIMIT = 9,
};

/* The files under cpuN/topology. Two of the lists have an old name and a new one. */
static const struct level_files {
	enum place_level level;
	bool needs_id; /* without one, the kernel's list is a placeholder that holds one CPU */
	const char *id, *list, *mask;
} level_files[] = {
	{ PLACE_SOCKET, false, "physical_package_id", "core_siblings_list", "core_siblings" },
	{ PLACE_SOCKET, false, "physical_package_id", "package_cpus_list", "package_cpus" },
	{ PLACE_DIE, true, "die_id", "die_cpus_list", "die_cpus" },
	{ PLACE_CLUSTER, true, "cluster_id", "cluster_cpus_list", "cluster_cpus" },
	{ PLACE_CORE, false, "core_id", "thread_siblings_list", "thread_siblings" },
	{ PLACE_CORE, false, "core_id", "core_cpus_list", "core_cpus" },
};

static bool read_list(struct cpuset *set, const char *folder, const char *name)
{
	autofree char *list = file_read("%s/%s", folder, name);
	struct error ignored;

	return list && cpuset_parse(set, list, &ignored);
}

static bool read_cpus(struct cpuset *set, const char *folder, const char *list_name,
		      const char *mask_name)
{
	if (read_list(set, folder, list_name))
		return true;

	autofree char *mask = file_read("%s/%s", folder, mask_name);

	return mask && cpuset_parse_mask(set, mask);
}

static int read_id(const char *folder, const char *name)
{
	long id;

	return file_read_number(&id, "%s/%s", folder, name) && id >= 0 && id <= INT_MAX ? (int)id
											: -1;
}

/* What is read for one CPU also covers its siblings, which saves thousands of reads. */
static void read_levels(struct topology_builder *builder, const char *sysroot, int cpu)
{
	autofree char *folder = mem_printf(SYSTEM "/cpu/cpu%d/topology", sysroot, cpu);
	struct cpuset siblings;

	for (size_t i = 0; i < COUNT_OF(level_files); i++) {
		const struct level_files *files = &level_files[i];

		if (topology_builder_has_siblings(builder, files->level, cpu))
			continue;

		const int id = read_id(folder, files->id);

		if (files->level != PLACE_CLUSTER || id != X86_NO_CLUSTER)
			topology_builder_set_id(builder, files->level, cpu, id);
		if ((id >= 0 || !files->needs_id) &&
		    read_cpus(&siblings, folder, files->list, files->mask) &&
		    cpuset_has(&siblings, cpu))
			topology_builder_set_siblings(builder, files->level, &siblings);
	}
}

static void read_caches(struct topology_builder *builder, const char *sysroot, int cpu)
{
	struct cpuset siblings;

	if (topology_builder_has_siblings(builder, PLACE_CACHE, cpu))
		return;
	for (int index = 0;; index++) {
		autofree char *folder =
			mem_printf(SYSTEM "/cpu/cpu%d/cache/index%d", sysroot, cpu, index);
		const int level = read_id(folder, "level");

		if (level < 0 || level > CACHE_LEVEL_LIMIT)
			return;

		autofree char *type = file_read("%s/type", folder);

		if (!text_equal(type, "Instruction") &&
		    read_cpus(&siblings, folder, "shared_cpu_list", "shared_cpu_map"))
			topology_builder_set_cache(builder, level, read_id(folder, "id"),
						   &siblings);
	}
}

static void read_nodes(struct topology_builder *builder, const char *sysroot)
{
	autofree char *nodes = mem_printf(SYSTEM "/node", sysroot);
	DIR *directory = opendir(nodes);
	struct cpuset cpus;
	uint64_t node;

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		const char *number = text_after(entry->d_name, "node");
		autofree char *folder = mem_printf("%s/%s", nodes, entry->d_name);

		if (number && text_to_u64(number, 10, &node) && node <= INT_MAX &&
		    read_cpus(&cpus, folder, "cpulist", "cpumap"))
			cpuset_each(cpu, &cpus)
				topology_builder_set_id(builder, PLACE_NODE, cpu, (int)node);
	}
	closedir(directory);
}

bool topology_read_online(const char *sysroot, struct cpuset *online, struct error *error)
{
	autofree char *path = mem_printf(SYSTEM "/cpu/online", sysroot);
	autofree char *list = file_read("%s", path);

	if (!list)
		return error_set(error, "cannot read %s: %m; %s", path,
				 *sysroot ? "a sysroot is a folder with a copy of /sys in it"
					  : "ptop needs sysfs mounted on /sys");
	if (cpuset_parse(online, list, error))
		return true;
	error_prefix(error, "%s", path);
	error->usage = false;
	return false;
}

struct topology *topology_read(const char *sysroot, struct error *error)
{
	autofree char *folder = mem_printf(SYSTEM "/cpu", sysroot);
	struct topology_builder builder = {};

	if (!topology_read_online(sysroot, &builder.online, error))
		return NULL;
	if (!read_list(&builder.present, folder, "present"))
		builder.present = builder.online;
	cpuset_each(cpu, &builder.online) {
		read_levels(&builder, sysroot, cpu);
		read_caches(&builder, sysroot, cpu);
	}
	read_nodes(&builder, sysroot);
	return topology_builder_finish(&builder);
}

struct topology *topology_reread(const struct topology *known, const char *sysroot,
				 struct error *error)
{
	struct topology *fresh = topology_read(sysroot, error);
	struct topology *joined = fresh ? topology_extend(known, fresh) : NULL;

	topology_destroy(fresh);
	return joined;
}
