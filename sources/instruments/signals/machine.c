#include "sources/instruments/signals/machine.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"

#include <fcntl.h>
#include <sys/stat.h>

/* A CPU that loses less than this share of its time gets no row. */
#define NOTABLE_LOSS 0.05

/* Whether a FUSE server answers for the file. Only one that is on another device can be such. */
static bool is_covered(const char *proc, const char *name)
{
	autofree char *path = mem_printf("%s/%s", proc, name);
	struct statx folder, file;

	if (statx(AT_FDCWD, proc, AT_STATX_DONT_SYNC, 0, &folder) < 0 ||
	    statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &file) < 0 ||
	    (file.stx_dev_major == folder.stx_dev_major &&
	     file.stx_dev_minor == folder.stx_dev_minor))
		return false;

	autofree char *mounts = file_read("/proc/self/mountinfo");
	autofree char *device = mem_printf(" %u:%u ", file.stx_dev_major, file.stx_dev_minor);
	const char *line = mounts ? strstr(mounts, device) : NULL;
	const char *type = line ? strstr(line, " - ") : NULL;

	return !type || strncmp(type, " - fuse", strlen(" - fuse")) == 0;
}

static double read_pressure(const struct machine_signals *machine, const char *resource)
{
	autofree char *text = machine->covered_pressure
				      ? NULL
				      : file_read("%s/pressure/%s", machine->proc, resource);

	return pressure_seconds(text);
}

double machine_read_io_pressure(const struct machine_signals *machine)
{
	return read_pressure(machine, "io");
}

double machine_read_oom_kills(const struct machine_signals *machine)
{
	autofree char *text = file_read("%s/vmstat", machine->proc);

	return keyed_number(text, "oom_kill");
}

static void read_meminfo(const struct machine_signals *machine, double *values)
{
	autofree char *text = file_read("%s/meminfo", machine->proc);
	const double total = keyed_number(text, "MemTotal:");
	const double swap = keyed_number(text, "SwapTotal:");

	values[SIGNAL_MEMORY_LIMIT] = total * KIBIBYTE;
	values[SIGNAL_MEMORY] = (total - keyed_number(text, "MemAvailable:")) * KIBIBYTE;
	values[SIGNAL_ANON] =
		(keyed_number(text, "AnonPages:") + keyed_number(text, "Shmem:")) * KIBIBYTE;
	values[SIGNAL_SWAP_LIMIT] = swap * KIBIBYTE;
	values[SIGNAL_SWAP] = (swap - keyed_number(text, "SwapFree:")) * KIBIBYTE;
}

static void read_vmstat(const struct machine_signals *machine, double *values)
{
	autofree char *text = file_read("%s/vmstat", machine->proc);

	/* Only the machine's own shortage wakes kswapd. New kernels count a cgroup's as direct
	 * reclaim. */
	values[SIGNAL_RECLAIMED] = keyed_number(text, "pgsteal_kswapd") * page_bytes();
	values[SIGNAL_REFAULTED] = sum_known(keyed_number(text, "workingset_refault_file"),
					     keyed_number(text, "workingset_refault")) *
				   page_bytes();
	values[SIGNAL_SWAPPED_IN] = keyed_number(text, "pswpin") * page_bytes();
	values[SIGNAL_SWAPPED_OUT] = keyed_number(text, "pswpout") * page_bytes();
	values[SIGNAL_MAJOR_FAULTS] = keyed_number(text, "pgmajfault");
	values[SIGNAL_OOM_KILLS] = keyed_number(text, "oom_kill");
}

static void read_loadavg(const struct machine_signals *machine, double *values)
{
	autofree char *text = file_read("%s/loadavg", machine->proc);
	const char *point = text ? strchr(text, '.') : NULL;
	const char *slash = text ? strchr(text, '/') : NULL;

	if (point && slash) {
		values[SIGNAL_LOAD] = text_number(text) + text_number(point + 1) / 100;
		values[SIGNAL_THREADS] = text_number(slash + 1);
	}
}

static double read_run_delay(const struct machine_signals *machine)
{
	enum {
		RUN_DELAY = 8, /* after the CPU's number */
		FIELD_COUNT,
		FIRST_VERSION = 15
	};
	autofree char *text = file_read("%s/schedstat", machine->proc);
	uint64_t fields[FIELD_COUNT], sum = 0;

	if (!(keyed_number(text, "version") >= FIRST_VERSION))
		return NAN;
	for (const char *line = text; (line = strstr(line, "\ncpu")); sum += fields[RUN_DELAY]) {
		line += strlen("\ncpu");
		parse_numbers(line, fields, FIELD_COUNT);
	}
	return sum ? clock_seconds(sum) : NAN;
}

static struct signal_reading read_machine(const struct machine_signals *machine, size_t cpus,
					  uint64_t now)
{
	enum {
		/* With more, the lines of scheduling domains make /proc/schedstat too costly. */
		SCHEDSTAT_CPU_LIMIT = 64
	};
	struct signal_reading reading = reading_at(now);

	if (!machine->covered_meminfo)
		read_meminfo(machine, reading.values);
	if (!machine->covered_loadavg)
		read_loadavg(machine, reading.values);
	read_vmstat(machine, reading.values);
	if (cpus <= SCHEDSTAT_CPU_LIMIT)
		reading.values[SIGNAL_RUN_DELAY] = read_run_delay(machine);
	reading.values[SIGNAL_CPU_PRESSURE] = read_pressure(machine, "cpu");
	reading.values[SIGNAL_MEMORY_PRESSURE] = read_pressure(machine, "memory");
	reading.values[SIGNAL_IO_PRESSURE] = read_pressure(machine, "io");
	return reading;
}

static void keep_accounts(struct machine_signals *machine, const struct cpu_accounts *accounts)
{
	machine->accounts.all.count = 0;
	array_each(listed, &accounts->all)
		array_push(&machine->accounts.all, *listed);
}

void machine_signals_init(struct machine_signals *machine, const char *proc,
			  const struct cpu_accounts *accounts, uint64_t now)
{
	*machine = (struct machine_signals){
		.proc = proc,
		.covered_stat = is_covered(proc, "stat"),
		.covered_meminfo = is_covered(proc, "meminfo"),
		.covered_loadavg = is_covered(proc, "loadavg"),
		.covered_pressure = is_covered(proc, "pressure/io"),
	};
	machine->last = read_machine(machine, accounts->all.count, now);
	keep_accounts(machine, accounts);
}

void machine_signals_deinit(struct machine_signals *machine)
{
	array_free(&machine->accounts.all);
}

static double rise(uint64_t before, uint64_t after)
{
	return clock_seconds(after - MIN(before, after));
}

static void add_cpu(const struct cpu_account *before, const struct listed_cpu *listed,
		    const struct target *target, struct signal_row *sum, struct signal_table *table)
{
	const struct cpu_account *now = &listed->account;
	struct signal_row row = signal_row_of(SUBJECT_CPU, listed->cpu);

	row.seconds = sum->seconds;
	row.in_target = target_has_cpu(target, listed->cpu);
	row.values[SIGNAL_CPU_TIME] = rise(before->modes.user + before->modes.system,
					   now->modes.user + now->modes.system);
	row.values[SIGNAL_IOWAIT] = rise(before->iowait, now->iowait);
	row.values[SIGNAL_STEAL] = rise(before->stolen, now->stolen);
	row.values[SIGNAL_INTERRUPT_TIME] = rise(before->interrupts, now->interrupts);
	for (enum signal signal = 0; signal < SIGNAL_FIRST_LEVEL; signal++)
		row_add(sum, signal, row.values[signal]);
	if (fmax(row.values[SIGNAL_STEAL], row.values[SIGNAL_INTERRUPT_TIME]) >=
	    NOTABLE_LOSS * row.seconds)
		signal_table_add(table, &row);
}

struct signal_row machine_signals_read(struct machine_signals *machine,
				       const struct cpu_accounts *accounts,
				       const struct target *target, uint64_t now,
				       struct signal_table *table)
{
	const struct signal_reading reading = read_machine(machine, accounts->all.count, now);
	const struct cpu_accounts *old = &machine->accounts;
	struct signal_row row = signal_row_of(SUBJECT_MACHINE, 0);

	row.in_target = target_is_everything(target);
	reading_advance(&machine->last, &reading, &row);
	if (machine->covered_stat || !accounts->all.count)
		return row;
	row.values[SIGNAL_CPUS] = (double)accounts->all.count;
	array_each(listed, &accounts->all) {
		const size_t at = array_bisect(before, &old->all, before->cpu < listed->cpu);

		if (at < old->all.count && old->all.items[at].cpu == listed->cpu)
			add_cpu(&old->all.items[at].account, listed, target, &row, table);
	}
	keep_accounts(machine, accounts);
	return row;
}
