/* Times as the clock showed them, in the local zone. */
#pragma once

#include "core/base/common.h"

#include <time.h>

struct time_text {
	char text[48];
};

enum time_parts {
	TIME_DATE = 1, /* with its year, if that is not this one */
	TIME_MINUTES = 2,
	TIME_SECONDS = 4 | TIME_MINUTES,
};

struct tm local_time_of(uint64_t wall);
bool is_today(uint64_t wall);
/* "Jan 2 03:00:10". In an hour that the end of daylight saving repeats, the zone follows. */
struct time_text time_text_of(uint64_t wall, unsigned parts);
