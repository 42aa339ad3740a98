/* Headers, counts and signals, written to a stream and read back. */
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/pmu/counts/layout.h"
#include "core/store/columns.h"
#include "core/store/fields.h"
#include "core/store/header.h"
#include "core/store/readings.h"
#include "tests/unit/made_up_sysfs.h"
#include "tests/unit/unit.h"

#include <math.h>

static struct text_writer writer;
static struct message message;
static struct error error;

static int forget(UNUSED void **state)
{
	stringset_deinit(&writer.defined);
	writer.with_cmdlines = false;
	message_deinit(&message);
	return 0;
}

static struct cursor written(void)
{
	return cursor_over(message.bytes.items, message.bytes.count);
}

static const struct text_reader *texts(void)
{
	static struct text_reader reader;

	reader.defined.items = writer.defined.texts.items;
	reader.defined.count = writer.defined.texts.count;
	return &reader;
}

static bool same(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

TEST(a_figure_is_exact_and_short_in_its_unit)
{
	static const struct {
		double value;
		size_t bytes;
	} cases[] = {
		{ 0, 1 },	    { 15, 1 },		{ 8192, 1 },	 { 9.99e9, 2 },
		{ 0.07, 1 },	    { 0.001234, 2 },	{ 1e-9, 1 },	 { 10000000123, 6 },
		{ 10000000123, 1 }, { 10000000100, 2 }, { INFINITY, 1 }, { 1.0 / 3, 9 },
		{ -2.5, 9 },	    { 1e300, 9 },	{ NAN, 9 },	 { 0x1p63, 9 },
	};
	struct figure_writer figures = {};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const size_t before = figures.list.bytes.count;

		figure_write(&figures, cases[i].value);
		assert_int_equal(figures.list.bytes.count - before, cases[i].bytes);
	}
	message = figures.list;

	struct figure_reader reader = { .list = written() };

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_true(same(figure_read(&reader), cases[i].value));
	assert_true(!reader.list.left && !reader.list.failed);
}

static void assert_same_cells(const struct count *a, const struct count *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_true(a[i].value == b[i].value && a[i].covered == b[i].covered &&
			    a[i].missed == b[i].missed && a[i].counted == b[i].counted &&
			    a[i].estimated == b[i].estimated);
}

static struct counts *some_counts(void)
{
	struct counts *counts = counts_create(10 * SECOND + 123, true);
	const size_t cycles = counts_add_column(counts, "cycles", NULL);
	const size_t energy = counts_add_column(counts, "power/energy-pkg/", "Joules");
	struct count *row = counts_cpu_row(counts, 3);

	counts->whole_cpus = true;
	counts->columns.items[energy].duration = 4 * SECOND;
	row[COLUMN_CAPACITY] = count_exact(10000000200);
	row[COLUMN_IOWAIT] = count_exact(0);
	row[cycles] = count_scaled(12345678901, 10 * SECOND, 3 * SECOND);
	row[energy] = count_scaled(17 * 2.3283064365386962890625e-10, SECOND, SECOND);
	counts_cpu_row(counts, ANY_CPU)[cycles] = count_scaled(0, SECOND, 0);
	counts_thread_row(counts, &(struct counted_thread){ 70, 71, "worker", "/a" })[cycles] =
		count_exact(5);
	counts_thread_row(counts, &OTHER_THREADS_ROW)[COLUMN_BUSY] = count_exact(6);
	return counts;
}

TEST(counts_come_back_as_they_were)
{
	struct counts *counts = some_counts();

	counts_encode(counts, &writer, &message);

	struct counts *read = counts_decode(written(), texts());

	assert_true(read && read->duration == counts->duration && read->whole_cpus &&
		    read->thread_duration == counts->thread_duration);
	assert_int_equal(read->columns.count, counts->columns.count);
	for (size_t i = 0; i < counts->columns.count; i++) {
		const struct count_column *a = &counts->columns.items[i],
					  *b = &read->columns.items[i];

		assert_true(text_equal(a->name, b->name) && a->duration == b->duration &&
			    a->thread_duration == b->thread_duration);
		assert_string_equal(a->unit ?: "none", b->unit ?: "none");
	}
	assert_int_equal(read->cpu_cells.count, counts->cpu_cells.count);
	assert_same_cells(read->cpu_cells.items, counts->cpu_cells.items, counts->cpu_cells.count);
	assert_int_equal(read->threads.count, 2);
	assert_same_cells(read->thread_cells.items, counts->thread_cells.items,
			  counts->thread_cells.count);

	const struct counted_thread *threads = read->threads.items;

	assert_true(threads[0].pid == 70 && threads[0].tid == 71 &&
		    threads[1].tid == OTHER_THREADS);
	assert_true(text_equal(threads[0].comm, "worker") && text_equal(threads[0].cgroup, "/a"));
	counts_destroy(read);
	counts_destroy(counts);
}

TEST(an_event_whose_name_was_lost_is_left_out)
{
	struct counts *counts = some_counts();

	counts_encode(counts, &writer, &message);
	counts_destroy(counts);
	counts = counts_decode(written(), &(struct text_reader){});
	assert_int_equal(counts->columns.count, TIME_COLUMN_COUNT);
	assert_true(counts_find_cpu(counts, 3)[COLUMN_CAPACITY].value == 10000000200);
	counts_destroy(counts);
}

TEST(a_count_that_cannot_be_is_not_counted)
{
	static const double values[] = { NAN, INFINITY, -1, 1e300 };
	struct counts *counts = counts_create(SECOND, false);

	for (size_t cpu = 0; cpu < COUNT_OF(values); cpu++)
		counts_cpu_row(counts, (int)cpu)[COLUMN_BUSY] = count_exact(values[cpu]);
	counts_encode(counts, &writer, &message);
	counts_destroy(counts);
	counts = counts_decode(written(), texts());
	assert_false(counts_column_total(counts, COLUMN_BUSY).counted);
	counts_destroy(counts);
}

/* One part with many threads and others with many events would multiply. */
TEST(a_sum_of_unlike_counts_is_bounded_and_keeps_its_time)
{
	enum {
		THREADS = THREAD_CELL_LIMIT / COUNT_COLUMN_LIMIT + 10
	};
	struct counts *parts[] = { counts_create(SECOND, true), counts_create(SECOND, true) };
	double busy = 0;

	for (int i = 0; i < COUNT_COLUMN_LIMIT; i++) {
		autofree char *name = mem_printf("event%d", i);

		counts_add_column(parts[0], name, NULL);
	}
	counts_cpu_row(parts[0], 0);
	for (int tid = 0; tid < THREADS; tid++)
		counts_thread_row(parts[1], &(struct counted_thread){ .tid = tid })[COLUMN_BUSY] =
			count_exact(1);

	struct counts *sum = counts_merge((const struct counts *const *)parts, COUNT_OF(parts));

	assert_int_equal(sum->columns.count, COUNT_COLUMN_LIMIT);
	assert_true(sum->thread_cells.count <= THREAD_CELL_LIMIT);
	for (size_t i = 0; i < sum->threads.count; i++)
		busy += counts_thread_cells(sum, i)[COLUMN_BUSY].value;
	assert_true(busy == THREADS);
	counts_destroy(sum);
	counts_destroy(parts[0]);
	counts_destroy(parts[1]);
}

static void add_rows(struct signal_table *table)
{
	for (enum signal_subject subject = 0; subject < SUBJECT_COUNT; subject++) {
		const bool is_task = subject >= SUBJECT_PROCESS;
		struct signal_row row = signal_row_of(subject, is_task ? 900 - (int)subject : 0);

		row.seconds = 10.000123456;
		row.in_target = subject % 2;
		row.texts[TEXT_CGROUP] = "/web";
		for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
			if ((signal + subject) % 3)
				row.values[signal] = (1000.1 + signal * 0.37) - 1000.1;
		row.values[SIGNAL_MEMORY_LIMIT] = INFINITY;
		if (is_task) {
			row.pid = 897;
			row.uid = 33;
			row.birth = UINT64_MAX / subject;
			row.state = 'D';
			row.texts[TEXT_COMM] = "mysql";
			row.texts[TEXT_CMDLINE] = "mysql -psecret";
		}
		signal_table_add(table, &row);
	}
}

TEST(signals_come_back_as_they_were)
{
	CLEANUP(signal_table_deinit) struct signal_table table = {};
	CLEANUP(signal_table_deinit) struct signal_table read = {};

	add_rows(&table);
	writer.with_cmdlines = true;
	signals_encode(&table, &writer, &message);
	assert_true(signals_decode(&read, written(), texts()));
	assert_int_equal(read.rows.count, SUBJECT_COUNT);
	for (size_t i = 0; i < SUBJECT_COUNT; i++) {
		const struct signal_row *a = &table.rows.items[i], *b = &read.rows.items[i];

		assert_true(a->subject == b->subject && a->id == b->id && a->pid == b->pid &&
			    a->uid == b->uid && a->birth == b->birth && a->state == b->state &&
			    a->in_target == b->in_target && a->seconds == b->seconds);
		for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
			assert_true(same(a->values[signal], b->values[signal]));
		for (enum signal_text text = 0; text < TEXT_COUNT; text++)
			assert_string_equal(a->texts[text] ?: "none", b->texts[text] ?: "none");
	}
}

TEST(arguments_are_left_out_unless_asked_for)
{
	CLEANUP(signal_table_deinit) struct signal_table table = {};

	add_rows(&table);
	signals_encode(&table, &writer, &message);
	assert_int_equal(writer.defined.texts.count, 2);
	array_each(text, &writer.defined.texts)
		assert_null(strstr(*text, "secret"));
}

/* These bytes are the format: every later ptop must read them so. */
TEST(later_subjects_signals_and_fields_are_skipped)
{
	/* Subject 9 and the machine, each with signals 0 and 35 and text 9; then field 15. */
	static const char bytes[] = "\x0a\x0a\x4c\x81\x80\x80\x80\x80\x01\x80\x04\x01"
				    "\x12\x03\xa2\x06\x06"
				    "\x1a\x04\x08\x10\x18\x20"
				    "\x22\x02\x01\x01"
				    "\x78\x01";
	CLEANUP(signal_table_deinit) struct signal_table table = {};

	assert_true(signals_decode(&table, cursor_over(bytes, sizeof(bytes) - 1), texts()));
	assert_int_equal(table.rows.count, 1);

	const struct signal_row *machine = signal_table_find(&table, SUBJECT_MACHINE, 0);

	assert_true(signal_rate(machine, SIGNAL_CPU_TIME) == 2 && machine->in_target);
}

TEST(no_beginning_of_a_message_gives_a_part_of_its_rows)
{
	CLEANUP(signal_table_deinit) struct signal_table table = {};

	add_rows(&table);
	signals_encode(&table, &writer, &message);
	for (size_t size = 1; size < message.bytes.count; size++) {
		struct signal_table read = {};

		assert_false(
			signals_decode(&read, cursor_over(message.bytes.items, size), texts()));
		assert_int_equal(read.rows.count, 0);
	}
}

static void assert_same_header(const struct stream_header *header)
{
	CLEANUP(message_deinit) struct message again = {};

	header_encode(&(struct header_contents){ header->host, header->target, header->topology,
						 &header->capture, header->selection,
						 .notices = &header->notices },
		      &again);
	assert_int_equal(again.bytes.count, message.bytes.count);
	assert_memory_equal(again.bytes.items, message.bytes.items, again.bytes.count);
}

TEST(a_header_outlives_the_machine_that_it_describes)
{
	struct cpu_place places[3] = { [2] = { .ids = { 1, 1, 0, -1, 16, 40 }, .cache_level = 3 } };
	const struct topology topology = { { { 5 } }, { { 15 } }, { places, 3, 3 } };
	struct catalog *catalog = made_up_open(MADE_UP_SERVER);
	struct selection *selection = selection_create(catalog, &topology);
	struct capture capture = { .default_frequency = 19,
				   .stacks = STACKS_DWARF,
				   .off_cpu = true };
	struct notice_list notices = {};
	size_t count, read_count;

	assert_true(selection_add_metric(selection, "mine=faults / #num_cpus", &error));
	assert_true(catalog_parse_events(catalog, "cycles,cs/period=7/", &capture.sampled, &error));
	event_list_merge(&capture.counted, selection_events(selection));
	notice_list_add(&notices, NOTICE_WARNING, "pmu", "100%% gone");
	header_encode(&(struct header_contents){ "db1", NULL, &topology, &capture, selection,
						 .notices = &notices },
		      &message);
	selection_columns(selection, &count);
	notice_list_deinit(&notices);
	capture_deinit(&capture);
	selection_destroy(selection);
	made_up_close(catalog);

	struct stream_header *header = header_decode(written(), &error);
	const struct event *sampled = header->capture.sampled.all.items;
	const struct stat_column *columns = selection_columns(header->selection, &read_count);

	assert_true(text_equal(header->host, "db1") && !header->target);
	assert_true(cpuset_equal(&header->topology->cpus, &topology.cpus) &&
		    cpuset_equal(&header->topology->present, &topology.present));
	assert_memory_equal(header->topology->places.items, places, sizeof(places));
	assert_int_equal(capture_rate(&header->capture, &sampled[0]).frequency, 19);
	assert_int_equal(capture_rate(&header->capture, &sampled[1]).period, 7);
	assert_true(header->capture.stacks == STACKS_DWARF && header->capture.off_cpu);
	assert_non_null(event_list_find(&header->capture.counted, "instructions"));
	assert_string_equal(header->notices.all.items[0].text, "100% gone");
	assert_int_equal(read_count, count);
	assert_true(columns[0].style == STAT_PERCENT && columns[0].importance == 100);
	assert_true(columns[count - 1].named && columns[count - 1].metric);
	assert_true(selection_has(header->selection, "mine"));
	assert_false(selection_has(header->selection, "steal"));
	assert_same_header(header);
	header_destroy(header);
}

/* Wraps the message in a field of another. */
static void wrap(unsigned field)
{
	struct message outer = {};

	message_nest(&outer, field, &message);
	message = outer;
}

/* The fields lead from the header to the one that is repeated, and end with 0. */
static void assert_too_many(const unsigned *fields, const char *bytes, size_t most, const char *why)
{
	size_t depth = 0;

	while (fields[depth + 1])
		depth++;
	for (size_t count = most; count <= most + 1; count++) {
		for (size_t i = 0; i < count; i++)
			message_add_text(&message, fields[depth], bytes);
		for (size_t i = depth; i--;) {
			message_add_text(&message, 1, "");
			wrap(fields[i]);
		}

		struct stream_header *header = header_decode(written(), &error);

		assert_int_equal(header != NULL, count == most);
		header_destroy(header);
		message_deinit(&message);
	}
	if (!strstr(error.text, why))
		fail_msg("'%s' lacks '%s'", error.text, why);
}

TEST(a_header_past_a_limit_is_refused_by_name)
{
	assert_too_many((unsigned[]){ 6, 0 }, "", NOTICE_LIMIT, "256 notices");
	assert_too_many((unsigned[]){ 4, 2, 0 }, "cs", EVENT_LIST_LIMIT, "1024 events");
	assert_too_many((unsigned[]){ 5, 2, 0 }, "\n\1x", SELECTION_LIMIT, "1024 counters");
	assert_too_many((unsigned[]){ 5, 2, 10, 4, 0 }, "\n\1x",
			FORMULA_WORK_LIMIT / FORMULA_LEAST_CPUS / 64, "268435456 operations");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_figure_is_exact_and_short_in_its_unit, forget),
		cmocka_unit_test_teardown(counts_come_back_as_they_were, forget),
		cmocka_unit_test_teardown(an_event_whose_name_was_lost_is_left_out, forget),
		cmocka_unit_test_teardown(a_count_that_cannot_be_is_not_counted, forget),
		cmocka_unit_test(a_sum_of_unlike_counts_is_bounded_and_keeps_its_time),
		cmocka_unit_test_teardown(signals_come_back_as_they_were, forget),
		cmocka_unit_test_teardown(arguments_are_left_out_unless_asked_for, forget),
		cmocka_unit_test_teardown(later_subjects_signals_and_fields_are_skipped, forget),
		cmocka_unit_test_teardown(no_beginning_of_a_message_gives_a_part_of_its_rows,
					  forget),
		cmocka_unit_test_teardown(a_header_outlives_the_machine_that_it_describes, forget),
		cmocka_unit_test_teardown(a_header_past_a_limit_is_refused_by_name, forget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
