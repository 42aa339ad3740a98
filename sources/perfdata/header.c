#include "sources/perfdata/header.h"

#include "core/base/text.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
	SECTION_LIMIT = 64 << 20,
	CLOCK_DATA_VERSION = 1,
	CACHE_VERSION = 1,
	CACHES_PER_CPU = 8,
};

static bool read_text(char **text, struct cursor in)
{
	const char *value = perfdata_string(&in);

	free(*text);
	*text = value && *value ? mem_strdup(value) : NULL;
	return value;
}

static struct cpuset read_cpu_list(struct cursor *in)
{
	const char *list = perfdata_string(in);
	struct cpuset cpus = {};
	struct error ignored;

	/* A node with only memory has an empty list. */
	if (list && *list && !cpuset_parse(&cpus, list, &ignored))
		in->failed = true;
	return in->failed ? (struct cpuset){} : cpus;
}

static uint32_t read_count(struct cursor *in, uint32_t limit)
{
	const uint32_t count = cursor_u32(in);

	in->failed |= count > limit;
	return in->failed ? 0 : count;
}

static void read_siblings(struct topology_builder *builder, struct cursor *in,
			  enum place_level level)
{
	for (uint32_t left = read_count(in, CPU_LIMIT); left && !in->failed; left--) {
		const struct cpuset siblings = read_cpu_list(in);

		topology_builder_set_siblings(builder, level, &siblings);
		cpuset_unite(&builder->online, &siblings);
	}
}

/* Newer versions of perf append fields. Whatever follows the last may be padding. */
static bool read_cpu_topology(struct topology_builder *builder, struct cursor in,
			      uint32_t cpu_count)
{
	const int cpus = (int)MIN(cpu_count, CPU_LIMIT);

	read_siblings(builder, &in, PLACE_SOCKET);
	read_siblings(builder, &in, PLACE_CORE);
	if (in.left < 2 * sizeof(uint32_t) * MAX(cpus, 1))
		return !in.failed;
	for (int cpu = 0; cpu < cpus; cpu++) {
		topology_builder_set_id(builder, PLACE_CORE, cpu, (int)cursor_u32(&in));
		topology_builder_set_id(builder, PLACE_SOCKET, cpu, (int)cursor_u32(&in));
	}
	if (in.left < sizeof(uint64_t))
		return true;
	read_siblings(builder, &in, PLACE_DIE);
	for (int cpu = 0; cpu < cpus && in.left; cpu++)
		topology_builder_set_id(builder, PLACE_DIE, cpu, (int)cursor_u32(&in));
	return !in.failed;
}

static bool read_numa_topology(struct topology_builder *builder, struct cursor in)
{
	for (uint32_t left = read_count(&in, CPU_LIMIT); left && !in.failed; left--) {
		const int node = (int)cursor_u32(&in);

		cursor_bytes(&in, 2 * sizeof(uint64_t)); /* total and free memory */

		const struct cpuset cpus = read_cpu_list(&in);

		cpuset_each(cpu, &cpus)
			topology_builder_set_id(builder, PLACE_NODE, cpu, node);
	}
	return !in.failed;
}

static bool read_caches(struct topology_builder *builder, struct cursor in)
{
	if (cursor_u32(&in) != CACHE_VERSION)
		return !in.failed;
	for (uint32_t left = read_count(&in, CACHES_PER_CPU * CPU_LIMIT); left && !in.failed;
	     left--) {
		const int level = (int)cursor_u32(&in);

		cursor_bytes(&in, 3 * sizeof(uint32_t)); /* line size, sets and ways */

		const char *type = perfdata_string(&in);

		perfdata_string(&in); /* size */

		const struct cpuset cpus = read_cpu_list(&in);

		if (!text_equal(type, "Instruction"))
			topology_builder_set_cache(builder, level, -1, &cpus);
	}
	return !in.failed;
}

/* One instant by the wall clock and by the records' clock. perf writes it only with -k. */
static bool read_clock_data(struct perfdata_header *header, struct cursor in)
{
	const uint32_t version = cursor_u32(&in);

	cursor_u32(&in); /* the clock id */

	const uint64_t wall_time = cursor_u64(&in), record_time = cursor_u64(&in);

	if (version == CLOCK_DATA_VERSION && !in.failed)
		header->wall_offset = (int64_t)(wall_time - record_time);
	return !in.failed;
}

/* The feature sections that are read, as messages call them. */
static const char *const feature_names[HEADER_FEATURE_LIMIT] = {
	[HEADER_BUILD_ID] = "build ids",
	[HEADER_HOSTNAME] = "host name",
	[HEADER_OSRELEASE] = "kernel release",
	[HEADER_ARCH] = "architecture",
	[HEADER_NRCPUS] = "CPU count",
	[HEADER_EVENT_DESC] = "event names",
	[HEADER_CPU_TOPOLOGY] = "topology",
	[HEADER_NUMA_TOPOLOGY] = "NUMA nodes",
	[HEADER_STAT] = "counts",
	[HEADER_CACHE] = "caches",
	[HEADER_CLOCK_DATA] = "time of day",
};

static const char *feature_name(uint64_t feature)
{
	return feature < HEADER_FEATURE_LIMIT ? feature_names[feature] : NULL;
}

/* False if the section is damaged. */
static bool parse_feature(struct perfdata_header *header, uint64_t feature, struct cursor in)
{
	switch (feature) {
	case HEADER_BUILD_ID:
		return perfdata_dsos_add(&header->dsos, in);
	case HEADER_HOSTNAME:
		return read_text(&header->host, in);
	case HEADER_OSRELEASE:
		return read_text(&header->release, in);
	case HEADER_ARCH:
		return read_text(&header->arch, in);
	case HEADER_NRCPUS:
		header->cpu_count = cursor_u32(&in);
		return !in.failed;
	case HEADER_EVENT_DESC:
		return perfdata_events_read_desc(&header->events, in);
	case HEADER_CPU_TOPOLOGY:
		return read_cpu_topology(&header->builder, in, header->cpu_count);
	case HEADER_NUMA_TOPOLOGY:
		return read_numa_topology(&header->builder, in);
	case HEADER_STAT:
		header->only_counts = true;
		return true;
	case HEADER_CACHE:
		return read_caches(&header->builder, in);
	case HEADER_CLOCK_DATA:
		return read_clock_data(header, in);
	default:
		return true;
	}
}

static void read_feature(struct perfdata_header *header, uint64_t feature, struct cursor in)
{
	const char *name = feature_name(feature);

	if (name && (in.failed || !parse_feature(header, feature, in)))
		notices_post(header->notices, NOTICE_WARNING, name,
			     "%s is damaged where it gives its %s; the samples are not affected",
			     header->name, name);
}

void perfdata_warn_truncated(struct perfdata_header *header, const char *how)
{
	if (header->truncated)
		return;
	header->truncated = true;
	notices_post(header->notices, NOTICE_WARNING, "recording cut",
		     "%s is cut short: %s; this is what it holds", header->name, how);
}

struct perfdata_file {
	int fd;
	uint64_t size;
};

static bool contains(const struct perfdata_file *file, struct perf_file_section section)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

/* To be freed. NULL if it is truncated or implausibly large. */
static uint8_t *load_section(const struct perfdata_file *file, struct perf_file_section section)
{
	if (!contains(file, section) || section.size > SECTION_LIMIT)
		return NULL;

	autofree uint8_t *bytes = mem_resize(NULL, 1, section.size);
	const ssize_t count = pread(file->fd, bytes, section.size, (off_t)section.offset);

	return count == (ssize_t)section.size ? TAKE(bytes) : NULL;
}

static bool read_attrs(struct perfdata_header *header, const struct perfdata_file *file,
		       const struct perf_file_header *file_header, struct error *error)
{
	static const char message[] = "cut short or damaged before its first record";
	autofree uint8_t *list = load_section(file, file_header->attrs);
	struct cursor in = cursor_over(list, file_header->attrs.size);
	uint64_t id_bytes = 0;

	if (!list)
		return error_set(error, "%s", message);
	while (in.left) {
		struct perf_file_section id_section;
		const struct cursor attr =
			cursor_slice(&in, file_header->attr_size - sizeof(id_section));

		cursor_copy(&in, &id_section, sizeof(id_section));

		autofree uint8_t *ids = load_section(file, id_section);

		/* Overlapping id lists would be read over and over. */
		if (in.failed || !ids || (id_bytes += id_section.size) > file->size)
			return error_set(error, "%s", message);
		if (!perfdata_events_add(&header->events, attr, cursor_over(ids, id_section.size),
					 error))
			return false;
	}
	return true;
}

/* False if the file ends before its last section does. */
static bool read_feature_sections(struct perfdata_header *header, const struct perfdata_file *file,
				  const struct perf_file_header *file_header)
{
	uint64_t listed_at = file_header->data.offset + file_header->data.size;
	bool complete = true;

	for (unsigned feature = 0; feature < 8 * sizeof(file_header->features); feature++) {
		struct perf_file_section section;

		if (!(file_header->features[feature / 64] >> feature % 64 & 1))
			continue;
		if (pread(file->fd, &section, sizeof(section), (off_t)listed_at) != sizeof(section))
			return false;
		listed_at += sizeof(section);
		if (!contains(file, section)) {
			complete = false;
		} else if (feature_name(feature)) {
			autofree uint8_t *bytes = load_section(file, section);
			struct cursor in = cursor_over(bytes, section.size);

			in.failed = !bytes;
			read_feature(header, feature, in);
		}
	}
	return complete;
}

bool perfdata_read_header(struct perfdata_header *header, int fd,
			  const struct perf_file_header *file_header, struct error *error)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return error_set(error, "%m");

	const struct perfdata_file file = { fd, status.st_size };

	if (!read_attrs(header, &file, file_header, error))
		return false;
	if (!file_header->data.size) {
		perfdata_warn_truncated(header, "perf record was killed, or is still writing it");
	} else if (!contains(&file, file_header->data)) {
		autofree char *how = mem_printf(
			"it has %" PRIu64 " of %" PRIu64 " bytes of records, and no build ids",
			file.size - MIN(file_header->data.offset, file.size),
			file_header->data.size);

		perfdata_warn_truncated(header, how);
	} else if (!read_feature_sections(header, &file, file_header)) {
		perfdata_warn_truncated(header,
					"it has every sample, but not all the details after them");
	}
	return true;
}

static bool read_attr_record(struct perfdata_header *header, struct cursor body,
			     struct error *error)
{
	struct cursor peek = body;

	cursor_u32(&peek); /* the type comes before the size */

	const struct cursor attr = cursor_slice(&body, cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0);

	return perfdata_events_add(&header->events, attr, body, error);
}

bool perfdata_read_user_record(struct perfdata_header *header, const struct perfdata_record *raw,
			       struct error *error)
{
	struct cursor body = perfdata_record_body(raw);

	switch (raw->header.type) {
	case PERF_RECORD_HEADER_ATTR:
		return read_attr_record(header, body, error);
	case PERF_RECORD_HEADER_FEATURE: {
		const uint64_t feature = cursor_u64(&body);

		read_feature(header, feature, body);
		break;
	}
	case PERF_RECORD_HEADER_BUILD_ID:
		read_feature(header, HEADER_BUILD_ID, cursor_over(raw->bytes, raw->header.size));
		break;
	case PERF_RECORD_EVENT_UPDATE:
		perfdata_events_update(&header->events, body);
		break;
	case PERF_RECORD_STAT_CONFIG:
		header->only_counts = true;
		break;
	case PERF_RECORD_AUXTRACE:
		notices_post(header->notices, NOTICE_WARNING, "hardware trace",
			     "%s holds a hardware trace, which ptop skips: "
			     "perf inject --itrace turns it into samples",
			     header->name);
		break;
	default:
		break;
	}
	return true;
}

void perfdata_header_deinit(struct perfdata_header *header)
{
	perfdata_events_deinit(&header->events);
	perfdata_dsos_deinit(&header->dsos);
	topology_builder_deinit(&header->builder);
	free(header->host);
	free(header->release);
	free(header->arch);
}
