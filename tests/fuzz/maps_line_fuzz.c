#include "core/base/memory.h"
#include "sources/procfs/process.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *line = mem_strndup((const char *)data, size);
	struct record_map map;

	if (process_parse_mapping(line, &map))
		assert(map.start < map.end && !strchr(map.path, '\n'));
	return 0;
}
