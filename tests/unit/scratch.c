#include "tests/unit/scratch.h"

#include "core/base/memory.h"
#include "tests/unit/unit.h"

#include <string.h>

char folder[] = "/tmp/ptop-unit-XXXXXX";

int make_folder(void **state UNUSED)
{
	return !mkdtemp(folder);
}

int remove_folder(void **state UNUSED)
{
	shell("rm -r %s", folder);
	return 0;
}

void shell(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *command = mem_vprintf(format, arguments);
	va_end(arguments);
	assert_int_equal(system(command), 0);
}

void assert_has(const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text ?: "(null)", part);
}
