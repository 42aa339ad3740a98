/* The times of --since and --until. The expected values are those of date(1). */
#include "core/base/clock.h"
#include "core/base/timestamp.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <string.h>

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define NEW_YORK "EST5EDT,M3.2.0,M11.1.0"
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1" /* changes at midnight */
#define LORD_HOWE "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"

#define NOW INT64_C(1798881000)		  /* Sat 2027-01-02 09:10:00 UTC */
#define NEW_YEARS_EVE INT64_C(1798675200) /* Thu 2026-12-31 00:00:00 UTC */
#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)

static void use_zone(const char *zone)
{
	setenv("TZ", zone, true);
}

static uint64_t parsed(const char *text)
{
	struct error error;
	uint64_t time = 0;

	if (!timestamp_parse(text, NOW * SECOND, &time, &error))
		fail_msg("'%s' %s", text, error.text);
	return time;
}

static void assert_time(const char *text, int64_t seconds)
{
	if (parsed(text) != seconds * SECOND)
		fail_msg("'%s' is %" PRIu64 ", not %" PRId64 " s", text, parsed(text), seconds);
}

static void assert_refused(const char *text, const char *advice)
{
	struct error error = {};
	uint64_t time;

	if (timestamp_parse(text, NOW * SECOND, &time, &error) || !error.usage ||
	    !strstr(error.text, advice))
		fail_msg("'%s' gives \"%s\", without \"%s\"", text, error.text, advice);
}

TEST(one_time_in_many_spellings)
{
	static const char *const spellings[] = {
		"2026-12-31 03:00",
		"2026-12-31 3:00:00",
		"2026-12-31T03:00",
		"2026-12-31t02:00:00.000z",
		"2026-12-31 02:00 UTC",
		"2026-12-31 03:00 CET",
		"2026-12-31T03:00:00+01:00",
		"2026-12-31 07:30 +0530",
		"2026-12-30 21:00-05",
		"2026-12-31 04:00 UTC+2",
		"2026/12/31 03:00",
		"20261231T020000Z",
		"Thu 2026-12-31 03:00:00 CET",
		"THURSDAY, 2026-12-31 03:00 am",
		"Dec 31 03:00:00",
		"Thu Dec 31 03:00:00 CET 2026",
		"Thu, 31 Dec 2026 02:00:00 GMT",
		" \t2026-12-31 \u00a0 03:00\r\n",
		"@1798682400",
		"-2d 7h10m",
	};

	use_zone(BERLIN);
	for (size_t i = 0; i < COUNT_OF(spellings); i++)
		assert_time(spellings[i], NEW_YEARS_EVE + 2 * HOUR);
}

TEST(a_time_with_no_date_is_of_the_zones_today)
{
	const int64_t today = NEW_YEARS_EVE + 2 * DAY;

	use_zone("UTC0");
	assert_time("03:00:15", today + 3 * HOUR + 15);
	assert_time("23:00", today + 23 * HOUR);
	assert_time("12:00 AM", today);
	assert_time("3:00pm", today + 15 * HOUR);
	assert_time("today", today);
	assert_time("Yesterday", today - DAY);
	assert_time("yesterday 03:00", today - 21 * HOUR);
	assert_time("03:00 tomorrow", today + 27 * HOUR);
	assert_time("Jan 2", today);
	assert_time(" NOW ", NOW);
	use_zone("HST10");
	assert_time("03:00", today - DAY + 13 * HOUR);
	assert_time("03:00 UTC", today + 3 * HOUR);
	assert_time("today UTC", today);
	assert_time("2026-12-31", NEW_YEARS_EVE + 10 * HOUR);
}

TEST(relative_times_and_fractions)
{
	use_zone("UTC0");
	assert_time("-2h", NOW - 2 * HOUR);
	assert_time("\u22122H", NOW - 2 * HOUR);
	assert_time("2 Hours Ago", NOW - 2 * HOUR);
	assert_time("-1h30m", NOW - 5400);
	assert_time("-1H30M", NOW - 5400);
	assert_time("- 1.5 hr", NOW - 5400);
	assert_time("1 week 1 day ago", NOW - 8 * DAY);
	assert_time("+90s", NOW + 90);
	assert_time("5min left", NOW + 300);
	assert_int_equal(parsed("-250ms"), NOW * SECOND - 250 * MILLISECOND);
	assert_int_equal(parsed("@12.000000001999"), 12 * SECOND + 1);
	assert_int_equal(parsed("09:10:00,25"), NOW * SECOND + 250 * MILLISECOND);
}

TEST(times_beyond_either_end_stay_in_order)
{
	use_zone(BERLIN);
	assert_int_equal(parsed("@0"), 1);
	assert_int_equal(parsed("1970-01-01"), 1);
	assert_int_equal(parsed("-99999999999999999999999y"), 1);
	assert_in_range(parsed("9999-12-31"), INT64_MAX - 2 * SECOND, INT64_MAX);
	assert_int_equal(parsed("+99999999999999999999999y"), INT64_MAX);
}

TEST(a_time_that_occurs_twice_or_never_is_refused)
{
	use_zone(BERLIN);
	assert_refused("2026-10-25 02:30",
		       "twice, as the clock goes back; write '2026-10-25 02:30:00+0200' or "
		       "'2026-10-25 02:30:00+0100'");
	assert_refused("2026-10-25 02:00", "twice");
	assert_time("2026-10-25 01:59:59", 1792886399);
	assert_time("2026-10-25 02:30 CEST", 1792888200);
	assert_time("2026-10-25 02:30 cet", 1792888200 + HOUR);
	assert_time("2026-10-25 03:00", 1792893600);
	assert_refused("2026-03-29 02:30",
		       "never occurs, as the clock goes forward; write "
		       "'2026-03-29 01:30:00+0100' or '2026-03-29 03:30:00+0200'");
	assert_time("2026-03-29 03:00", 1774746000);
	use_zone(NEW_YORK);
	assert_refused("2026-11-01 01:30", "01:30:00-0400' or '2026-11-01 01:30:00-0500'");
	assert_refused("2026-03-08 02:00", "never");
	use_zone(LORD_HOWE);
	assert_refused("2026-04-05 01:45", "+1100' or '2026-04-05 01:45:00+1030'");
	assert_time("2026-04-05 01:15", 1775312100);
}

TEST(a_day_has_one_start)
{
	use_zone(HAVANA);
	assert_refused("2026-03-08 00:00", "never");
	assert_time("2026-03-08", 1772946000);
	assert_refused("2026-11-01 00:00", "twice");
	assert_time("2026-11-01", 1793505600);
}

TEST(what_is_ambiguous_or_impossible_is_refused)
{
	static const char *const nonsense[] = {
		"",	     " ",	 "@",		"@-1",	       "-",	  "noon",
		"UTC",	     "Sat",	 "3:0",		"03:00 04:00", "-2h ago", "today today",
		"now 03:00", "03:00+25", "03:00:00:00", "2026-12",     "\xff",	  "Dec",
	};

	use_zone(BERLIN);
	assert_refused("01/02/2027", "ambiguous; write 2027-01-02 or 2027-02-01");
	assert_refused("1.2.2027 03:00", "ambiguous; write 2027-01-02 or 2027-02-01");
	assert_refused("31/12/2026", "write 2026-12-31");
	assert_refused("27-01-02", "ambiguous");
	assert_refused("3", "bare number");
	assert_refused("1767165000", "@1767165000");
	assert_refused("@1767165000000", "seconds");
	assert_refused("2h", "put - before it");
	assert_refused("-2", "unit");
	assert_refused("-1h30", "unit");
	assert_refused("-1,500s", "unit");
	assert_refused("-30M", "min or months");
	assert_refused("2027-02-29", "does not exist");
	assert_refused("2026-31-12", "YYYY-MM-DD");
	assert_refused("2026-00-10", "does not exist");
	assert_refused("25:00", "does not exist");
	assert_refused("03:60", "does not exist");
	assert_refused("Fri 2026-12-31", "2026-12-31 is a Thursday");
	assert_refused("03:00 PST", "'PST', which is not the local zone");
	assert_refused("03:00 CEST", "not the local zone");
	assert_refused("03:00 Asia/Tokyo", "set TZ");
	for (size_t i = 0; i < COUNT_OF(nonsense); i++)
		assert_refused(nonsense[i], "is not a time");
}

TEST(a_printed_time_parses_back)
{
	static const char *const zones[] = { "UTC0", BERLIN, NEW_YORK, HAVANA, LORD_HOWE };

	for (size_t i = 0; i < COUNT_OF(zones); i++) {
		use_zone(zones[i]);
		for (int64_t time = NOW - 366 * DAY; time < NOW; time += HOUR - 1)
			assert_time(timestamp_text(time * SECOND).text, time);
	}
}

TEST(a_miss_gives_the_whole_span_of_the_recording)
{
	struct error error;

	use_zone(BERLIN);
	timestamp_explain_miss(NOW * SECOND, 0, 1792886399 * SECOND + 1, 1792888200 * SECOND + 1,
			       &error);
	assert_string_equal(error.text,
			    "no samples since 2027-01-02 10:10:00; the recording spans --since "
			    "'2026-10-25 01:59:59' --until '2026-10-25 02:30:01+0200'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_time_in_many_spellings),
		cmocka_unit_test(a_time_with_no_date_is_of_the_zones_today),
		cmocka_unit_test(relative_times_and_fractions),
		cmocka_unit_test(times_beyond_either_end_stay_in_order),
		cmocka_unit_test(a_time_that_occurs_twice_or_never_is_refused),
		cmocka_unit_test(a_day_has_one_start),
		cmocka_unit_test(what_is_ambiguous_or_impossible_is_refused),
		cmocka_unit_test(a_printed_time_parses_back),
		cmocka_unit_test(a_miss_gives_the_whole_span_of_the_recording),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
