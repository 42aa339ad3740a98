/*
 * Writes a made-up .ptop stream to standard output, in intervals of 10 s:
 *
 *	night UNIX_TIME [PHASE:INTERVALS]...
 *
 * api runs `serve` for 1 s of each interval, 3/4 of that on line 11. The phases are:
 *
 *	calm       only that
 *	brief      the same samples, in intervals of 0.1 s
 *	throttled  it also runs `compress` for 3 s, and is throttled for 6 s
 *	killed     a process is killed for memory
 *	waiting    it also waits for a lock, in `flush`
 *	full       nothing is written, as the disk is full
 *	back       no intervals: the clock is set back by so many
 */
#include "core/base/text.h"
#include "core/model/builder.h"
#include "core/model/dso_symbols.h"
#include "core/store/encoder.h"

#define LENGTH (10 * SECOND)
#define SAMPLE (10 * MILLISECOND)

enum place {
	IN_MAIN,
	IN_SERVE,
	IN_SERVE_LATER,
	IN_COMPRESS,
	IN_FLUSH,
	PLACE_SIZE = 0x10
};

static const struct frame frames[] = {
	{ .id = 1, .start = 0x00, .end = 0x10, .name = "main", .file = "api.c", .line = 2 },
	{ .id = 2, .start = 0x10, .end = 0x30, .name = "serve", .file = "api.c", .line = 11 },
	{ .id = 2, .start = 0x10, .end = 0x30, .name = "serve", .file = "api.c", .line = 14 },
	{ .id = 3, .start = 0x30, .end = 0x40, .name = "compress" },
	{ .id = 4, .start = 0x40, .end = 0x50, .name = "flush" },
};

static const struct sampled_event clock_event = { "cpu-clock", .unit = WEIGHT_CPU_TIME };
static const struct sampled_event wait_event = { OFF_CPU_EVENT, WEIGHT_WAIT_TIME,
						 .on_request = true };

struct night {
	struct dso *dso;
	struct topology topology;
	struct encoder *encoder;
	struct message bytes;
	uint64_t time;
	int64_t wall_offset;
};

static void symbolize(UNUSED struct symbolizer *symbolizer, const struct location *locations,
		      const struct frame **found, size_t count)
{
	for (size_t i = 0; i < count; i++)
		found[i] = &frames[locations[i].offset / PLACE_SIZE];
}

static void keep_open(UNUSED struct symbolizer *symbolizer)
{
}

static uint32_t add_call(const struct night *night, struct builder *builder, uint32_t caller,
			 enum place place)
{
	const struct location location = { .offset = (uint64_t)place * PLACE_SIZE };

	return builder_stack(builder, caller, builder_location(builder, night->dso, location));
}

static void add_samples(const struct night *night, struct builder *builder, enum place place,
			uint32_t samples)
{
	const struct thread thread = { 80, 80, 0, 1, "api", "api", .cgroup = "/api.service" };
	const bool waits = place == IN_FLUSH;
	struct cell cell = { .stack = add_call(night, builder,
					       add_call(night, builder, NO_INDEX, IN_MAIN), place),
			     .thread = builder_thread(builder, &thread),
			     .detail = NO_INDEX,
			     .event = builder_event(builder, waits ? &wait_event : &clock_event),
			     .flags = CELL_HAS_STACK | (waits ? CELL_WAIT : 0),
			     .samples = samples,
			     .cpu_seconds = (float)clock_seconds(waits ? SAMPLE : samples * SAMPLE),
			     .weight = samples * SAMPLE };

	if (waits)
		cell.detail = builder_detail(
			builder, &(struct detail){ NO_INDEX, NO_ID, .location = NO_INDEX,
						   .reason = WAIT_LOCK, .waker_stack = NO_INDEX });
	builder_add(builder, &cell);
}

static void add_signals(struct interval *interval, bool throttled, bool killed)
{
	struct signal_row machine = signal_row_of(SUBJECT_MACHINE, 0);
	struct signal_row cgroup = signal_row_of(SUBJECT_CGROUP, 0);

	machine.seconds = cgroup.seconds = clock_seconds(LENGTH);
	machine.values[SIGNAL_CPUS] = 1;
	machine.values[SIGNAL_OOM_KILLS] = cgroup.values[SIGNAL_OOM_KILLS] = killed;
	cgroup.in_target = true;
	cgroup.texts[TEXT_CGROUP] = "/api.service";
	cgroup.values[SIGNAL_CPUS] = 0.4;
	cgroup.values[SIGNAL_CPU_TIME] = throttled ? 4 : 1;
	cgroup.values[SIGNAL_PERIODS] = 100;
	cgroup.values[SIGNAL_THROTTLED_PERIODS] = throttled ? 100 : 0;
	cgroup.values[SIGNAL_THROTTLED_TIME] = throttled ? 6 : 0;
	signal_table_add(&interval->signals, &machine);
	signal_table_add(&interval->signals, &cgroup);
}

static void add_interval(struct night *night, const char *phase)
{
	static const struct sampled_event *const events[] = { &clock_event, &wait_event };
	const bool throttled = text_equal(phase, "throttled"), waits = text_equal(phase, "waiting");
	const struct header_contents header = {
		.host = "made",
		.capture = &(struct capture){ .stacks = STACKS_DWARF, .off_cpu = waits },
		.notices = &(struct notice_list){},
		.events = events,
		.event_count = 1 + waits
	};
	const uint64_t length = text_equal(phase, "brief") ? LENGTH / 100 : LENGTH;
	struct builder builder;

	builder_init(&builder, night->time);
	add_samples(night, &builder, IN_SERVE, 75);
	add_samples(night, &builder, IN_SERVE_LATER, 25);
	if (throttled)
		add_samples(night, &builder, IN_COMPRESS, 300);
	if (waits)
		add_samples(night, &builder, IN_FLUSH, 20);

	struct interval *interval = builder_seal(&builder, night->time += length, &night->topology);

	interval->wall_offset = night->wall_offset;
	array_each(entry, &interval->events)
		entry->duration = length;
	add_signals(interval, throttled, text_equal(phase, "killed"));
	encoder_add(night->encoder, &header, interval, &night->bytes);
	interval_release(interval);
}

static void add_phase(struct night *night, const char *phase, uint64_t count)
{
	if (text_equal(phase, "full")) {
		encoder_note_gap(night->encoder, GAP_DISK_FULL);
		night->time += count * LENGTH;
	} else if (text_equal(phase, "back")) {
		night->wall_offset -= (int64_t)(count * LENGTH);
	} else {
		while (count--)
			add_interval(night, phase);
	}
}

int main(int argc, char **argv)
{
	static const struct symbolizer_ops ops = { symbolize, .close = keep_open };
	struct night night = { dso_create(DSO_FILE, "/api", &(struct file_id){}, NO_ID),
			       .encoder = encoder_create(false), .time = LENGTH };

	night.dso->symbolizer = &(struct symbolizer){ &ops };
	night.dso->symbols->generation = 1;
	night.dso->symbols->has_tables = true;
	night.wall_offset = (int64_t)(strtoull(argv[1], NULL, 10) * SECOND - night.time);
	cpuset_add(&night.topology.cpus, 0);
	array_push(&night.topology.places, (struct cpu_place){});
	for (int i = 2; i < argc; i++) {
		const char *phase = strsep(&argv[i], ":");

		add_phase(&night, phase, strtoull(argv[i], NULL, 10));
	}
	encoder_end_file(night.encoder, &night.bytes);
	fwrite(night.bytes.bytes.items, 1, night.bytes.bytes.count, stdout);
	message_deinit(&night.bytes);
	encoder_destroy(night.encoder);
	array_free(&night.topology.places);
	dso_release(night.dso);
	return ferror(stdout);
}
