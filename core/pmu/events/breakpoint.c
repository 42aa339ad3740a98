#include "core/pmu/events/breakpoint.h"

#include "core/base/text.h"

#include <inttypes.h>

enum {
	READ = 1,
	WRITE = 2,
	EXECUTE = 4,
	LONGEST = 8,
};

static const char letters[] = "rwx"; /* in the order of their bits */

bool breakpoint_parse(const char *address, const char *length, const char *access,
		      struct event_code *code, struct error *error)
{
	*code = (struct event_code){ .type = EVENT_BREAKPOINT };
	if (!text_to_u64(address, 0, &code->config1))
		return error_usage(error, "'%s' is no address; write one as in mem:0x1000",
				   address);
	for (const char *letter = access ? access : "rw"; *letter; letter++) {
		const char *known = strchr(letters, *letter);

		if (!known || strchr(letter + 1, *letter))
			return error_usage(error, "the access is r, w, rw or x, not '%s'", access);
		code->breakpoint_type |= READ << (known - letters);
	}
	code->config2 = code->breakpoint_type == EXECUTE ? sizeof(long) : sizeof(int);
	if (length &&
	    (!text_to_u64(length, 0, &code->config2) || !code->config2 || code->config2 > LONGEST))
		return error_usage(error, "the length is 1 to %d bytes, not '%s'", LONGEST, length);
	return true;
}

char *breakpoint_name(const struct event_code *code)
{
	return mem_printf("mem:0x%" PRIx64 "/%" PRIu64 ":%s%s%s", code->config1, code->config2,
			  code->breakpoint_type & READ ? "r" : "",
			  code->breakpoint_type & WRITE ? "w" : "",
			  code->breakpoint_type & EXECUTE ? "x" : "");
}
