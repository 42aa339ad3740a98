#include "sources/pmu/cpu_model.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/procfs/files.h"

#include <math.h>

#if defined(__x86_64__) || defined(__i386__)
/* The counter's value at a moment. The closest of a few tries, in case one is interrupted. */
static uint64_t read_tsc(uint64_t *time)
{
	uint64_t closest = UINT64_MAX, ticks = 0;

	for (int i = 0; i < 5; i++) {
		const uint64_t before = clock_read(CLOCK_MONOTONIC_RAW);
		const uint64_t now = __builtin_ia32_rdtsc();
		const uint64_t took = clock_read(CLOCK_MONOTONIC_RAW) - before;

		if (took < closest) {
			closest = took;
			ticks = now;
			*time = before + took / 2;
		}
	}
	return ticks;
}

/* Measured, because only some Intel CPUs state it. */
double cpu_tsc_frequency(void)
{
	static double frequency;
	uint64_t start = 0, end = 0;

	if (frequency == 0) {
		const uint64_t first = read_tsc(&start);

		nanosleep(&(struct timespec){ .tv_nsec = 2 * MILLISECOND }, NULL);
		const uint64_t ticks = read_tsc(&end) - first;

		frequency = round((double)ticks / clock_seconds(end - start) / 1e6) * 1e6;
	}
	return frequency;
}
#else
double cpu_tsc_frequency(void)
{
	return NAN;
}
#endif

static bool midr_matches(const char *own_text, const char *id)
{
	const uint64_t version = 0xf0000f; /* the variant, then the revision */
	uint64_t own, wanted;

	return text_to_u64(own_text, 16, &own) && text_to_u64(id, 16, &wanted) &&
	       (own & ~version) == (wanted & ~version) && (own & version) >= (wanted & version);
}

static const char *cpuinfo_value(const char *cpuinfo, const char *key)
{
	const char *line = strstr(cpuinfo, key), *colon = line ? strstr(line, ": ") : NULL;

	return colon ? colon + 2 : "";
}

static bool x86_matches(const char *cpuinfo, const char *id)
{
	const char *vendor = cpuinfo_value(cpuinfo, "\nvendor_id\t");
	autofree char *model =
		mem_printf("%.*s-%ld-%lX", (int)strcspn(vendor, "\n"), vendor,
			   strtol(cpuinfo_value(cpuinfo, "\ncpu family\t"), NULL, 10),
			   strtol(cpuinfo_value(cpuinfo, "\nmodel\t"), NULL, 10));
	autofree char *stepped = mem_printf(
		"%s-%lX", model, strtol(cpuinfo_value(cpuinfo, "\nstepping\t"), NULL, 10));

	return strcasecmp(id, model) == 0 || strcasecmp(id, stepped) == 0;
}

bool cpu_model_matches(const char *sysroot, const char *id)
{
	autofree char *midr =
		file_read("%s/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", sysroot);

	if (midr)
		return midr_matches(midr, id);
	autofree char *cpuinfo = file_read("%s/proc/cpuinfo", sysroot);

	return cpuinfo && x86_matches(cpuinfo, id);
}
