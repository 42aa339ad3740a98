#include "tui/cli/input_flags.h"

#include "core/base/text.h"
#include "tui/cli/usage.h"

#include <sys/stat.h>
#include <sys/utsname.h>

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
	scope->one_user = options->user;
	scope->uid = options->user ? options->uid : 0;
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
		{ "-u", scope->one_user }, { "-G", scope->cgroup });

	if (flag)
		usage_fail(
			"'%s' shapes a report, and a .ptop file holds everything; give it when you open the file with -i",
			flag);
}

static bool fit_perfdata(const struct options *options, struct error *error)
{
	const char *flag = FIRST_GIVEN({ "-u", options->user }, { "-G", options->cgroup },
				       { "--off-cpu", options->capture.off_cpu });

	if (flag)
		return error_usage(
			error,
			"'%s' is for live runs and .ptop files; narrow a perf.data by -e, -p, -t, -C, --comms, --dsos or --symbols",
			flag);
	if (options->batch && options->grouping_flag)
		return error_usage(
			error,
			"'%s' groups counters, and a perf.data has none; sort by cpu, core, socket, node or tid",
			options->grouping_flag);
	return true;
}

static bool is_this_host(const char *host)
{
	struct utsname own;

	return uname(&own) == 0 && text_equal(host, own.nodename);
}

static bool fit_stored(const struct options *options, const struct source *source,
		       const struct capture *capture, struct error *error)
{
	const bool copies = options->format == FORMAT_PTOP;
	const char *flag =
		FIRST_GIVEN({ "--symfs", options->symfs }, { "--debuginfod", options->debuginfod },
			    { "--no-interpreters", options->no_interpreters });
	uint64_t uid;

	if (flag)
		return error_usage(
			error,
			"'%s' changes how names are found, and a .ptop file has its names; give it when you record",
			flag);
	flag = FIRST_GIVEN({ "-e", copies && options->events.all.count },
			   { "--no-inline", copies && options->no_inline });
	if (flag)
		return error_usage(
			error,
			"'%s' shapes a report, and a .ptop file holds everything; give it when you open the file with -i",
			flag);
	if (options->capture.off_cpu && !capture->off_cpu)
		return error_usage(
			error,
			"'--off-cpu' asks for waits, and the recording has none; give it when you record");
	if (options->grouping == GROUP_THREAD && !capture->by_thread)
		return error_usage(
			error,
			"'--per-thread' asks for counters by thread, and the recording has none; use --sort tid");
	if (options->user && !text_to_u64(options->user, 10, &uid) && !is_this_host(source->host))
		return error_usage(
			error,
			"'-u' needs a uid, since the recording is from another machine, where %.100s may have another",
			options->user);
	return true;
}

bool input_flags_fit(const struct options *options, struct source *source, struct error *error)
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
	if (!options_check_wait_keys(options, capture, error))
		return false;
	return source->stored ? fit_stored(options, source, capture, error)
			      : fit_perfdata(options, error);
}
