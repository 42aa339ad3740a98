/* What a recorder deletes at a restart, and the sizes and durations that it takes. */
#include "core/base/clock.h"
#include "core/base/timestamp.h"
#include "core/store/packet.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"
#include "tui/cli/option_values.h"
#include "tui/recorder/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#define HOUR ((int64_t)(3600 * SECOND))
#define DAY (24 * HOUR)
#define YEAR (365 * DAY)

static struct message packet_at(int64_t wall_offset)
{
	CLEANUP(packet_writer_deinit) struct packet_writer writer = {};
	struct message out = {};

	packet_write(&writer,
		     &(struct packet){ PACKET_INTERVAL,
				       .mark = { .end = 1, .wall_offset = wall_offset },
				       .body = cursor_over("", 0) },
		     &out);
	return out;
}

static char *path_of(int number)
{
	return mem_printf("%s/r/%08d-20200101T000000Z.ptop", folder, number);
}

/* It ended so long ago, by a clock that was so far ahead of ours. */
static void plant(int number, int64_t ago, int64_t ahead)
{
	CLEANUP(message_deinit) struct message packet = packet_at((int64_t)wall_time_of(0) + ahead);
	const struct timespec end = { .tv_sec = (time_t)((wall_now() - ago + ahead) / SECOND) };
	autofree char *path = path_of(number);

	if (number == 1)
		shell("rm -rf %s/r && mkdir %s/r", folder, folder);

	autoclose const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(write(file, packet.bytes.items, packet.bytes.count), packet.bytes.count);
	assert_int_equal(futimens(file, (struct timespec[]){ end, end }), 0);
}

/* Starts a segment, and returns the number of the oldest that is left. */
static int oldest_after_restart(int64_t keep, int planted)
{
	autofree char *path = mem_printf("%s/r", folder);
	struct segment_part part = { packet_at(0), 1, true, wall_now(), .end = clock_now() };
	struct error error;
	struct folder *opened =
		folder_open(path, &(struct folder_limits){ keep, 1 << 30, HOUR }, &error);

	assert_non_null(opened);
	assert_int_equal(folder_append(opened, &part, &error), APPEND_DONE);
	folder_close(opened);
	message_deinit(&part.packets);
	for (int number = 1; number <= planted; number++) {
		autofree char *name = path_of(number);

		if (access(name, F_OK) == 0)
			return number;
	}
	return 0;
}

TEST(on_the_same_clock_the_time_that_it_was_down_counts)
{
	plant(1, 9 * DAY, 0);
	plant(2, 8 * DAY, 0);
	plant(3, 6 * DAY, 0);
	assert_int_equal(oldest_after_restart(7 * DAY, 3), 3);
}

TEST(a_clock_that_is_years_out_deletes_nothing)
{
	for (int64_t ahead = -10 * YEAR; ahead <= 10 * YEAR; ahead += 20 * YEAR) {
		for (int number = 1; number <= 8; number++)
			plant(number, (9 - number) * HOUR, ahead);
		assert_int_equal(oldest_after_restart(DAY, 8), 1);
	}
}

TEST(a_boot_with_a_wrong_clock_between_two_others_deletes_nothing)
{
	plant(1, 3 * HOUR, -DAY);
	plant(2, 2 * HOUR, -10 * YEAR);
	plant(3, HOUR, 10 * YEAR);
	plant(4, 0, 0);
	assert_int_equal(oldest_after_restart(DAY, 4), 1);
}

TEST(after_a_reboot_recorded_time_still_counts)
{
	for (int number = 1; number <= 10; number++)
		plant(number, (10 - number) * HOUR, -DAY);
	assert_int_equal(oldest_after_restart(4 * HOUR + HOUR / 2, 10), 7);
}

TEST(sizes_are_read_as_people_write_them)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} sizes[] = {
		{ "1G", 1 << 30 },   { "1gib", 1 << 30 }, { "1Gi", 1 << 30 },
		{ "1.5G", 3 << 29 }, { ".5m", 1 << 19 },  { "500MB", 500000000 },
		{ " 2 kb\r", 2000 }, { "70000B", 70000 }, { "1T", UINT64_C(1) << 40 },
	};

	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		assert_int_equal(value_size("--max-size", sizes[i].text), sizes[i].bytes);
}

TEST(durations_are_read_as_people_write_them)
{
	static const char *const same[] = { "90m", "1.5h", "1H30M", "1 hour 30 min", " 5400S " };
	static const char *const wrong[] = {
		"", "7", "d", "7d ago", "-7d", "1,5h", "7 dogs", "2M"
	};
	struct error error;
	uint64_t length;

	for (size_t i = 0; i < COUNT_OF(same); i++)
		assert_int_equal(value_duration("--keep", same[i]), HOUR + HOUR / 2);
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_false(duration_parse(wrong[i], &length, &error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(on_the_same_clock_the_time_that_it_was_down_counts),
		cmocka_unit_test(a_clock_that_is_years_out_deletes_nothing),
		cmocka_unit_test(a_boot_with_a_wrong_clock_between_two_others_deletes_nothing),
		cmocka_unit_test(after_a_reboot_recorded_time_still_counts),
		cmocka_unit_test(sizes_are_read_as_people_write_them),
		cmocka_unit_test(durations_are_read_as_people_write_them),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
