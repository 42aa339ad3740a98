#include "sources/symbolize/kernel/modules.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"
#include "sources/symbolize/elf/file.h"

#include <fcntl.h>

enum field {
	FIELD_NAME,
	FIELD_SIZE,
	FIELD_ADDRESS = 5,
};

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct module *)a)->start, ((const struct module *)b)->start);
}

static bool parse_module(char *line, struct module *module)
{
	const char *fields[FIELD_ADDRESS + 1];
	uint64_t size;

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!fields[FIELD_ADDRESS] || !text_to_u64(fields[FIELD_SIZE], 10, &size) ||
	    !text_to_u64(fields[FIELD_ADDRESS], 16, &module->start))
		return false;
	snprintf(module->name, sizeof(module->name), "[%.60s]", fields[FIELD_NAME]);
	module->end = module->start + size;
	return module->start && module->end > module->start;
}

void modules_parse(struct modules *modules, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		struct module module = {};

		if (parse_module(line, &module))
			array_push(&modules->all, module);
	}
	array_sort(&modules->all, compare_starts);
	/* The size counts a module's data too, which since Linux 6.4 lies elsewhere. */
	for (size_t i = 1; i < modules->all.count; i++)
		modules->all.items[i - 1].end =
			MIN(modules->all.items[i - 1].end, modules->all.items[i].start);
}

void modules_read(struct modules *modules)
{
	autofree char *text = file_read("/proc/modules");

	modules_parse(modules, text);
}

struct module *modules_find(const struct modules *modules, const char *name, uint64_t start)
{
	array_each(module, &modules->all)
		if ((!start || module->start == start) && strcmp(module->name, name) == 0)
			return module;
	return NULL;
}

struct build_id running_build_id(const char *module)
{
	autofree char *path = module ? mem_printf("/sys/module/%.*s/notes/.note.gnu.build-id",
						  (int)strcspn(module + 1, "]/"), module + 1)
				     : mem_strdup("/sys/kernel/notes");
	autoclose const int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct build_id id = {};
	char notes[4096];
	const ssize_t size = read(fd, notes, sizeof(notes));

	build_id_from_notes(&id, notes, MAX(size, 0), false);
	return id;
}
