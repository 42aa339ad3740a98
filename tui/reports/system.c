#include "tui/reports/system.h"

#include "core/base/numbers.h"

#include <math.h>

/* Percentages. */
#define NOTABLE_STALL 5.0
#define GRAVE_STALL 50.0
#define NOTABLE_SWAP 5.0 /* of the memory */

#define NOTABLE_SWAPPING (256.0 * 1024) /* bytes a second */

/* What is amiss outranks what is always there. */
enum {
	PRIORITY_QUIET,
	PRIORITY_LOAD,
	PRIORITY_MEMORY,
	PRIORITY_PRESSURE,
	PRIORITY_NOTABLE,
};

static const struct {
	const char *name;
	enum signal signal;
} stalls[STALL_COUNT] = {
	[STALL_CPU] = { "cpu", SIGNAL_CPU_PRESSURE },
	[STALL_MEMORY] = { "mem", SIGNAL_MEMORY_PRESSURE },
	[STALL_IO] = { "io", SIGNAL_IO_PRESSURE },
	[STALL_IOWAIT] = { "iowait", SIGNAL_IOWAIT },
	[STALL_STEAL] = { "steal", SIGNAL_STEAL },
	[STALL_INTERRUPTS] = { "irq", SIGNAL_INTERRUPT_TIME },
};

bool system_state_init(struct system_state *state, const struct span *span)
{
	CLEANUP(signal_table_deinit) struct signal_table sum = {};

	/* The other rows are many, and not needed. */
	array_each(interval, &span->intervals) {
		const struct signal_row *row =
			signal_table_find(&(*interval)->signals, SUBJECT_MACHINE, 0);

		if (row)
			signal_table_add(&sum, row);
	}

	const struct signal_row *machine = signal_table_find(&sum, SUBJECT_MACHINE, 0);

	*state = (struct system_state){
		.load = signal_value(machine, SIGNAL_LOAD),
		.memory = signal_value(machine, SIGNAL_MEMORY),
		.memory_total = signal_value(machine, SIGNAL_MEMORY_LIMIT),
		.swap = signal_value(machine, SIGNAL_SWAP),
		.swap_total = signal_value(machine, SIGNAL_SWAP_LIMIT),
		.swapped = signal_rate(machine, SIGNAL_SWAPPED_IN) +
			   signal_rate(machine, SIGNAL_SWAPPED_OUT),
	};
	for (enum stall stall = 0; stall < STALL_COUNT; stall++) {
		const double part =
			signal_rate(machine, stalls[stall].signal) /
			(stall < STALL_PRESSURES ? 1 : signal_value(machine, SIGNAL_CPUS));

		/* The kernel's accounts and ptop's clock are not read at one instant. */
		state->stalls[stall] = part > 1 ? 100 : 100 * part;
	}
	return machine;
}

static struct system_phrase *add_phrase(struct system_phrases *phrases, int priority)
{
	phrases->all[phrases->count].priority = priority;
	return &phrases->all[phrases->count++];
}

PRINTF_LIKE(2, 3) static void append(struct system_phrase *phrase, const char *format, ...)
{
	const size_t length = strlen(phrase->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase->text + length, sizeof(phrase->text) - length, format, arguments);
	va_end(arguments);
}

/* Nothing if it is unknown, or would print as zero. */
static void append_change(struct system_phrase *phrase, double change, int decimals)
{
	if (fabs(change) * pow(10, decimals) > 0.5)
		append(phrase, " (%c%s)", change < 0 ? '-' : '+',
		       number_fixed(fabs(change), decimals).text);
}

/* "mem 51/64 G" */
static void append_size(struct system_phrase *phrase, const char *name, double used, double total,
			double before)
{
	static const char units[] = "MGT";
	double unit = 1024 * 1024;
	size_t index = 0;

	for (; units[index + 1] && total >= 1000 * unit; index++)
		unit *= 1024;

	const int decimals = used < 9.95 * unit;

	if (isnan(used) || isnan(total)) {
		append(phrase, "%s -", name);
		return;
	}
	append(phrase, "%s %s/%s %c", name, number_fixed(used / unit, decimals).text,
	       number_fixed(total / unit, total < 9.95 * unit).text, units[index]);
	append_change(phrase, (used - before) / unit, decimals);
}

static void append_stall(struct system_phrase *phrase, enum stall stall,
			 const struct system_state *now, const struct system_state *before)
{
	const double percent = now->stalls[stall];

	append(phrase, "%s%s %s%s", *phrase->text ? " " : "", stalls[stall].name,
	       number_fixed(percent, 0).text, isnan(percent) ? "" : "%");
	append_change(phrase, percent - before->stalls[stall], 0);
	phrase->concern =
		fmax(phrase->concern, fmin(percent / GRAVE_STALL, isnan(percent) ? 0 : 1));
}

static void add_memory(struct system_phrases *phrases, const struct system_state *now,
		       const struct system_state *before)
{
	struct system_phrase *memory = add_phrase(phrases, PRIORITY_MEMORY);
	const bool swapping = now->swapped >= NOTABLE_SWAPPING;

	append_size(memory, "mem", now->memory, now->memory_total, before->memory);
	/* Only the last fifth is of concern. */
	memory->concern = fmax(5 * now->memory / now->memory_total - 4, 0);
	if (swapping || 100 * now->swap >= NOTABLE_SWAP * now->memory_total) {
		struct system_phrase *swap =
			add_phrase(phrases, swapping ? PRIORITY_NOTABLE : PRIORITY_QUIET);

		append_size(swap, "swap", now->swap, now->swap_total, before->swap);
		swap->concern = swapping;
	}
}

struct system_phrases system_phrases(const struct system_state *now,
				     const struct system_state *baseline)
{
	const struct system_state *before = baseline ?: now;
	struct system_phrases phrases = {};
	struct system_phrase *load = add_phrase(&phrases, PRIORITY_LOAD);
	bool has_pressure = false;

	append(load, "load %s", number_fixed(now->load, 1).text);
	append_change(load, now->load - before->load, 1);
	add_memory(&phrases, now, before);
	for (enum stall stall = 0; stall < STALL_PRESSURES; stall++)
		has_pressure |= !isnan(now->stalls[stall]);
	if (has_pressure) {
		struct system_phrase *pressure = add_phrase(&phrases, PRIORITY_PRESSURE);

		append(pressure, "stalled:");
		for (enum stall stall = 0; stall < STALL_PRESSURES; stall++)
			append_stall(pressure, stall, now, before);
	}
	for (enum stall stall = STALL_PRESSURES; stall < STALL_COUNT; stall++) {
		const bool notable = now->stalls[stall] >= NOTABLE_STALL;
		/* Where the pressure on storage is known, iowait says the same less well. */
		const bool repeats = stall == STALL_IOWAIT && !isnan(now->stalls[STALL_IO]);

		if (notable || !has_pressure)
			append_stall(add_phrase(&phrases, notable && !repeats ? PRIORITY_NOTABLE
									      : PRIORITY_QUIET),
				     stall, now, before);
	}
	return phrases;
}
