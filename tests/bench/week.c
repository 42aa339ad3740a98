/*
 * week DIR HOURS CPUS: writes the folder that a recorder would have of a busy server, up to the
 * last full hour. A few distinct hours go through the encoder, and their packets are written again
 * under other times. A reader has as much work as if all differed.
 */
#include "core/store/encoder.h"
#include "sources/pmu/pmus.h"
#include "tests/bench/services.h"
#include "tui/cli/usage.h"

#include <err.h>
#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <zstd.h>

#define HOUR (3600 * SECOND)

enum {
	INTERVALS_AN_HOUR = HOUR / RECORDER_REFRESH,
	LOAD_LEVELS = 3,
	CPUS_A_SOCKET = 32,
};

struct week {
	const char *folder;
	unsigned hours;
	struct services *services;
	struct header_contents header;
	struct idmap encoded; /* each a struct message */
	struct packet_reader reader;
	struct packet_writer writer;

	uint64_t run, chunk;
	uint64_t boot_time; /* Unix time */
	enum gap_cause gap;
};

/* It is busiest at three in the afternoon. */
static unsigned load_level(uint64_t wall_time)
{
	const double angle = 2 * M_PI * (double)((wall_time / HOUR + 9) % 24) / 24;

	return (unsigned)lround((LOAD_LEVELS - 1) * (1 + cos(angle)) / 2);
}

static enum incident incident_of(const struct week *week, unsigned hour)
{
	return hour == week->hours / 4	     ? INCIDENT_THROTTLING
	       : hour == week->hours / 2     ? INCIDENT_STUCK
	       : hour == week->hours * 7 / 8 ? INCIDENT_STEAL
					     : INCIDENT_NONE;
}

/* An incident takes the five minutes from twenty past. */
static const struct message *encoded_hour(struct week *week, unsigned level, enum incident incident)
{
	struct idmap_entry *entry = idmap_put(&week->encoded, incident * LOAD_LEVELS + level);

	if (entry->pointer)
		return entry->pointer;

	struct message *packets = entry->pointer = NEW(struct message);
	struct encoder *encoder = encoder_create(true);

	for (uint64_t time = 0; time < HOUR; time += RECORDER_REFRESH) {
		struct interval *interval =
			services_run(week->services, time, 0.7 + 0.3 * level / (LOAD_LEVELS - 1),
				     time / (HOUR / 12) == 4 ? incident : INCIDENT_NONE);

		encoder_add(encoder, &week->header, interval, packets);
		interval_release(interval);
	}
	encoder_destroy(encoder);
	return packets;
}

static void save(const struct week *week, unsigned number, uint64_t wall_time,
		 const struct message *packets)
{
	char date[32];
	struct tm parts;

	strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ",
		 gmtime_r(&(time_t){ (time_t)(wall_time / SECOND) }, &parts));

	autofree char *path = mem_printf("%s/%08u-%s.ptop", week->folder, number, date);
	FILE *file = fopen(path, "wxe");

	if (!file || fwrite(packets->bytes.items, packets->bytes.count, 1, file) != 1 ||
	    fclose(file))
		err(EXIT_FAILURE, "%s", path);
}

static void write_index(struct week *week, struct packet_index *index, struct message *out)
{
	CLEANUP(message_deinit) struct message body = {};

	index->size = out->bytes.count;
	packet_index_encode(index, &body);
	packet_write(&week->writer,
		     &(struct packet){ PACKET_INDEX, week->run, week->chunk,
				       .body = cursor_over(body.bytes.items, body.bytes.count) },
		     out);
}

/* A segment with fewer intervals than an hour has was cut short, and has no index. */
static void write_segment(struct week *week, unsigned hour, uint64_t wall_time, size_t intervals)
{
	const struct message *encoded =
		encoded_hour(week, load_level(wall_time), incident_of(week, hour));
	struct cursor rest = cursor_over(encoded->bytes.items, encoded->bytes.count);
	CLEANUP(packet_index_deinit) struct packet_index index = {};
	CLEANUP(message_deinit) struct message out = {};
	struct packet packet;
	struct error error;

	for (size_t size; index.marks.all.count < intervals; cursor_bytes(&rest, size)) {
		if (packet_read(&week->reader, rest, &packet, &size, &error) != PACKET_READ)
			errx(EXIT_FAILURE, "cannot read what the encoder wrote");
		if (packet.chunk == index.chunks.count)
			array_push(&index.chunks,
				   (struct indexed_chunk){ out.bytes.count, ++week->chunk,
							   index.marks.all.count });
		packet.run = week->run;
		packet.chunk = week->chunk;
		if (packet.kind == PACKET_INTERVAL) {
			packet.mark.start += wall_time - week->boot_time;
			packet.mark.end += wall_time - week->boot_time;
			packet.mark.wall_offset = (int64_t)week->boot_time;
			packet.mark.gap = week->gap;
			week->gap = GAP_NONE;
			array_push(&index.marks.all, packet.mark);
		}
		packet_write(&week->writer, &packet, &out);
	}
	if (intervals == INTERVALS_AN_HOUR)
		write_index(week, &index, &out);
	save(week, hour + 1, wall_time, &out);
}

static void write_hours(struct week *week)
{
	const uint64_t start = (wall_now() / HOUR - week->hours) * HOUR;

	/* The fastest level, which takes a reader as long as the recorder's does. */
	week->writer.context = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(week->writer.context, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(week->writer.context, ZSTD_c_checksumFlag, 1);
	week->run = hash_mix(1, start);
	week->boot_time = start - HOUR;
	for (unsigned hour = 0; hour < week->hours; hour++) {
		const uint64_t wall_time = start + hour * HOUR;
		const bool is_last = hour + 1 == week->hours;
		const bool fills_disk = !is_last && hour == week->hours * 3 / 8;
		const bool crashes = !is_last && hour == week->hours * 5 / 8;

		write_segment(week, hour, wall_time,
			      INTERVALS_AN_HOUR *
				      (fills_disk ? 6
				       : crashes  ? 9
						  : 10) /
				      10);
		if (fills_disk)
			week->gap = GAP_DISK_FULL;
		if (crashes) {
			week->run = hash_mix(1, week->run);
			week->chunk = 0;
			week->boot_time = wall_time + HOUR - 30 * SECOND;
		}
	}
}

static void place_cpus(struct topology *topology, int cpus)
{
	for (int cpu = 0; cpu < cpus; cpu++) {
		const int socket = cpu / CPUS_A_SOCKET;

		cpuset_add(&topology->cpus, cpu);
		array_push(&topology->places, (struct cpu_place){ .node = socket,
								  .socket = socket,
								  .cluster = -1,
								  .cache = socket,
								  .core = cpu % CPUS_A_SOCKET / 2,
								  .cache_level = 3 });
	}
	topology->present = topology->cpus;
}

int main(int argc, char **argv)
{
	const long hours = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	const long cpus = argc == 4 ? strtol(argv[3], NULL, 10) : 0;

	if (hours < 1 || hours > 24L * 365 || cpus < 1 || cpus > CPU_LIMIT)
		usage_fail("usage: week DIR HOURS CPUS");
	if (mkdir(argv[1], 0700) != 0 && errno != EEXIST)
		err(EXIT_FAILURE, "%s", argv[1]);

	static struct topology topology;
	static struct capture capture = { .rate.frequency = RECORDER_HERTZ,
					  .stacks = STACKS_DWARF };
	static struct notice_list notices;
	static struct week week;
	struct catalog *catalog = catalog_open("");
	struct error error;

	place_cpus(&topology, (int)cpus);
	if (!catalog_parse_events(catalog, services_event->name, &capture.sampled, &error))
		return usage_report(&error);
	week = (struct week){ argv[1], hours, services_create(&topology),
			      .header = { "generated", .capture = &capture,
					  .selection = selection_create(catalog, &topology),
					  .notices = &notices } };
	event_list_merge(&capture.counted, selection_events(week.header.selection));
	write_hours(&week);
	return EXIT_SUCCESS;
}
