#include "sources/perfdata/header.h"

#include "sources/perfdata/places.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
	SECTION_LIMIT = 64 << 20,
	CLOCK_DATA_VERSION = 1
};

static bool read_text(char **text, struct cursor in)
{
	const char *value = format_string(&in);

	free(*text);
	*text = value && *value ? mem_strdup(value) : NULL;
	return value;
}

static bool read_host(struct header *header, struct cursor in)
{
	return read_text(&header->host, in);
}

static bool read_release(struct header *header, struct cursor in)
{
	return read_text(&header->release, in);
}

static bool read_arch(struct header *header, struct cursor in)
{
	return read_text(&header->arch, in);
}

static bool read_build_ids(struct header *header, struct cursor in)
{
	return recorded_files_add(&header->files, in);
}

static bool read_event_names(struct header *header, struct cursor in)
{
	return recorded_events_describe(&header->events, in);
}

static bool read_cpu_count(struct header *header, struct cursor in)
{
	header->cpu_count = cursor_u32(&in);
	return !in.failed;
}

static bool read_cpus(struct header *header, struct cursor in)
{
	return places_read_cpus(&header->survey, in, header->cpu_count);
}

static bool read_nodes(struct header *header, struct cursor in)
{
	return places_read_nodes(&header->survey, in);
}

static bool read_caches(struct header *header, struct cursor in)
{
	return places_read_caches(&header->survey, in);
}

static bool read_stat_mark(struct header *header, UNUSED struct cursor in)
{
	return header->only_counts = true;
}

/* One moment by two clocks. perf writes it only if it was told which clock to use, with -k. */
static bool read_clocks(struct header *header, struct cursor in)
{
	const uint32_t version = cursor_u32(&in);

	cursor_u32(&in); /* which clock */

	const uint64_t wall_time = cursor_u64(&in), record_time = cursor_u64(&in);

	if (version == CLOCK_DATA_VERSION && !in.failed)
		header->wall_offset = (int64_t)(wall_time - record_time);
	return !in.failed;
}

static const struct feature_reader {
	const char *subject;
	bool (*read)(struct header *header, struct cursor in);
} readers[FEATURE_LIMIT] = {
	[FEATURE_BUILD_ID] = { "build ids", read_build_ids },
	[FEATURE_HOSTNAME] = { "host name", read_host },
	[FEATURE_OSRELEASE] = { "kernel release", read_release },
	[FEATURE_ARCH] = { "architecture", read_arch },
	[FEATURE_NRCPUS] = { "CPU count", read_cpu_count },
	[FEATURE_EVENT_DESC] = { "event names", read_event_names },
	[FEATURE_CPU_TOPOLOGY] = { "topology", read_cpus },
	[FEATURE_NUMA_TOPOLOGY] = { "NUMA nodes", read_nodes },
	[FEATURE_STAT] = { "counts", read_stat_mark },
	[FEATURE_CACHE] = { "caches", read_caches },
	[FEATURE_CLOCK_DATA] = { "time of day", read_clocks },
};

static void read_feature(struct header *header, uint64_t feature, struct cursor in)
{
	const struct feature_reader *reader = feature < FEATURE_LIMIT ? &readers[feature] : NULL;

	if (reader && reader->read && (in.failed || !reader->read(header, in)))
		notices_post(header->notices, NOTICE_WARNING, reader->subject,
			     "%s is damaged where it gives its %s; the samples are not affected",
			     header->name, reader->subject);
}

void header_note_cut(struct header *header, const char *how)
{
	if (header->cut)
		return;
	header->cut = true;
	notices_post(header->notices, NOTICE_WARNING, "recording cut",
		     "%s is cut short: %s; this is what it holds", header->name, how);
}

struct file {
	int fd;
	uint64_t size;
};

static bool holds(const struct file *file, struct file_section section)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

/* To be freed. NULL if it is not all there, or is too large to be true. */
static uint8_t *load(const struct file *file, struct file_section section)
{
	if (!holds(file, section) || section.size > SECTION_LIMIT)
		return NULL;

	autofree uint8_t *bytes = mem_resize(NULL, 1, section.size);
	const ssize_t count = pread(file->fd, bytes, section.size, (off_t)section.offset);

	return count == (ssize_t)section.size ? TAKE(bytes) : NULL;
}

static bool read_events(struct header *header, const struct file *file,
			const struct file_header *fixed, struct error *error)
{
	static const char lacking[] = "cut short or damaged before its first record";
	autofree uint8_t *list = load(file, fixed->attrs);
	struct cursor in = cursor_over(list, fixed->attrs.size);
	uint64_t id_bytes = 0;

	if (!list)
		return error_set(error, "%s", lacking);
	while (in.left) {
		struct file_section where;
		const struct cursor attr = cursor_slice(&in, fixed->attr_size - sizeof(where));

		cursor_copy(&in, &where, sizeof(where));

		autofree uint8_t *ids = load(file, where);

		/* Lists that overlap would be read over and over. */
		if (in.failed || !ids || (id_bytes += where.size) > file->size)
			return error_set(error, "%s", lacking);
		if (!recorded_events_add(&header->events, attr, cursor_over(ids, where.size),
					 error))
			return false;
	}
	return true;
}

/* False if the file ends before its last section does. */
static bool read_sections(struct header *header, const struct file *file,
			  const struct file_header *fixed)
{
	uint64_t listed_at = fixed->data.offset + fixed->data.size;
	bool whole = true;

	for (unsigned feature = 0; feature < 8 * sizeof(fixed->features); feature++) {
		struct file_section section;

		if (!(fixed->features[feature / 64] >> feature % 64 & 1))
			continue;
		if (pread(file->fd, &section, sizeof(section), (off_t)listed_at) != sizeof(section))
			return false;
		listed_at += sizeof(section);
		if (!holds(file, section)) {
			whole = false;
		} else if (feature < FEATURE_LIMIT && readers[feature].read) {
			autofree uint8_t *bytes = load(file, section);
			struct cursor in = cursor_over(bytes, section.size);

			in.failed = !bytes;
			read_feature(header, feature, in);
		}
	}
	return whole;
}

bool header_read_file(struct header *header, int fd, const struct file_header *fixed,
		      struct error *error)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return error_set(error, "%m");

	const struct file file = { fd, status.st_size };

	if (!read_events(header, &file, fixed, error))
		return false;
	if (!fixed->data.size) {
		header_note_cut(header, "perf record was killed, or is still writing it");
	} else if (!holds(&file, fixed->data)) {
		autofree char *how = mem_printf(
			"it has %" PRIu64 " of %" PRIu64 " bytes of records, and no build ids",
			file.size - MIN(fixed->data.offset, file.size), fixed->data.size);

		header_note_cut(header, how);
	} else if (!read_sections(header, &file, fixed)) {
		header_note_cut(header, "it has every sample, but not all the details after them");
	}
	return true;
}

static bool read_attr_record(struct header *header, struct cursor body, struct error *error)
{
	struct cursor peek = body;

	cursor_u32(&peek); /* the type comes before the size */

	const struct cursor attr = cursor_slice(&body, cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0);

	return recorded_events_add(&header->events, attr, body, error);
}

bool header_read_record(struct header *header, const struct raw_record *raw, struct error *error)
{
	struct cursor body = raw_record_body(raw);

	switch (raw->header.type) {
	case TOOL_RECORD_ATTR:
		return read_attr_record(header, body, error);
	case TOOL_RECORD_FEATURE: {
		const uint64_t feature = cursor_u64(&body);

		read_feature(header, feature, body);
		break;
	}
	case TOOL_RECORD_BUILD_ID:
		read_feature(header, FEATURE_BUILD_ID, cursor_over(raw->bytes, raw->header.size));
		break;
	case TOOL_RECORD_EVENT_UPDATE:
		recorded_events_update(&header->events, body);
		break;
	case TOOL_RECORD_STAT_CONFIG:
		header->only_counts = true;
		break;
	case TOOL_RECORD_AUXTRACE:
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

void header_deinit(struct header *header)
{
	recorded_events_deinit(&header->events);
	recorded_files_deinit(&header->files);
	survey_deinit(&header->survey);
	free(header->host);
	free(header->release);
	free(header->arch);
}
