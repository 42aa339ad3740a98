#include "sources/pmu/pmus.h"

#include "core/base/text.h"
#include "core/pmu/events/machine.h"
#include "sources/perf/probe.h"
#include "sources/pmu/cpu_model.h"
#include "sources/pmu/tracepoints.h"
#include "sources/procfs/files.h"

#include <dirent.h>
#include <math.h>

#define DEVICES "%s/sys/bus/event_source/devices"

struct sysfs_machine {
	struct machine machine;
	char *sysroot;
};

static const char *sysroot_of(struct machine *machine)
{
	return CONTAINER_OF(machine, struct sysfs_machine, machine)->sysroot;
}

typedef void visitor(const char *folder, const char *name, void *context);

/* In order of name, so that box 10 comes after box 9. */
static void visit_folder(const char *folder, visitor *visit, void *context)
{
	struct dirent **entries;
	const int count = scandir(folder, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			visit(folder, entries[i]->d_name, context);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

static void add_pmu(const char *folder, const char *name, void *context)
{
	struct pmu_list *pmus = context;
	struct pmu pmu = { .name = mem_strdup(name) };

	if ((pmu.cpus = file_read("%s/%s/cpumask", folder, name)))
		pmu.kind = PMU_UNCORE;
	else if ((pmu.cpus = file_read("%s/%s/cpus", folder, name)) || text_equal(name, "cpu"))
		pmu.kind = PMU_CORE;
	/* A kind of core that is all switched off must not make generic events fail. */
	if (pmu.kind == PMU_CORE && text_equal(pmu.cpus, ""))
		pmu_deinit(&pmu);
	else
		array_push(&pmus->all, pmu);
}

static void list_pmus(struct machine *machine, struct pmu_list *pmus)
{
	autofree char *folder = mem_printf(DEVICES, sysroot_of(machine));

	visit_folder(folder, add_pmu, pmus);
}

static void add_field(const char *folder, const char *name, void *pmu)
{
	autofree char *layout = file_read("%s/%s", folder, name);

	if (layout)
		pmu_add_field(pmu, name, layout);
}

static void add_alias(const char *folder, const char *name, void *context)
{
	static const char *const notes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	struct pmu *pmu = context;

	for (size_t i = 0; i < COUNT_OF(notes); i++)
		if (text_ends_with(name, notes[i]))
			return;
	char *terms = file_read("%s/%s", folder, name);

	if (!terms)
		return;
	autofree char *scale_text = file_read("%s/%s.scale", folder, name);
	const double scale = scale_text ? strtod(scale_text, NULL) : 1;
	const struct pmu_alias alias = {
		.name = mem_strdup(name),
		.terms = terms,
		.unit = isnormal(scale) ? file_read("%s/%s.unit", folder, name) : NULL,
		.scale = isnormal(scale) ? scale : 1,
	};

	array_push(&pmu->aliases, alias);
}

static void describe_pmu(struct machine *machine, struct pmu *pmu)
{
	autofree char *folder = mem_printf(DEVICES "/%s", sysroot_of(machine), pmu->name);
	autofree char *formats = mem_printf("%s/format", folder);
	autofree char *events = mem_printf("%s/events", folder);
	long type = -1; /* which no PMU has */

	file_read_number(&type, "%s/type", folder);
	pmu->type = (uint32_t)type;
	visit_folder(formats, add_field, pmu);
	visit_folder(events, add_alias, pmu);
}

static bool find_tracepoints(struct machine *machine, const char *subsystem, const char *name,
			     struct tracepoint_list *found, struct error *error)
{
	return tracepoints_find(sysroot_of(machine), subsystem, name, found, error);
}

/* Another machine's type numbers mean something else here. */
static enum event_access probe(struct machine *machine, const struct probe *members, size_t count)
{
	return *sysroot_of(machine) ? ACCESS_NONE : probe_group(members, count);
}

static double tsc_frequency(struct machine *machine)
{
	return *sysroot_of(machine) ? NAN : cpu_tsc_frequency();
}

static void read_slots(const char *folder, const char *name, void *slots)
{
	autofree char *text = file_read("%s/%s/caps/slots", folder, name);
	uint64_t number;

	if (text && text_to_u64(text, 0, &number) && number)
		*(double *)slots = (double)number;
}

static double pipeline_slots(struct machine *machine)
{
	autofree char *folder = mem_printf(DEVICES, sysroot_of(machine));
	double slots = NAN;

	visit_folder(folder, read_slots, &slots);
	return slots;
}

static bool has_persistent_memory(struct machine *machine)
{
	autofree char *table = mem_printf("%s/sys/firmware/acpi/tables/NFIT", sysroot_of(machine));

	return access(table, F_OK) == 0;
}

static bool is_cpu_model(struct machine *machine, const char *id)
{
	return cpu_model_matches(sysroot_of(machine), id);
}

static void destroy(struct machine *machine)
{
	struct sysfs_machine *self = CONTAINER_OF(machine, struct sysfs_machine, machine);

	free(self->sysroot);
	free(self);
}

struct catalog *catalog_open(const char *sysroot)
{
	struct sysfs_machine *self = NEW(struct sysfs_machine);

	self->sysroot = mem_strdup(sysroot);
	self->machine = (struct machine){
		.list_pmus = list_pmus,
		.describe_pmu = describe_pmu,
		.find_tracepoints = find_tracepoints,
		.probe = probe,
		.tsc_frequency = tsc_frequency,
		.pipeline_slots = pipeline_slots,
		.has_persistent_memory = has_persistent_memory,
		.is_cpu_model = is_cpu_model,
		.destroy = destroy,
	};
	return catalog_create(&self->machine);
}
