#include "tests/unit/made_up_sysfs.h"

#include "sources/pmu/pmus.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <math.h>
#include <sys/stat.h>

#define TRACING "sys/kernel/tracing/events/"

/* Each is a path, a blank, and the file's text. */
// clang-format off
#define CORE_FORMATS(pmu) \
	DEVICES pmu "/format/event config:0-7,32-35", \
	DEVICES pmu "/format/umask config:8-15", \
	DEVICES pmu "/format/edge config:18", \
	DEVICES pmu "/format/inv config:23", \
	DEVICES pmu "/format/cmask config:24-31", \
	DEVICES pmu "/format/offcore_rsp config1:0-63", \
	DEVICES pmu "/format/ldlat config1:0-15"
#define BOX(pmu, type) \
	DEVICES pmu "/type " type, \
	DEVICES pmu "/cpumask 0,4", \
	DEVICES pmu "/format/event config:0-7", \
	DEVICES pmu "/format/umask config:8-15", \
	DEVICES pmu "/events/clockticks event=0x00"
#define MEMORY_BOX(pmu, type) \
	BOX(pmu, type), \
	DEVICES pmu "/events/cas_count_read event=0x04,umask=0x03", \
	DEVICES pmu "/events/cas_count_read.scale 6.103515625e-5", \
	DEVICES pmu "/events/cas_count_read.unit MiB"

static const char *const server[] = {
	"proc/sys/kernel/nmi_watchdog 1",
	DEVICES "cpu/type 4",
	CORE_FORMATS("cpu"),
	DEVICES "cpu/events/mem-loads event=0xcd,umask=0x1,ldlat=3",
	DEVICES "cpu/events/mem-stores event=0xcd,umask=0x2",
	DEVICES "cpu/events/needy event=0x11,cmask=?",
	MEMORY_BOX("uncore_imc_0", "20"),
	MEMORY_BOX("uncore_imc_1", "21"),
	MEMORY_BOX("uncore_imc_10", "22"),
	BOX("uncore_imc_free_running_0", "23"),
	BOX("uncore_cha_0", "24"),
	DEVICES "power/type 30",
	DEVICES "power/cpumask 0,4",
	DEVICES "power/format/event config:0-7",
	DEVICES "power/events/energy-pkg event=0x02",
	DEVICES "power/events/energy-pkg.scale 2.3283064365386962890625e-10",
	DEVICES "power/events/energy-pkg.unit Joules",
	TRACING "enable 0",
	TRACING "sched/sched_switch/id 316",
	TRACING "sched/sched_wakeup/id 318",
	NULL,
};

static const char *const hybrid[] = {
	"proc/sys/kernel/nmi_watchdog 1",
	DEVICES "cpu_core/type 4",
	DEVICES "cpu_core/cpus 0-3",
	CORE_FORMATS("cpu_core"),
	DEVICES "cpu_core/events/slots event=0x00,umask=0x4",
	DEVICES "cpu_core/events/topdown-retiring event=0x00,umask=0x80",
	DEVICES "cpu_core/events/topdown-be-bound event=0x00,umask=0x83",
	DEVICES "cpu_atom/type 10",
	DEVICES "cpu_atom/cpus 4-7",
	CORE_FORMATS("cpu_atom"),
	DEVICES "cpu_atom/events/topdown-retiring event=0xc2",
	DEVICES "cpu_lowpower/type 12",
	DEVICES "cpu_lowpower/cpus ",
	DEVICES "msr/type 11",
	DEVICES "msr/format/event config:0-63",
	DEVICES "msr/events/tsc event=0x00",
	NULL,
};

static const char *const arm[] = {
	DEVICES "armv8_pmuv3_0/type 8",
	DEVICES "armv8_pmuv3_0/cpus 0-7",
	BOX("hisi_sccl1_l3c0", "20"),
	BOX("hisi_sccl3_l3c1_0", "21"),
	BOX("hisi_sccl1_ddrc0", "22"),
	BOX("imx8_ddr0", "23"),
	BOX("arm_cmn_0", "24"),
	DEVICES "arm_cmn_0/format/type config:0-15",
	DEVICES "arm_cmn_0/format/eventid config:16-26",
	NULL,
};
// clang-format on

struct made_up_pmu made_up_pmu;
static char root[32];

static void write_file(const char *line)
{
	const char *blank = strchr(line, ' ');
	autofree char *path = mem_printf("%s/%.*s", root, (int)(blank - line), line);

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	autofclose FILE *file = fopen(path, "we");

	assert_non_null(file);
	fprintf(file, "%s\n", blank + 1);
}

static enum event_access probe(UNUSED struct pmu_host *host, const struct probe *members,
			       size_t count)
{
	const struct event_code *leader = &members[0].part->code;

	if (leader->type == EVENT_SOFTWARE)
		return made_up_pmu.access;
	if (members[0].part->uncore && made_up_pmu.access != ACCESS_FULL)
		return ACCESS_NONE;
	if (members[0].modifiers->levels_named && !members[0].modifiers->exclude_kernel &&
	    made_up_pmu.access != ACCESS_FULL)
		return ACCESS_NONE;
	/* As in the kernel, a topdown share cannot lead. */
	if (leader->type == EVENT_RAW && leader->config == 0x8000)
		return ACCESS_NONE;
	return count <= made_up_pmu.counters ? made_up_pmu.access : ACCESS_NONE;
}

static double tsc_frequency(UNUSED struct pmu_host *host)
{
	return made_up_pmu.tsc_frequency > 0 ? made_up_pmu.tsc_frequency : NAN;
}

static struct catalog *open_catalog(void)
{
	struct pmu_host *host = pmu_host_open(root);

	host->probe = probe;
	host->tsc_frequency = tsc_frequency;
	return catalog_create(host);
}

struct catalog *made_up_open(enum made_up_cpu cpu)
{
	static const char *const none[] = { NULL };
	static const char *const *const trees[] = { none, server, hybrid, arm };

	snprintf(root, sizeof(root), "/tmp/ptop-sysfs-XXXXXX");
	assert_non_null(mkdtemp(root));
	for (const char *const *line = trees[cpu]; *line; line++)
		write_file(*line);
	made_up_pmu = (struct made_up_pmu){ cpu == MADE_UP_NO_PMU ? 0 : 16, .access = ACCESS_FULL };
	return open_catalog();
}

struct catalog *made_up_reopen(struct catalog *catalog, const char *const *files)
{
	catalog_destroy(catalog);
	for (; files && *files; files++)
		write_file(*files);
	return open_catalog();
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

void made_up_close(struct catalog *catalog)
{
	catalog_destroy(catalog);
	assert_int_equal(nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

bool made_up_vendor_text(struct catalog *catalog, const char *text, struct error *error)
{
	autofree char *json = mem_strdup(text);

	for (char *quote = json; (quote = strchr(quote, '\''));)
		*quote = '"';
	return catalog_read_vendor_text(catalog, json, strlen(json), error);
}
