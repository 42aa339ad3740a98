#include "sources/counting/accounts.h"

#include "core/base/text.h"
#include "core/topology/cpuset.h"
#include "sources/procfs/files.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>

/* Those that are missing read as 0. */
static void read_numbers(const char *text, uint64_t *numbers, size_t count)
{
	char *end;

	for (size_t i = 0; i < count; i++, text = end)
		numbers[i] = strtoull(text, &end, 10);
}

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
		FIELD_COUNT
	};
	uint64_t field[FIELD_COUNT];

	for (const char *line = text; line && (line = text_after(line, "cpu"));) {
		read_numbers(line, field, FIELD_COUNT);
		if (isdigit((unsigned char)*line) && field[CPU] < CPU_LIMIT) {
			const struct cpu_account account = {
				.modes.user = (field[USER] + field[NICE]) * TICK,
				.modes.system =
					(field[SYSTEM] + field[IRQ] + field[SOFTIRQ]) * TICK,
				.stolen = field[STEAL] * TICK,
				.idle = (field[IDLE] + field[IOWAIT]) * TICK,
			};

			array_push(&accounts->all, (struct listed_cpu){ (int)field[CPU], account });
		}
		line = strchr(line, '\n');
		line = line ? line + 1 : NULL;
	}
}

bool task_account_parse(struct task_account *account, const char *text)
{
	/* The fields after the state. */
	enum {
		PARENT,
		MINOR_FAULTS = 6,
		MAJOR_FAULTS = 8,
		USER = 10,
		SYSTEM,
		CHILDREN_USER,
		CHILDREN_SYSTEM,
		THREADS = 16,
		FIELD_COUNT
	};
	/* A name may hold brackets and blanks of its own. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	uint64_t field[FIELD_COUNT];

	if (!open || !close || close < open || strnlen(close, 3) < 3)
		return false;
	read_numbers(close + 3, field, FIELD_COUNT);
	*account = (struct task_account){
		.exited = close[2] == 'Z' || close[2] == 'X',
		.parent = (int)field[PARENT],
		.thread_count = (int)field[THREADS],
		.minor_faults = field[MINOR_FAULTS],
		.major_faults = field[MAJOR_FAULTS],
		.own = { field[USER] * TICK, field[SYSTEM] * TICK },
		.children = { field[CHILDREN_USER] * TICK, field[CHILDREN_SYSTEM] * TICK },
	};
	memcpy(account->comm, open + 1, MIN((size_t)(close - open - 1), sizeof(account->comm) - 1));
	return true;
}

bool task_account_read(struct task_account *account, int pid, int tid)
{
	autofree char *text = tid ? file_read("/proc/%d/task/%d/stat", pid, tid)
				  : file_read("/proc/%d/stat", pid);

	return text && task_account_parse(account, text);
}

bool task_exists(int pid, int tid)
{
	return tgkill(pid, tid, 0) == 0 || errno != ESRCH;
}
