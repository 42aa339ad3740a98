#include "sources/symbolize/files/moved_text.h"

#include "core/base/text.h"
#include "core/base/worker.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/elf/layout.h"
#include "sources/symbolize/files/mapped_open.h"

/* The nearest mappings of files below and above a range. */
struct neighbours {
	struct record_sink sink;
	const struct record_map *range;
	struct record sides[2];
	char paths[2][PATH_MAX];
};

bool path_is_anonymous(const char *path)
{
	return !*path || text_equal(path, "//anon") || text_after(path, "[anon") ||
	       text_after(path, "/anon_hugepage") || text_after(path, "/dev/zero") ||
	       strstr(path, "/libhugetlbfs.tmp.");
}

static void consider(struct record_sink *sink, const struct record *record)
{
	struct neighbours *found = CONTAINER_OF(sink, struct neighbours, sink);
	const bool above = record->map.start >= found->range->end;

	if (*record->map.path != '/' || path_is_anonymous(record->map.path) ||
	    (above ? found->sides[above].map.path != NULL : record->map.end > found->range->start))
		return;
	snprintf(found->paths[above], PATH_MAX, "%s", record->map.path);
	found->sides[above] = *record;
	found->sides[above].map.path = found->paths[above];
}

/* What was added to the file's addresses when it was loaded. */
static bool find_bias(const struct elf_layout *layout, const struct record_map *map, uint64_t *bias)
{
	array_each(load, &layout->segments) {
		const uint64_t first = load->p_offset - load->p_offset % getpagesize();

		if (load->p_type == PT_LOAD && map->offset >= first &&
		    map->offset < load->p_offset + load->p_filesz &&
		    !(load->p_flags & PF_X) == !(map->flags & MAPPING_EXEC)) {
			*bias = map->start - map->offset + load->p_offset - load->p_vaddr;
			return true;
		}
	}
	return false;
}

/* Reads a file's segments on a worker, since the collector must not wait for a file system. */
struct layout_call {
	struct job job;
	int handle;
	char *path;
	struct elf_layout layout;
};

static void read_layout(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	struct layout_call *call = CONTAINER_OF(job, struct layout_call, job);
	CLEANUP(elf_file_close) struct elf_file file;

	elf_file_from_fd(&file, handle_read(call->handle));
	call->layout = layout_read(&file);
	call->layout.file = NULL;
}

static void destroy_call(struct job *job)
{
	struct layout_call *call = CONTAINER_OF(job, struct layout_call, job);

	layout_deinit(&call->layout);
	close(call->handle);
	free(call->path);
	free(call);
}

static char *describe_call(const struct job *job)
{
	return mem_strdup(CONTAINER_OF(job, struct layout_call, job)->path);
}

/* Empty if it cannot be read. */
static struct elf_layout layout_of(const struct record *mapping)
{
	static const struct job_ops ops = { read_layout, destroy_call, describe_call };
	struct mapped_open request = { mapping->pid, mapping->tid, .map = &mapping->map };
	const int handle = open_mapped_file(&request);
	struct elf_layout layout = {};

	if (handle < 0)
		return layout;

	struct layout_call *call = NEW(struct layout_call);

	*call = (struct layout_call){ { .ops = &ops },
				      handle,
				      .path = mem_strdup(mapping->map.path) };
	if (file_call(&call->job, &request.stat)) {
		layout = call->layout;
		call->layout = (struct elf_layout){};
		destroy_call(&call->job);
	}
	return layout;
}

/* The offset in the neighbour's file of the code that belongs in the range. */
static bool find_offset(const struct record *neighbour, const struct record_map *range,
			uint64_t *offset)
{
	autolayout struct elf_layout layout = layout_of(neighbour);
	uint64_t bias;

	if (!find_bias(&layout, &neighbour->map, &bias))
		return false;
	array_each(load, &layout.segments) {
		const uint64_t start = load->p_vaddr + bias, end = start + load->p_memsz;

		if (load->p_type == PT_LOAD && load->p_flags & PF_X && range->start < end &&
		    range->end > start && range->start + load->p_offset >= start &&
		    range->start >= start - start % HUGE_PAGE &&
		    range->end <= roundup(end, HUGE_PAGE)) {
			*offset = range->start - start + load->p_offset;
			return true;
		}
	}
	return false;
}

bool moved_text_restore(struct record *record, struct record *neighbour, char path[PATH_MAX])
{
	struct neighbours found = { { consider }, .range = &record->map };

	process_read_mappings(record->pid, &found.sink);
	for (size_t side = 0; side < COUNT_OF(found.sides); side++) {
		*neighbour = found.sides[side];
		if (neighbour->map.path &&
		    find_offset(neighbour, &record->map, &record->map.offset)) {
			neighbour->map.path = memcpy(path, neighbour->map.path, PATH_MAX);
			return true;
		}
	}
	return false;
}
