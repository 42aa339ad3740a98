/* Made-up recordings, read through the real source, collector and session. */
#include "core/model/builder.h"
#include "core/session.h"
#include "core/store/encoder.h"
#include "sources/stored/stored.h"
#include "sources/stored/time_axis.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LENGTH (10 * SECOND)
#define HOUR (3600 * SECOND)
#define NOON (UINT64_C(1798718400) * SECOND) /* of 2026-12-31, UTC */
#define ALL ((struct excerpt){ 0, UINT64_MAX, .step = 1 })

static const struct sampled_event clock_event = { "cpu-clock", .unit = WEIGHT_CPU_TIME };

static void keep_frames(UNUSED struct symbolizer *symbolizer,
			UNUSED const struct location *locations, UNUSED const struct frame **frames,
			UNUSED size_t count)
{
}

static void keep_open(UNUSED struct symbolizer *symbolizer)
{
}

static const struct symbolizer_ops nameless_ops = { keep_frames, .close = keep_open };
static struct symbolizer nameless = { &nameless_ops };

/* One run of a ptop. Each interval has one sample. */
struct made_run {
	uint64_t time, wall; /* of the next interval's start */
	const char *host;
	struct topology topology;
	struct capture capture;
	struct notice_list notices;
	struct encoder *encoder;
	struct message bytes; /* that have not been saved */
};

static void run_deinit(struct made_run *run)
{
	encoder_destroy(run->encoder);
	message_deinit(&run->bytes);
	notice_list_deinit(&run->notices);
	array_free(&run->topology.places);
}

#define RUN(name, ...)                                                                             \
	CLEANUP(run_deinit)                                                                        \
	struct made_run name = { __VA_ARGS__, .encoder = encoder_create(false) } // NOLINT

static void record(struct made_run *run, unsigned intervals)
{
	const struct header_contents header = {
		run->host, .capture = &run->capture, .notices = &run->notices,
		.events = (const struct sampled_event *[]){ &clock_event }, .event_count = 1
	};
	struct dso *dso = dso_create(DSO_FILE, "/app", &(struct file_id){}, NO_ID);

	dso->symbolizer = &nameless;
	for (; intervals--; run->time += LENGTH, run->wall += LENGTH) {
		struct builder builder;
		struct cell cell = { .detail = NO_INDEX, .samples = 1, .weight = SECOND };

		builder_init(&builder, run->time);
		cell.event = builder_event(&builder, &clock_event);
		cell.thread = builder_thread(
			&builder, &(struct thread){ 7, 7, .comm = "app", .process_comm = "app" });
		cell.stack = builder_stack(&builder, NO_INDEX,
					   builder_location(&builder, dso, (struct location){}));
		builder_add(&builder, &cell);

		struct interval *interval =
			builder_seal(&builder, run->time + LENGTH, &run->topology);

		interval->wall_offset = (int64_t)(run->wall - run->time);
		interval->events.items[0].duration = LENGTH;
		encoder_add(run->encoder, &header, interval, &run->bytes);
		interval_release(interval);
	}
	dso_release(dso);
}

static char *segment_path(unsigned number)
{
	return mem_printf("%s/d/%08u-20261231T120000Z.ptop", folder, number);
}

static void append(unsigned segment, const void *bytes, size_t size)
{
	autofree char *path = segment_path(segment);
	autoclose const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	assert_int_equal(write(fd, bytes, size), size);
}

static void save(struct made_run *run, unsigned segment)
{
	append(segment, run->bytes.bytes.items, run->bytes.bytes.count);
	message_deinit(&run->bytes);
}

static void record_segment(struct made_run *run, unsigned segment, unsigned intervals)
{
	record(run, intervals);
	encoder_end_file(run->encoder, &run->bytes);
	save(run, segment);
}

static int empty_folder(UNUSED void **state)
{
	shell("rm -rf %s/d && mkdir %s/d", folder, folder);
	return 0;
}

struct viewer {
	char *path;
	struct notices *notices;
	struct source *source;
	struct session *session;
	struct error error;
};

static void viewer_deinit(struct viewer *viewer)
{
	if (viewer->session)
		assert_int_equal(session_destroy(viewer->session), SESSION_DESTROYED);
	if (viewer->source)
		viewer->source->destroy(viewer->source);
	notices_destroy(viewer->notices);
	free(viewer->path);
}

static struct viewer view(struct stored_options options)
{
	struct viewer viewer = { mem_printf("%s/d", folder), .notices = notices_create() };
	CLEANUP(opening_deinit) struct opening opening;

	options.notices = viewer.notices;
	assert_true(opening_init(&opening, viewer.path, &viewer.error) && opening.is_stored);
	viewer.source = stored_open(&opening, &options, &viewer.error);
	if (viewer.source)
		viewer.session = session_start(&(struct session_options){
			viewer.source, .notices = viewer.notices, .history_budget = 1 << 30 });
	return viewer;
}

#define VIEW(name, ...)                                                                            \
	CLEANUP(viewer_deinit)                                                                     \
	struct viewer name = view((struct stored_options){ __VA_ARGS__ }) // NOLINT

static void update(const struct viewer *viewer)
{
	if (!session_update(viewer->session))
		poll(&(struct pollfd){ session_fd(viewer->session), POLLIN, 0 }, 1, 20);
}

#define AWAIT(viewer, condition)                                                                   \
	for (const uint64_t deadline = clock_now() + 60 * SECOND; !(condition); update(viewer))    \
	assert_true(clock_now() < deadline)

static const struct span *history_of(const struct viewer *viewer)
{
	return &session_history(viewer->session)->all;
}

static const struct span *load(const struct viewer *viewer, struct excerpt excerpt)
{
	session_load(viewer->session, excerpt);
	AWAIT(viewer, session_has_ended(viewer->session));
	return history_of(viewer);
}

static size_t samples_of(const struct span *span)
{
	size_t samples = 0;

	array_each(interval, &span->intervals)
		array_each(cell, &(*interval)->cells)
			samples += cell->samples;
	return samples;
}

static const struct mark *marks_of(const struct viewer *viewer, size_t count)
{
	assert_int_equal(session_marks(viewer->session)->all.count, count);
	return session_marks(viewer->session)->all.items;
}

/* The part is NULL if there must be none. */
static void assert_notice(const struct viewer *viewer, enum notice_level level, const char *part)
{
	CLEANUP(notice_list_deinit) struct notice_list list = {};

	notices_read(viewer->notices, &list);
	array_each(notice, &list.all)
		if (part && notice->level == level && strstr(notice->text, part))
			return;
	if (part || list.all.count)
		fail_msg("wanted \"%s\"; the first notice is \"%s\"", part ?: "",
			 list.all.count ? list.all.items[0].text : "");
}

TEST(runs_lie_end_to_end_whatever_the_clock_does)
{
	RUN(first, 500 * SECOND, NOON, "old");
	RUN(rebooted, 20 * SECOND, NOON + HOUR);
	RUN(set_back, 90 * SECOND, NOON - HOUR);
	RUN(unset, 25 * SECOND, 30 * SECOND);
	RUN(last, 30 * SECOND, NOON + 5 * HOUR, "new");

	record_segment(&first, 1, 2);
	record_segment(&rebooted, 2, 2);
	record_segment(&set_back, 3, 2);
	record_segment(&unset, 4, 2);
	record_segment(&last, 5, 2);

	VIEW(viewer);
	const struct mark *marks = marks_of(&viewer, 10);
	const struct span *all =
		load(&viewer, (struct excerpt){ 0, UINT64_MAX, .step = UINT64_MAX });
	const uint64_t walls[] = { NOON, NOON + HOUR, NOON - HOUR, 30 * SECOND, NOON + 5 * HOUR };

	assert_string_equal(viewer.source->host, "new");
	assert_int_equal(all->intervals.count, COUNT_OF(walls));
	for (size_t i = 0; i < COUNT_OF(walls); i++) {
		const struct interval *interval = all->intervals.items[i];
		const uint64_t start = 500 * SECOND + (i ? HOUR + (i - 1) * 2 * LENGTH : 0);

		assert_int_equal(marks[2 * i].start, start);
		assert_int_equal(marks[2 * i].gap, i ? GAP_NOT_RECORDING : GAP_NONE);
		assert_int_equal(interval->start, start);
		assert_int_equal(interval->end + interval->wall_offset, walls[i] + 2 * LENGTH);
		assert_int_equal(session_wall_time(viewer.session, start + 1), walls[i] + 1);
	}
	assert_notice(&viewer, NOTICE_HINT, "from 2026-12-31 12:00:20 to 2026-12-31 13:00:00");
}

TEST(a_span_goes_by_what_the_clock_showed)
{
	RUN(run, 30 * SECOND, 30 * SECOND);

	record(&run, 3);
	run.wall = NOON;
	record(&run, 6);
	run.wall = NOON + LENGTH;
	record_segment(&run, 1, 6);

	VIEW(twice, .since = NOON + LENGTH, .until = NOON + 3 * LENGTH);
	const struct span *all =
		load(&twice, (struct excerpt){ 0, UINT64_MAX, .step = UINT64_MAX });

	assert_int_equal(marks_of(&twice, 4)[2].start, 30 * SECOND + 9 * LENGTH);
	assert_int_equal(all->intervals.count, 2);
	assert_int_equal(samples_of(all), 4);
	assert_notice(&twice, 0, NULL);

	VIEW(whole);
	assert_int_equal(
		load(&whole, (struct excerpt){ 0, UINT64_MAX, .step = HOUR })->intervals.count, 3);

	VIEW(none, .since = NOON + HOUR);
	assert_null(none.source);
	assert_has(none.error.text, "--until '2026-12-31 12:01:10'");
}

TEST(a_gap_keeps_its_cause_and_is_never_joined_over)
{
	RUN(run, SECOND, NOON);

	record(&run, 3);
	save(&run, 1);
	record(&run, 2);
	message_deinit(&run.bytes);
	encoder_abandon_file(run.encoder, GAP_DISK_FULL);
	record_segment(&run, 2, 3);

	VIEW(viewer, .joins_chunks = true);
	const struct span *all = load(&viewer, (struct excerpt){ 0, UINT64_MAX, .step = HOUR });

	assert_int_equal(marks_of(&viewer, 6)[3].gap, GAP_DISK_FULL);
	assert_int_equal(all->intervals.count, 2);
	assert_int_equal(all->intervals.items[1]->gap, GAP_DISK_FULL);
	assert_notice(&viewer, NOTICE_WARNING,
		      "the disk was full: no samples for 20 s from 2026-12-31 12:00:30 to");

	VIEW(later, .since = NOON + 6 * LENGTH);
	assert_notice(&later, 0, NULL);
}

TEST(an_excerpt_takes_the_place_of_the_last_even_while_that_is_read)
{
	RUN(run, 0, NOON);

	record_segment(&run, 1, 200);
	record_segment(&run, 2, 200);

	VIEW(viewer);
	for (unsigned i = 0; i < 20; i++) {
		const struct excerpt late = { (170 + i) * LENGTH + 1, (210 + i) * LENGTH,
					      .step = 1 };

		session_load(viewer.session, ALL);
		for (unsigned steps = i; steps-- && !session_has_ended(viewer.session);)
			update(&viewer);

		const struct span *all = load(&viewer, late);

		assert_int_equal(all->intervals.count, 40);
		assert_int_equal(span_start(all), late.from - 1);
		assert_int_equal(span_end(all), late.to);
	}

	/* Chunks end after 180 intervals, and with their file. */
	const struct span *joined =
		load(&viewer, (struct excerpt){ 0, UINT64_MAX, .step = 60 * LENGTH });

	assert_int_equal(joined->intervals.count, 8);
	assert_int_equal(samples_of(joined), 400);
	assert_int_equal(
		load(&viewer, (struct excerpt){ HOUR * 2, HOUR * 3, .step = 1 })->intervals.count,
		0);
	assert_notice(&viewer, 0, NULL);
}

TEST(a_folder_is_followed_while_its_recorder_writes_and_deletes)
{
	autofree char *path = mem_printf("%s/d", folder), *oldest = segment_path(1);
	autoclose const int lock = open(path, O_RDONLY | O_CLOEXEC);
	RUN(run, 0, NOON);

	assert_int_equal(flock(lock, LOCK_EX), 0);
	record_segment(&run, 1, 3);
	record(&run, 2);
	save(&run, 2);
	record(&run, 1);
	append(2, run.bytes.bytes.items, 20);
	array_remove(&run.bytes.bytes, 0, 20);

	VIEW(viewer, .follows = true);
	assert_true(viewer.source->growing);
	assert_int_equal(samples_of(load(&viewer, ALL)), 5);

	record_segment(&run, 2, 1);
	record(&run, 2);
	save(&run, 3);
	assert_int_equal(unlink(oldest), 0);
	AWAIT(&viewer, samples_of(history_of(&viewer)) == 9 &&
			       session_marks(viewer.session)->all.count == 6);
	assert_int_equal(marks_of(&viewer, 6)->start, 3 * LENGTH);
	assert_int_equal(samples_of(load(&viewer, ALL)), 6);

	flock(lock, LOCK_UN);
	AWAIT(&viewer, !viewer.source->growing);
	assert_notice(&viewer, 0, NULL);
}

TEST(a_segment_that_goes_or_shrinks_after_opening_costs_its_own_time)
{
	autofree char *gone = segment_path(1), *shrunk = segment_path(2);
	RUN(run, 0, NOON);

	record_segment(&run, 1, 3);
	record(&run, 1);

	const size_t kept = run.bytes.bytes.count;

	record_segment(&run, 2, 2);
	record_segment(&run, 3, 3);

	VIEW(viewer);
	assert_int_equal(unlink(gone) | truncate(shrunk, (off_t)kept), 0);
	assert_int_equal(samples_of(load(&viewer, ALL)), 4);
	assert_notice(&viewer, NOTICE_WARNING, "was deleted");
	assert_notice(&viewer, NOTICE_BLOCKER, "12:00:40 to 2026-12-31 12:01:00 is missing");
}

TEST(damage_becomes_a_gap_with_an_index_or_without)
{
	for (int with_index = 0; with_index < 2; with_index++) {
		RUN(run, 0, NOON);

		empty_folder(NULL);
		record(&run, 3);
		run.bytes.bytes.items[run.bytes.bytes.count - 9] ^= 1;
		record(&run, 2);
		if (with_index)
			encoder_end_file(run.encoder, &run.bytes);
		save(&run, 1);

		VIEW(viewer);
		assert_int_equal(samples_of(load(&viewer, ALL)), 4);
		assert_int_equal(marks_of(&viewer, 4)[2].gap, GAP_DAMAGE);
		assert_int_equal(history_of(&viewer)->intervals.items[2]->gap, GAP_DAMAGE);
		assert_notice(&viewer, NOTICE_BLOCKER,
			      "from 2026-12-31 12:00:20 to 2026-12-31 12:00:30 is missing");
	}
}

TEST(zeros_after_a_power_cut_are_a_cut_and_no_damage)
{
	RUN(run, 0, NOON);

	record(&run, 3);
	memset(run.bytes.bytes.items + run.bytes.bytes.count - 30, 0, 30);
	save(&run, 1);

	VIEW(viewer);
	assert_int_equal(samples_of(load(&viewer, ALL)), 2);
	assert_notice(&viewer, NOTICE_WARNING, "cut short");
}

static void pass_on(struct made_run *run, int fd)
{
	record(run, 1);
	assert_int_equal(write(fd, run->bytes.bytes.items, run->bytes.bytes.count),
			 run->bytes.bytes.count);
	message_deinit(&run->bytes);
}

TEST(a_pipe_is_taken_in_as_it_comes_with_each_change_of_its_header)
{
	autofree char *path = mem_printf("%s/d", folder);
	RUN(run, 0, NOON);

	assert_int_equal(rmdir(path) | mkfifo(path, 0600), 0);

	autoclose int writer = open(path, O_RDWR | O_CLOEXEC);

	notice_list_add(&run.notices, NOTICE_BLOCKER, "passing", "for a while");
	pass_on(&run, writer);

	VIEW(viewer);
	AWAIT(&viewer, samples_of(history_of(&viewer)) == 1);
	assert_true(viewer.source->growing && !session_marks(viewer.session));
	assert_notice(&viewer, NOTICE_WARNING, "for a while");

	notice_list_deinit(&run.notices);
	run.capture.stacks = STACKS_DWARF;
	cpuset_add(&run.topology.cpus, 0);
	cpuset_add(&run.topology.present, 0);
	array_push(&run.topology.places, (struct cpu_place){});
	pass_on(&run, writer);
	AWAIT(&viewer, samples_of(history_of(&viewer)) == 2);
	assert_notice(&viewer, 0, NULL);
	assert_int_equal(session_capture(viewer.session)->stacks, STACKS_DWARF);
	assert_int_equal(cpuset_count(&session_topology(viewer.session)->cpus), 1);
	assert_int_equal(cpuset_count(&history_of(&viewer)->intervals.items[0]->topology->cpus), 0);

	assert_false(session_has_ended(viewer.session));
	close(take_fd(&writer));
	AWAIT(&viewer, session_has_ended(viewer.session));
	assert_false(viewer.source->growing);
	assert_notice(&viewer, NOTICE_WARNING, "what came after 2026-12-31 12:00:20 is missing");
}

/* Each is the start of a frame, whose first block leads to that of the next, and so on. */
TEST(the_search_after_damage_is_linear)
{
	static const uint8_t link[] = { 0x28, 0xb5, 0x2f, 0xfd, 0x24, 0xff, 6 << 3, 0, 0 };
	enum {
		LINKS = 400 << 10
	};
	autofree uint8_t *chain = mem_alloc(LINKS, sizeof(link));
	RUN(run, 0, NOON);

	for (size_t i = 0; i < LINKS; i++)
		memcpy(chain + i * sizeof(link), link, sizeof(link));
	record(&run, 1);
	save(&run, 1);
	append(1, chain, LINKS * sizeof(link));

	/* Trying each to its end would take 80 billion steps. */
	VIEW(viewer);
	assert_int_equal(samples_of(load(&viewer, ALL)), 1);
}

TEST(very_many_marks_are_joined_evenly_and_keep_gaps_and_findings)
{
	enum {
		COUNT = 600000,
		GAP_AT = 12345
	};
	struct notices *notices = notices_create();
	CLEANUP(losses_deinit) struct losses losses = { .notices = notices };
	CLEANUP(time_axis_deinit)
	struct time_axis axis = { .losses = &losses, .keeps_marks = true };
	uint64_t cells = 0, findings = 0, gaps = 0;

	for (uint64_t i = 0; i < COUNT; i++) {
		const uint64_t start = (i + (i >= GAP_AT)) * LENGTH;
		struct mark mark = { start, start + LENGTH, NOON, 1, 2, .findings = i == 777 };

		assert_true(time_axis_add(&axis, 1, &mark, &(struct flaw){}));
	}
	assert_in_range(axis.marks.all.count, 64 << 10, 128 << 10);
	array_each(mark, &axis.marks.all) {
		assert_true(mark->cells <= 8 && mark->load == 2);
		assert_int_equal(mark->end - mark->start, mark->cells * LENGTH);
		cells += mark->cells;
		findings += mark->findings;
		gaps += mark->gap != GAP_NONE;
	}
	assert_true(cells == COUNT && findings == 1 && gaps == 1);
	notices_destroy(notices);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(runs_lie_end_to_end_whatever_the_clock_does, empty_folder),
		cmocka_unit_test_setup(a_span_goes_by_what_the_clock_showed, empty_folder),
		cmocka_unit_test_setup(a_gap_keeps_its_cause_and_is_never_joined_over,
				       empty_folder),
		cmocka_unit_test_setup(
			an_excerpt_takes_the_place_of_the_last_even_while_that_is_read,
			empty_folder),
		cmocka_unit_test_setup(a_folder_is_followed_while_its_recorder_writes_and_deletes,
				       empty_folder),
		cmocka_unit_test_setup(
			a_segment_that_goes_or_shrinks_after_opening_costs_its_own_time,
			empty_folder),
		cmocka_unit_test_setup(damage_becomes_a_gap_with_an_index_or_without, empty_folder),
		cmocka_unit_test_setup(zeros_after_a_power_cut_are_a_cut_and_no_damage,
				       empty_folder),
		cmocka_unit_test_setup(
			a_pipe_is_taken_in_as_it_comes_with_each_change_of_its_header,
			empty_folder),
		cmocka_unit_test_setup(the_search_after_damage_is_linear, empty_folder),
		cmocka_unit_test(very_many_marks_are_joined_evenly_and_keep_gaps_and_findings),
	};

	setenv("TZ", "UTC", 1);
	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
