#include "tui/screen/state/time_text.h"

#include "core/base/clock.h"

struct tm local_time_of(uint64_t wall)
{
	const time_t seconds = (time_t)(wall / SECOND);
	struct tm local = {};

	localtime_r(&seconds, &local);
	return local;
}

bool is_today(uint64_t wall)
{
	const struct tm then = local_time_of(wall), now = local_time_of(wall_now());

	return then.tm_year == now.tm_year && then.tm_yday == now.tm_yday;
}

/* Whether the clock shows this time at another moment too. */
static bool is_repeated(uint64_t wall)
{
	const uint64_t reach = SECOND * 3 * 3600; /* more than any zone's change */
	const long offset = local_time_of(wall).tm_gmtoff;
	const long others[] = { local_time_of(wall - reach).tm_gmtoff,
				local_time_of(wall + reach).tm_gmtoff };

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (others[i] != offset &&
		    local_time_of(wall + (offset - others[i]) * SECOND).tm_gmtoff == others[i])
			return true;
	return false;
}

struct time_text time_text_of(uint64_t wall, unsigned parts)
{
	const struct tm local = local_time_of(wall);
	const bool with_year = (parts & TIME_DATE) == TIME_DATE &&
			       local.tm_year != local_time_of(wall_now()).tm_year;
	struct time_text result = {};
	char date[16] = "", clock[16] = "";

	if (parts & TIME_DAY)
		strftime(date, sizeof(date), with_year ? "%b %-d %Y" : "%b %-d", &local);
	if (parts & TIME_MINUTES)
		strftime(clock, sizeof(clock), (parts & TIME_SECONDS) == TIME_SECONDS ? "%T" : "%R",
			 &local);

	const bool zoned = *clock && is_repeated(wall);

	snprintf(result.text, sizeof(result.text), "%s%s%s%s%.8s", date, *date && *clock ? " " : "",
		 clock, zoned ? " " : "", zoned ? local.tm_zone : "");
	return result;
}
