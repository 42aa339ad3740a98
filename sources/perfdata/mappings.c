#include "sources/perfdata/mappings.h"

#include "core/base/text.h"

#define PERF_KERNEL_NAME "[kernel.kallsyms]"
#define KERNEL_NAME "[kernel]"

enum {
	ID_ROOM = 20,
	MISC_ID_HAS_SIZE = 1 << 15, /* since perf 5.11 */
};

/* The length of "nf_tables" in "nf_tables.ko.xz"; 0 if the file is no module. */
static int module_name_length(const char *file)
{
	const char *suffix = strstr(file, ".ko");

	return suffix && (!suffix[3] || suffix[3] == '.') ? (int)(suffix - file) : 0;
}

static const char *name_kernel_part(struct recorded_files *files, const char *path)
{
	const char *file = basename(path);
	const bool bracketed = *path == '[' && !text_after(path, PERF_KERNEL_NAME);
	const int length = bracketed ? (int)strcspn(path + 1, "]") : module_name_length(file);
	const int room = sizeof(files->kernel_name) - sizeof("[]");

	if (!length)
		return KERNEL_NAME;
	snprintf(files->kernel_name, sizeof(files->kernel_name), "[%.*s]", MIN(length, room),
		 bracketed ? path + 1 : file);
	for (char *dash = files->kernel_name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return files->kernel_name;
}

/* Older perf pads the 8 bytes of an xxhash or the 16 of an MD5 with zeros, and gives no size. */
static uint8_t unpadded_size(const struct build_id *id)
{
	uint8_t size = ID_ROOM;

	while (size && !memcmp(id->bytes + size - 4, "\0\0\0\0", 4))
		size -= 4;
	return size;
}

static void remember(struct recorded_files *files, const char *path, const struct build_id *id)
{
	const uint32_t number = stringset_add(&files->paths, path);

	if (number == files->ids.count)
		array_push(&files->ids, *id);
	/* Two files had this path, and nothing tells which of them a mapping means. */
	else if (memcmp(&files->ids.items[number], id, sizeof(*id)) != 0)
		files->ids.items[number] = (struct build_id){};
}

static bool add_one(struct recorded_files *files, uint16_t misc, struct cursor body)
{
	const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct build_id id = {};

	cursor_u32(&body); /* which virtual machine */
	cursor_copy(&body, id.bytes, ID_ROOM);

	const uint8_t size = cursor_u8(&body);

	cursor_bytes(&body, 3);

	const char *path = cursor_text(&body);

	if (!path)
		return false;
	id.size = misc & MISC_ID_HAS_SIZE ? MIN(size, ID_ROOM) : unpadded_size(&id);
	if (mode == PERF_RECORD_MISC_USER)
		remember(files, path, &id);
	else if (mode == PERF_RECORD_MISC_KERNEL && !text_after(path, "bpf_"))
		remember(files, name_kernel_part(files, path), &id);
	return true;
}

bool recorded_files_add(struct recorded_files *files, struct cursor records)
{
	while (records.left) {
		struct perf_event_header header;

		cursor_copy(&records, &header, sizeof(header));
		if (!add_one(files, header.misc,
			     cursor_slice(&records, header.size - sizeof(header))))
			return false;
	}
	return true;
}

static void complete_kernel_part(struct recorded_files *files, struct record_map *map,
				 struct symbolizers *symbolizers)
{
	/* "[kernel.kallsyms]_text" has that symbol's address where the offset would be. */
	const char *anchor = text_after(map->path, PERF_KERNEL_NAME);

	if (anchor && *anchor && map->offset)
		symbolizers_note_kernel_anchor(symbolizers, anchor, map->offset);
	/* perf was not allowed to see the kernel's addresses. */
	if (anchor && map->start == map->end) {
		map->start = 0;
		map->end = UINT64_MAX;
	}
	map->path = name_kernel_part(files, map->path);
	map->offset = map->start;
}

void recorded_files_complete(struct recorded_files *files, struct record *mapping,
			     struct symbolizers *symbolizers)
{
	struct record_map *map = &mapping->map;
	const bool compat_vdso = map->end <= UINT32_MAX && text_equal(map->path, "[vdso]");
	uint32_t number;

	if (mapping->pid == KERNEL_PID)
		complete_kernel_part(files, map, symbolizers);
	if (!map->id.build_id.size &&
	    stringset_find(&files->paths, compat_vdso ? "[vdso32]" : map->path, &number))
		map->id.build_id = files->ids.items[number];
}

void recorded_files_deinit(struct recorded_files *files)
{
	stringset_deinit(&files->paths);
	array_free(&files->ids);
}
