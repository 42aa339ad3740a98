#include "sources/procfs/system.h"

#include "core/base/text.h"
#include "core/topology/cpuset.h"
#include "sources/procfs/files.h"

#include <ctype.h>
#include <sys/resource.h>

void cpu_accounts_parse(struct cpu_accounts *accounts, const char *text)
{
	enum {
		CPU,
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		IRQ,
		SOFTIRQ,
		STEAL,
		GUEST,
		GUEST_NICE,
		FIELD_COUNT
	};
	uint64_t field[FIELD_COUNT];

	for (const char *line = text; line && (line = text_after(line, "cpu"));) {
		parse_numbers(line, field, FIELD_COUNT);
		if (isdigit((unsigned char)*line) && field[CPU] < CPU_LIMIT) {
			const struct cpu_account account = {
				.modes.user = (field[USER] + field[NICE]) * TICK,
				.modes.system =
					(field[SYSTEM] + field[IRQ] + field[SOFTIRQ]) * TICK,
				.modes.guest = (field[GUEST] + field[GUEST_NICE]) * TICK,
				.stolen = field[STEAL] * TICK,
				.idle = (field[IDLE] + field[IOWAIT]) * TICK,
				.iowait = field[IOWAIT] * TICK,
				.interrupts = (field[IRQ] + field[SOFTIRQ]) * TICK,
			};

			array_push(&accounts->all, (struct listed_cpu){ (int)field[CPU], account });
		}
		line = strchr(line, '\n');
		line = line ? line + 1 : NULL;
	}
}

struct cpu_accounts cpu_accounts_read(void)
{
	autofree char *text = file_read("/proc/stat");
	struct cpu_accounts accounts = {};

	cpu_accounts_parse(&accounts, text ?: "");
	return accounts;
}

int64_t kernel_clock_offset(void)
{
	autofree char *offsets = file_read("/proc/self/timens_offsets");
	const char *numbers = offsets ? text_after(offsets, "monotonic") : NULL;
	char *rest;

	if (!numbers)
		return 0;

	const int64_t seconds = strtoll(numbers, &rest, 10);

	return seconds * (int64_t)SECOND + strtoll(rest, NULL, 10);
}

size_t descriptor_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(limit.rlim_cur, INT32_MAX);
}

size_t descriptors_to_spare(void)
{
	const size_t limit = descriptor_limit(), reserve = CLAMP(limit / 8, 12, 256);
	struct id_list used = {};

	if (!directory_read_ids(&used, "/proc/self/fd"))
		return 0;

	const size_t spare = limit - MIN(used.all.count + reserve, limit);

	array_free(&used.all);
	return spare;
}
