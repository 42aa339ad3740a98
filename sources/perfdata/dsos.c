#include "sources/perfdata/dsos.h"

#include "core/base/text.h"

#define PERF_KERNEL_NAME "[kernel.kallsyms]"
#define KERNEL_NAME "[kernel]"

enum {
	ID_FIELD_SIZE = 20,
	MISC_ID_HAS_SIZE = 1 << 15, /* since perf 5.11 */
};

_Static_assert((int)ID_FIELD_SIZE <= (int)BUILD_ID_LIMIT,
	       "the whole field is copied into a build_id");

/* The length of "nf_tables" in "nf_tables.ko.xz"; 0 if the file is no module. */
static int module_name_length(const char *file)
{
	const char *suffix = strstr(file, ".ko");

	return suffix && (!suffix[3] || suffix[3] == '.') ? (int)(suffix - file) : 0;
}

static const char *kernel_dso_name(struct perfdata_dsos *dsos, const char *path)
{
	const char *file = basename(path);
	const bool bracketed = *path == '[' && !text_after(path, PERF_KERNEL_NAME);
	const int length = bracketed ? (int)strcspn(path + 1, "]") : module_name_length(file);
	const int limit = sizeof(dsos->kernel_name) - sizeof("[]");

	if (!length)
		return KERNEL_NAME;
	snprintf(dsos->kernel_name, sizeof(dsos->kernel_name), "[%.*s]", MIN(length, limit),
		 bracketed ? path + 1 : file);
	for (char *dash = dsos->kernel_name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return dsos->kernel_name;
}

/* Older perf pads the 8 bytes of an xxhash or the 16 of an MD5 with zeros, and gives no size. */
static uint8_t unpadded_size(const struct build_id *id)
{
	uint8_t size = ID_FIELD_SIZE;

	while (size && !memcmp(id->bytes + size - 4, "\0\0\0\0", 4))
		size -= 4;
	return size;
}

static void add_build_id(struct perfdata_dsos *dsos, const char *path, const struct build_id *id)
{
	const uint32_t number = stringset_add(&dsos->paths, path);

	if (number == dsos->ids.count)
		array_push(&dsos->ids, *id);
	/* Two files had this path, and a mapping could be of either. */
	else if (memcmp(&dsos->ids.items[number], id, sizeof(*id)) != 0)
		dsos->ids.items[number] = (struct build_id){};
}

static bool read_build_id_record(struct perfdata_dsos *dsos, uint16_t misc, struct cursor body)
{
	const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct build_id id = {};

	cursor_u32(&body); /* the pid of a guest, for perf kvm */
	cursor_copy(&body, id.bytes, ID_FIELD_SIZE);

	const uint8_t size = cursor_u8(&body);

	cursor_bytes(&body, 3);

	const char *path = cursor_text(&body);

	if (!path)
		return false;
	id.size = misc & MISC_ID_HAS_SIZE ? MIN(size, ID_FIELD_SIZE) : unpadded_size(&id);
	if (mode == PERF_RECORD_MISC_USER)
		add_build_id(dsos, path, &id);
	else if (mode == PERF_RECORD_MISC_KERNEL && !text_after(path, "bpf_"))
		add_build_id(dsos, kernel_dso_name(dsos, path), &id);
	return true;
}

bool perfdata_dsos_add(struct perfdata_dsos *dsos, struct cursor records)
{
	while (records.left) {
		struct perf_event_header header;

		cursor_copy(&records, &header, sizeof(header));
		if (!read_build_id_record(dsos, header.misc,
					  cursor_slice(&records, header.size - sizeof(header))))
			return false;
	}
	return true;
}

static void complete_kernel_mapping(struct perfdata_dsos *dsos, struct record_map *map,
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
	map->path = kernel_dso_name(dsos, map->path);
	map->offset = map->start;
}

void perfdata_dsos_complete(struct perfdata_dsos *dsos, struct record *mapping,
			    struct symbolizers *symbolizers)
{
	struct record_map *map = &mapping->map;
	const bool compat_vdso = map->end <= UINT32_MAX && text_equal(map->path, "[vdso]");
	uint32_t number;

	if (mapping->pid == KERNEL_PID)
		complete_kernel_mapping(dsos, map, symbolizers);
	if (!map->id.build_id.size &&
	    stringset_find(&dsos->paths, compat_vdso ? "[vdso32]" : map->path, &number))
		map->id.build_id = dsos->ids.items[number];
}

void perfdata_dsos_deinit(struct perfdata_dsos *dsos)
{
	stringset_deinit(&dsos->paths);
	array_free(&dsos->ids);
}
