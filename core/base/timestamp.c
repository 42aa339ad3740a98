#include "core/base/timestamp.h"

#include "core/base/clock.h"
#include "core/base/text.h"

#include <ctype.h>

#define EXAMPLES "03:00, 'yesterday 03:00', '2026-12-31 03:00', -2h or @1767165000"
#define DIGITS "0123456789"

enum {
	MINUTE = 60,
	HOUR = 60 * MINUTE,
	DAY = 24 * HOUR,
	YEAR = 365 * DAY + DAY / 4,
	YEAR_BASE = 1900, /* of tm_year */
	UNSET = -1,
};

/* The last second whose nanoseconds fit in an int64_t, in 2262. */
#define LAST_SECOND ((int64_t)(INT64_MAX / SECOND) - 1)

/* Each scan function steps over what it names and the blanks after it, or else over nothing. */

static void skip_blanks(const char **at)
{
	/* Text from a web page or a chat brings no-break spaces. */
	for (const char *next = *at; *next; *at = next) {
		const int32_t c = text_next_char(&next);

		if (c != u'\u00a0' && c != u'\u202f' && (c < 0 || !isascii(c) || !isspace(c)))
			break;
	}
}

static bool scan_text(const char **at, const char *text)
{
	if (strncasecmp(*at, text, strlen(text)) != 0)
		return false;
	*at += strlen(text);
	skip_blanks(at);
	return true;
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalpha((unsigned char)text[length]))
		length++;
	return length;
}

/* One of these words, which have blanks between them. Returns its place among them, or UNSET. */
static int scan_word(const char **at, const char *words)
{
	const size_t length = word_length(*at);

	for (int place = 0; length && *words; place++) {
		if (strcspn(words, " ") == length && !strncasecmp(words, *at, length)) {
			*at += length;
			skip_blanks(at);
			return place;
		}
		words += strcspn(words, " ");
		words += *words == ' ';
	}
	return UNSET;
}

/* A day's or a month's name, whole or short. */
static int scan_name(const char **at, const char *whole, const char *abbreviated)
{
	const int place = scan_word(at, whole);

	return place == UNSET ? scan_word(at, abbreviated) : place;
}

static int scan_sign(const char **at)
{
	return scan_text(at, "-") || scan_text(at, "\u2212") ? -1 : scan_text(at, "+");
}

/* In the pattern, N is a number of one digit or two, and a digit is one of just that many. */
static bool scan_numbers(const char **at, const char *pattern, int *numbers)
{
	const char *next = *at;

	for (; *pattern; pattern++) {
		if (*pattern != 'N' && !isdigit(*pattern)) {
			if (*next++ != *pattern)
				return false;
			continue;
		}

		const size_t most = *pattern == 'N' ? 2 : *pattern - '0';
		const size_t length = MIN(strspn(next, DIGITS), most);

		if (length < (*pattern == 'N' ? 1 : most))
			return false;
		*numbers = 0;
		for (size_t i = 0; i < length; i++)
			*numbers = 10 * *numbers + *next++ - '0';
		numbers++;
	}
	if (isdigit((unsigned char)*next))
		return false;
	*at = next;
	return true;
}

/* In nanoseconds. */
static uint64_t scan_fraction(const char **at)
{
	uint64_t fraction = 0, place = SECOND;

	if ((**at == '.' || **at == ',') && isdigit((unsigned char)(*at)[1]))
		for (++*at; isdigit((unsigned char)**at); ++*at)
			fraction += (**at - '0') * (place /= 10);
	skip_blanks(at);
	return fraction;
}

/* A number that is too large stops growing just past LAST_SECOND. */
static bool scan_decimal(const char **at, int64_t *whole, uint64_t *fraction)
{
	if (!isdigit((unsigned char)**at))
		return false;
	for (*whole = 0; isdigit((unsigned char)**at); ++*at)
		*whole = MIN(10 * *whole + **at - '0', LAST_SECOND + 1);
	/* 1,500 may be a thousand and more. */
	*fraction = **at == ',' ? 0 : scan_fraction(at);
	return true;
}

static bool fail_unknown(struct error *error)
{
	return error_usage(error, "is not a time; try " EXAMPLES);
}

static uint64_t time_of(int64_t seconds, uint64_t fraction)
{
	return seconds < 0 ? 1 : MAX(MIN(seconds, LAST_SECOND) * SECOND + fraction, 1);
}

static bool parse_unix_time(const char *at, uint64_t *time, struct error *error)
{
	int64_t seconds;
	uint64_t fraction;

	if (!scan_decimal(&at, &seconds, &fraction) || *at)
		return fail_unknown(error);
	if (seconds > LAST_SECOND)
		return error_usage(error, "is too far ahead; give seconds, as in @1767165000.25");
	*time = time_of(seconds, fraction);
	return true;
}

/* In seconds; 0 if there is none. */
static double scan_unit(const char **at)
{
	static const struct {
		const char *names;
		double seconds;
	} units[] = {
		{ "us usec", 1e-6 },
		{ "ms msec", 1e-3 },
		{ "s sec secs second seconds", 1 },
		{ "m min mins minute minutes", MINUTE },
		{ "h hr hrs hour hours", HOUR },
		{ "d day days", DAY },
		{ "w week weeks", 7 * DAY },
		{ "month months", YEAR / 12.0 },
		{ "y year years", YEAR },
	};

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (scan_word(at, units[i].names) != UNSET)
			return units[i].seconds;
	return 0;
}

static bool is_relative(const char *at)
{
	int64_t whole;
	uint64_t fraction;

	return scan_sign(&at) || (scan_decimal(&at, &whole, &fraction) && scan_unit(&at) > 0);
}

/* Any numbers with units, as in 1h30m. */
static bool scan_length(const char **at, uint64_t *length, const char *examples,
			struct error *error)
{
	double seconds = 0, unit = 0;
	int64_t whole;
	uint64_t fraction;

	while (scan_decimal(at, &whole, &fraction)) {
		/* To journalctl it is months, but those never follow days or hours. */
		if (**at == 'M' && word_length(*at) == 1 && (unit == 0 || unit == YEAR))
			return error_usage(error,
					   "is ambiguous; for M, write either min or months");
		if ((unit = scan_unit(at)) == 0)
			return error_usage(error, "lacks a unit; try %s", examples);
		seconds += unit * ((double)whole + clock_seconds(fraction));
	}
	*length = (uint64_t)(MIN(seconds, (double)LAST_SECOND) * SECOND + 0.5);
	return true;
}

bool duration_parse(const char *text, uint64_t *length, struct error *error)
{
	static const char examples[] = "30s, 90m, 12h or 7d";

	skip_blanks(&text);

	const char *start = text;

	return scan_length(&text, length, examples, error) &&
	       ((text > start && !*text) ||
		error_usage(error, "is not a length of time; try %s", examples));
}

static bool parse_relative(const char *at, uint64_t now, uint64_t *time, struct error *error)
{
	int sign = scan_sign(&at);
	uint64_t length = 0;

	if (!isdigit((unsigned char)*at))
		return fail_unknown(error);
	if (!scan_length(&at, &length, "-90s, -1h30m or '2 days ago'", error))
		return false;
	if (!sign && scan_word(&at, "ago") != UNSET)
		sign = -1;
	else if (!sign && scan_word(&at, "left") != UNSET)
		sign = 1;
	if (*at)
		return fail_unknown(error);
	if (!sign)
		return error_usage(error, "is a length of time; for so long ago, put - before it");
	*time = sign > 0 ? MIN(now + length, INT64_MAX) : length < now ? now - length : 1;
	return true;
}

/* What was written, in any order. */
struct civil_time {
	int year, month, day, weekday, hour; /* or UNSET */
	int minute, second;
	uint64_t fraction;
	int days_after_yesterday; /* or UNSET */
	bool has_offset;
	int offset;	  /* east of UTC */
	const char *zone; /* or NULL: an abbreviation, up to the first that is no letter */
};

static bool has_date(const struct civil_time *civil)
{
	return civil->month != UNSET || civil->days_after_yesterday != UNSET;
}

static bool scan_clock(const char **at, struct civil_time *civil)
{
	const char *next = *at;
	const bool follows_t = has_date(civil) && scan_text(&next, "T");
	int n[3];

	if (scan_numbers(&next, "N:2:2", n) || (follows_t && scan_numbers(&next, "222", n))) {
		civil->second = n[2];
		civil->fraction = scan_fraction(&next);
	} else if (!scan_numbers(&next, "N:2", n)) {
		return false;
	}
	skip_blanks(&next);

	const int half = n[0] >= 1 && n[0] <= 12 ? scan_word(&next, "am pm") : UNSET;

	civil->hour = half == UNSET ? n[0] : n[0] % 12 + 12 * half;
	civil->minute = n[1];
	*at = next;
	return true;
}

static bool scan_date(const char **at, struct civil_time *civil)
{
	const char *next = *at;
	int n[3];

	civil->days_after_yesterday = scan_word(at, "yesterday today tomorrow");
	if (civil->days_after_yesterday != UNSET)
		return true;
	if (scan_numbers(at, "4-N-N", n) || scan_numbers(at, "4/N/N", n) ||
	    scan_numbers(at, "422", n)) {
		civil->year = n[0];
		civil->month = n[1];
		civil->day = n[2];
		return true;
	}

	const bool day_first = scan_numbers(&next, "N", n);

	skip_blanks(&next);

	const int month = scan_name(
		&next,
		"january february march april may june july august september october november december",
		"jan feb mar apr may jun jul aug sep oct nov dec");

	if (month == UNSET || (!day_first && !scan_numbers(&next, "N", n)))
		return false;
	civil->month = month + 1;
	civil->day = n[0];
	*at = next;
	return true;
}

static bool scan_zone(const char **at, struct civil_time *civil)
{
	const char *next = *at;
	const bool is_utc = scan_word(&next, "z utc gmt") != UNSET;
	const int sign = civil->hour == UNSET ? 0 : scan_sign(&next);
	int n[2] = {};

	if (!is_utc && !sign) {
		civil->zone = word_length(next) && civil->hour != UNSET ? next : NULL;
		*at += civil->zone ? strcspn(next, " \t") : 0;
		return civil->zone;
	}
	if (sign && !scan_numbers(&next, "N:2", n) && !scan_numbers(&next, "22", n)) {
		n[1] = 0;
		if (!scan_numbers(&next, "N", n))
			return false;
	}
	if (n[0] >= 24 || n[1] >= 60)
		return false;
	civil->has_offset = true;
	civil->offset = sign * (n[0] * HOUR + n[1] * MINUTE);
	*at = next;
	return true;
}

static bool scan_part(const char **at, struct civil_time *civil)
{
	int year;

	if (civil->weekday == UNSET && !has_date(civil)) {
		civil->weekday =
			scan_name(at, "sunday monday tuesday wednesday thursday friday saturday",
				  "sun mon tue wed thu fri sat");
		if (civil->weekday != UNSET)
			return true;
	}
	if (civil->year == UNSET && civil->month != UNSET && scan_numbers(at, "4", &year)) {
		civil->year = year;
		return true;
	}
	return (civil->hour == UNSET && scan_clock(at, civil)) ||
	       (!has_date(civil) && scan_date(at, civil)) ||
	       (!civil->has_offset && !civil->zone && scan_zone(at, civil));
}

static struct tm local_time(time_t time)
{
	struct tm local = {};

	tzset();
	localtime_r(&time, &local);
	return local;
}

static struct timestamp_text format_local(time_t time, bool with_offset)
{
	const struct tm local = local_time(time);
	struct timestamp_text result = {};

	strftime(result.text, sizeof(result.text), with_offset ? "%F %T%z" : "%F %T", &local);
	return result;
}

/*
 * What a reading of the local clock, given as if in UTC, stands for by the zone's offsets of the
 * day before and the day after. They differ where the clock was changed, and then both may be true,
 * or neither.
 */
struct readings {
	time_t times[2];
	bool is_true[2];
};

static struct readings readings_of(time_t clock)
{
	struct readings readings;

	for (size_t i = 0; i < COUNT_OF(readings.times); i++) {
		const long offset = local_time(i ? clock + DAY : clock - DAY).tm_gmtoff;

		readings.times[i] = clock - offset;
		readings.is_true[i] = local_time(clock - offset).tm_gmtoff == offset;
	}
	return readings;
}

static bool occurs_twice(const struct readings *readings)
{
	return readings->is_true[0] && readings->is_true[1] &&
	       readings->times[0] != readings->times[1];
}

static bool resolve_zone(const struct readings *readings, const char *zone, time_t *time,
			 struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(readings->times); i++) {
		const char *at = zone;

		*time = readings->times[i];
		if (readings->is_true[i] && scan_word(&at, local_time(*time).tm_zone) == 0 &&
		    *at != '/')
			return true;
	}
	return error_usage(
		error,
		"has '%.*s', which is not the local zone at that time; write UTC or an offset such as +01:00, or set TZ",
		(int)MIN(strcspn(zone, " \t"), 60), zone);
}

static bool resolve_local(const struct civil_time *civil, time_t clock, time_t *time,
			  struct error *error)
{
	const struct readings readings = readings_of(clock);
	const bool occurs = readings.is_true[0] || readings.is_true[1];

	if (civil->zone)
		return resolve_zone(&readings, civil->zone, time, error);
	/* A day has one start, even where the clock is changed at midnight. */
	*time = readings.times[occurs && !readings.is_true[0]];
	if (civil->hour == UNSET || (occurs && !occurs_twice(&readings)))
		return true;
	return error_usage(error, "%s; write '%s' or '%s'",
			   occurs ? "is ambiguous: it occurs twice, as the clock goes back"
				  : "never occurs, as the clock goes forward",
			   format_local(MIN(readings.times[0], readings.times[1]), true).text,
			   format_local(MAX(readings.times[0], readings.times[1]), true).text);
}

/* Its midnight, as if in UTC. What was not written is taken from today. */
static bool resolve_date(const struct civil_time *civil, time_t now, time_t *midnight,
			 struct error *error)
{
	struct tm date;

	now += civil->has_offset ? civil->offset : local_time(now).tm_gmtoff;
	if (civil->days_after_yesterday != UNSET)
		now += (time_t)(civil->days_after_yesterday - 1) * DAY;
	*midnight = now - now % DAY;
	gmtime_r(midnight, &date);
	if (civil->month != UNSET) {
		const int month = civil->month - 1;
		/* A log's Dec 31, read in January, is last year's. */
		const bool to_come = (month - date.tm_mon ?: civil->day - date.tm_mday) > 0;

		date.tm_year =
			civil->year == UNSET ? date.tm_year - to_come : civil->year - YEAR_BASE;
		date.tm_mon = month;
		date.tm_mday = civil->day;
		*midnight = timegm(&date);
		if (date.tm_mon != month || date.tm_mday != civil->day)
			return error_usage(
				error, "has a date that does not exist; the order is YYYY-MM-DD");
	}
	if (civil->weekday != UNSET && civil->weekday != date.tm_wday) {
		char text[64];

		strftime(text, sizeof(text), "%F is a %A", &date);
		return error_usage(error, "has the wrong weekday: %s; write the date alone", text);
	}
	return true;
}

static bool check_date_order(const char *at, struct error *error)
{
	static const char *const patterns[] = { "N/N/4", "N.N.4", "N-N-4" };
	int n[3];

	for (size_t i = 0; i < COUNT_OF(patterns); i++) {
		if (!scan_numbers(&at, patterns[i], n))
			continue;
		if (MAX(n[0], n[1]) <= 12 && n[0] != n[1])
			return error_usage(error,
					   "is ambiguous; write %04d-%02d-%02d or %04d-%02d-%02d",
					   n[2], n[0], n[1], n[2], n[1], n[0]);
		return error_usage(error, "has its year last; write %04d-%02d-%02d", n[2],
				   MIN(n[0], n[1]), MAX(n[0], n[1]));
	}
	if (scan_numbers(&at, "N/N", n) || scan_numbers(&at, "N-N", n) ||
	    scan_numbers(&at, "N.N", n))
		return error_usage(error,
				   "is ambiguous; write a date as YYYY-MM-DD, a time as HH:MM");
	return true;
}

static bool parse_civil(const char *at, uint64_t now, uint64_t *time, struct error *error)
{
	struct civil_time civil = {
		UNSET, UNSET, UNSET, UNSET, UNSET, .days_after_yesterday = UNSET
	};
	time_t clock, seconds;

	for (; *at; scan_text(&at, ",")) {
		if (!scan_part(&at, &civil))
			return check_date_order(at, error) && fail_unknown(error);
		skip_blanks(&at);
	}
	if (!has_date(&civil) && civil.hour == UNSET)
		return fail_unknown(error);
	if (civil.hour >= 24 || civil.minute >= 60 || civil.second >= 60)
		return error_usage(error,
				   "has a time of day that does not exist; the last is 23:59:59");
	if (!resolve_date(&civil, (time_t)(now / SECOND), &clock, error))
		return false;
	clock += MAX(civil.hour, 0) * HOUR + civil.minute * MINUTE + civil.second;
	seconds = clock - civil.offset;
	if (!civil.has_offset && !resolve_local(&civil, clock, &seconds, error))
		return false;
	*time = time_of(seconds, civil.fraction);
	return true;
}

bool timestamp_parse(const char *text, uint64_t now, uint64_t *time, struct error *error)
{
	int64_t whole;
	uint64_t fraction;

	skip_blanks(&text);

	const char *word = text, *number = text;

	if (scan_word(&word, "now") != UNSET && !*word) {
		*time = now;
		return true;
	}
	if (scan_decimal(&number, &whole, &fraction) && !*number)
		return error_usage(
			error,
			"is ambiguous, as a bare number; write 03:00 for a time of day, -3h for so long ago, 2026-12-31 for a date or @1767165000 for Unix time");
	if (scan_text(&text, "@"))
		return parse_unix_time(text, time, error);
	return (is_relative(text) ? parse_relative : parse_civil)(text, now, time, error);
}

struct timestamp_text timestamp_text(uint64_t time)
{
	const time_t seconds = (time_t)(time / SECOND);
	const struct readings readings = readings_of(seconds + local_time(seconds).tm_gmtoff);

	return format_local(seconds, occurs_twice(&readings));
}

bool timestamp_explain_miss(uint64_t since, uint64_t until, uint64_t first, uint64_t last,
			    struct error *error)
{
	return error_set(error, "no samples%s%s%s%s; the recording spans --since '%s' --until '%s'",
			 since ? " since " : "", since ? timestamp_text(since).text : "",
			 until ? " until " : "", until ? timestamp_text(until).text : "",
			 timestamp_text(first).text, timestamp_text(last + SECOND - 1).text);
}
