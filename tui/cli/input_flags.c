#include "tui/cli/input_flags.h"

#include "core/base/text.h"
#include "tui/cli/usage.h"

#include <sys/stat.h>

#define ONLY_FOR_REPORTS                                                                           \
	"'%s' shapes a report, and a .ptop file holds everything; give it when you open the file with -i"

struct flag_use {
	const char *name;
	bool given;
};

static const char *first_given(const struct flag_use *flags, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (flags[i].given)
			return flags[i].name;
	return NULL;
}

#define FIRST_GIVEN(...)                                                                           \
	({                                                                                         \
		const struct flag_use flags_[] = { __VA_ARGS__ };                                  \
		first_given(flags_, COUNT_OF(flags_));                                             \
	})

const char *input_flags_part(const struct options *options)
{
	return FIRST_GIVEN({ "--since", options->since }, { "--until", options->until },
			   { "-n", options->refresh_limit },
			   { "--window", options_batch_window(options) });
}

static bool is_same_file(const struct stat *input, const char *path)
{
	struct stat other;

	return stat(path, &other) == 0 && input->st_dev == other.st_dev &&
	       input->st_ino == other.st_ino;
}

/* Whether the name is one by which a folder's recording is read: ptop's or perf's. */
static bool is_part_of_folder(const char *name)
{
	return format_of_path(name) == FORMAT_PTOP || text_equal(name, "data") ||
	       text_after(name, "data.");
}

static void check_output(const char *input, const char *output)
{
	autofree char *resolved = realpath(output, NULL) ?: mem_strdup(output);
	const char *name = basename(resolved);
	autofree char *folder = mem_printf("%.*s.", (int)(name - resolved), resolved);
	struct stat status;

	if ((text_equal(input, "-") ? fstat(STDIN_FILENO, &status) : stat(input, &status)) != 0)
		return;
	if (S_ISREG(status.st_mode) && is_same_file(&status, output))
		usage_fail("'-o' would overwrite the recording; give it another name");
	if (S_ISDIR(status.st_mode) && is_part_of_folder(name) && is_same_file(&status, folder))
		usage_fail("'-o' would change the recording in that folder; write to another one");
}

/* The recording has paths, and the folders of cgroups may be another machine's. */
static char *cgroup_path_of(const char *name)
{
	enum {
		SHORT_CONTAINER_ID = 12
	};
	const char *path = text_after(name, "/sys/fs/cgroup") ?: name;
	size_t length;

	if (!*name ||
	    (strlen(name) >= SHORT_CONTAINER_ID && !name[strspn(name, "0123456789abcdef")]))
		usage_fail("with -i, '-G' takes a cgroup's path; --sort cgroup lists them");
	path += strspn(path, "/");
	for (length = strlen(path); length && path[length - 1] == '/';)
		length--;
	return mem_printf("/%.*s", (int)length, path);
}

static void narrow_to_targets(struct options *options)
{
	struct scope *scope = &options->scope;

	if (options->pids.count > 1 || options->tids.count > 1)
		usage_fail("with -i, '-p' and '-t' take one id each; for more, use --sort pid");
	scope->one_process = options->pids.count;
	scope->pid = options->pids.count ? options->pids.items[0] : 0;
	scope->one_thread = options->tids.count;
	scope->tid = options->tids.count ? options->tids.items[0] : 0;
	scope->below_cgroup = options->cgroup;
	if (options->cgroup)
		scope->cgroup = options->cgroup_path = cgroup_path_of(options->cgroup);
}

void input_flags_check(struct options *options)
{
	const struct rate rate = options->capture.rate;
	const char *flag = FIRST_GIVEN(
		{ "--", options->command }, { "--counters", options->counters.all.count },
		{ "-M", options->metrics.all.count }, { "-F", rate.frequency },
		{ "-c", rate.period }, { "--pmu-events", options->vendor_files.all.count });

	if (flag)
		usage_fail(
			"'%s' is for live runs; with -i, narrow by --since, --until, -e, -p, -t, -C, --comms, --dsos or --symbols",
			flag);
	if (options->user)
		usage_fail(
			"'-u' is for live runs, since a recording lacks the users of brief processes; narrow by -G, -p or --comms");
	flag = FIRST_GIVEN({ "-s", options->keys.count }, { "-E", options->row_limit },
			   { options->grouping_flag, options->grouping_flag });
	if (flag && format_is_of_stacks(options->format))
		usage_fail("'%s' shapes a table, and %s has whole stacks; leave it out", flag,
			   format_name(options->format));
	if (options_batch_window(options) && !options->summary && options->has_delay &&
	    options->window < options->refresh)
		usage_fail("'--window' is shorter than a step of -d; give one of them");
	if (options->output)
		check_output(options->recording, options->output);
	narrow_to_targets(options);
}

void input_flags_check_stream(const struct options *options)
{
	const struct scope *scope = &options->scope;
	/* In a live run, some of these say what to measure. */
	const bool live = !options->recording;
	const char *flag = FIRST_GIVEN(
		{ "--comms", scope->comms }, { "--dsos", scope->dsos },
		{ "--symbols", scope->symbols }, { "-K", scope->hide_kernel },
		{ "-U", scope->hide_user }, { "-E", options->row_limit },
		{ "-s", options->keys.count && !(live && options->capture.data_addresses) },
		{ "--no-demangle", !options->demangle },
		{ options->grouping_flag,
		  options->grouping_flag && !(live && options->grouping == GROUP_THREAD) },
		{ "--window", live && options->window }, { "-p", scope->one_process },
		{ "-t", scope->one_thread }, { "-C", !live && scope->cpus },
		{ "-G", scope->cgroup });

	if (flag)
		usage_fail(ONLY_FOR_REPORTS, flag);
}

static bool fit_perfdata(const struct options *options, struct error *error)
{
	if (options->cgroup)
		return error_usage(
			error,
			"'-G' is for live runs and .ptop files; narrow a perf.data by -p, -t, -C or --comms, or sort it by cgroup");
	if (options->capture.off_cpu)
		return error_usage(
			error,
			"'--off-cpu' is for live runs and .ptop files; for perf's waits, use -e offcpu-time");
	return true;
}

static bool fit_stored(const struct options *options, const struct capture *capture,
		       struct error *error)
{
	const char *flag =
		FIRST_GIVEN({ "--symfs", options->symfs }, { "--debuginfod", options->debuginfod },
			    { "--no-interpreters", options->no_interpreters });

	if (flag)
		return error_usage(
			error,
			"'%s' changes how names are found, and a .ptop file has its names; give it when you record",
			flag);
	flag = FIRST_GIVEN({ "-e", options->events.all.count },
			   { "--no-inline", options->no_inline });
	if (flag && options->format == FORMAT_PTOP)
		return error_usage(error, ONLY_FOR_REPORTS, flag);
	flag = FIRST_GIVEN({ "--off-cpu", options->capture.off_cpu && !capture->off_cpu },
			   { "--per-thread", options->capture.by_thread && !capture->by_thread });
	if (flag)
		return error_usage(
			error, "'%s' asks for what the recording lacks; give it when you record",
			flag);
	return true;
}

bool input_flags_fit(const struct options *options, struct source *source, bool has_counters,
		     struct error *error)
{
	const struct capture *capture = source->capture(source);

	if (options->stacks_flag && !capture_has_stacks(capture))
		return error_usage(
			error, "'%s' asks for stacks, and the recording has none; record with -g",
			options->stacks_flag);
	if (text_equal(options->stacks_flag, "--call-graph") &&
	    capture->stacks != options->capture.stacks)
		return error_usage(
			error,
			"'--call-graph' names another method than the recording's; leave it out");
	/* The screen groups samples instead. */
	if (options->grouping_flag && options->batch && !has_counters)
		return error_usage(
			error,
			"'%s' groups counters, and the recording has none; sort by cpu, core, socket, node or tid",
			options->grouping_flag);
	return options_check_wait_keys(options, capture, error) &&
	       (source->stored ? fit_stored(options, capture, error)
			       : fit_perfdata(options, error));
}
