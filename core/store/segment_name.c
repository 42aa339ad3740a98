#include "core/store/segment_name.h"

#include "core/base/clock.h"

#include <inttypes.h>
#include <string.h>

enum {
	FEWEST_DIGITS = 8,
	MOST_DIGITS = 18,
};

struct segment_name segment_name_of(uint64_t number, uint64_t wall_start)
{
	const time_t seconds = (time_t)(wall_start / SECOND);
	struct segment_name name;
	char start[20];
	struct tm utc;

	strftime(start, sizeof(start), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));
	snprintf(name.text, sizeof(name.text), "%0*" PRIu64 "-%s.ptop", FEWEST_DIGITS, number,
		 start);
	return name;
}

bool segment_name_parse(const char *name, uint64_t *number)
{
	const size_t digits = strspn(name, "0123456789");
	int length = 0;

	sscanf(name + digits, "-%*8[0-9]T%*6[0-9]Z.ptop%n", &length);
	*number = strtoull(name, NULL, 10);
	return digits >= FEWEST_DIGITS && digits <= MOST_DIGITS &&
	       length == sizeof("-YYYYMMDDTHHMMSSZ.ptop") - 1 && !name[digits + length];
}
