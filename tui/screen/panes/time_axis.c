#include "tui/screen/panes/time_axis.h"

enum {
	MINUTE = 60,
	HOUR = 60 * MINUTE,
	DAY = 24 * HOUR,
	TICK_COLUMNS = 8, /* "|03:00" or "|Jan 12", and a space */
};

/* The seconds between labels. */
static int64_t tick_length(double column_seconds)
{
	static const int64_t lengths[] = { MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE,
					   HOUR,   2 * HOUR,   3 * HOUR,   6 * HOUR,	12 * HOUR };
	const double least = column_seconds * TICK_COLUMNS;

	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		if ((double)lengths[i] >= least)
			return lengths[i];
	return ((int64_t)(least / DAY) + 1) * DAY;
}

static int64_t local_seconds(uint64_t wall)
{
	return (int64_t)(wall / SECOND) + local_time_of(wall).tm_gmtoff;
}

/* The label of a column that lies between those Unix times; empty if it gets none. */
static struct time_text tick_text(uint64_t from, uint64_t to, int64_t length)
{
	const int64_t before = local_seconds(from), after = local_seconds(to);
	const uint64_t round = to - (uint64_t)(after % length) * SECOND;

	if (after / length > before / length)
		return time_text_of(round, local_seconds(round) % DAY ? TIME_MINUTES : TIME_DAY);
	/* The clock was set back. */
	if (after < before)
		return time_text_of(to, TIME_MINUTES);
	return (struct time_text){};
}

void time_axis_draw(const struct profile *profile, uint64_t start, uint64_t end, struct pen pen)
{
	const int left = pen.x;
	const double column = (double)(end - start) / pen_remaining(&pen);
	const int64_t length = tick_length(column / SECOND);
	uint64_t from = session_wall_time(profile->session, start);
	const uint64_t last = session_wall_time(profile->session, end);
	const bool dated = !is_today(from) || !is_today(last);

	/* The labels between them have the later dates. */
	pen_text(&pen, STYLE_FAINT, time_text_of(from, TIME_MINUTES | TIME_DATE * dated).text);
	pen_right(&pen, STYLE_FAINT, time_text_of(last, TIME_MINUTES).text);
	for (int x = left; x < pen.end; x++) {
		const uint64_t to = session_wall_time(profile->session,
						      start + (uint64_t)(column * (x - left + 1)));
		const struct time_text label = tick_text(from, to, length);

		from = to;
		if (!*label.text || x <= pen.x || x + 1 + text_columns(label.text) >= pen.end)
			continue;
		pen_take(&pen, x - pen.x);
		pen_printf(&pen, STYLE_FAINT, "%s%s", glyphs->edge, label.text);
	}
}
