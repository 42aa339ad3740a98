/* Times as the clock showed them, in the local zone. */
#pragma once

#include "core/base/common.h"

#include <time.h>

struct time_text {
	char text[48];
};

enum time_parts {
	TIME_MINUTES = 1,
	TIME_SECONDS = 2 | TIME_MINUTES,
	TIME_DAY = 4,
	TIME_DATE = 8 | TIME_DAY, /* with its year, if that is not this one */
};

struct tm local_time_of(uint64_t wall);
bool is_today(uint64_t wall);
/* "Jan 2 03:00:10". In an hour that the end of daylight saving repeats, the zone follows. */
struct time_text time_text_of(uint64_t wall, unsigned parts);
