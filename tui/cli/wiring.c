#include "tui/cli/wiring.h"

#include "core/base/clock.h"
#include "core/base/signals.h"
#include "sources/live/live.h"
#include "sources/live/rights.h"
#include "sources/perfdata/perfdata.h"
#include "sources/pmu/pmus.h"
#include "sources/procfs/topology.h"
#include "sources/stored/stored.h"
#include "tui/cli/input_flags.h"

/* Time for some tens of samples and for the kernel's symbols to load. */
#define FIRST_PAINT (100 * MILLISECOND)

static bool choose_counters(struct wiring *wiring, const struct options *options,
			    struct error *error)
{
	array_each(path, &options->vendor_files.all)
		if (!catalog_read_vendor_files(wiring->catalog, *path, error))
			return false;
	wiring->selection = selection_create(wiring->catalog, wiring->topology);
	array_each(events, &options->counters.all)
		if (!selection_add_counters(wiring->selection, *events, error))
			return false;
	return selection_add_metrics(wiring->selection, options->metrics.all.items,
				     options->metrics.all.count, error);
}

static bool choose_sampled(const struct wiring *wiring, const struct options *options,
			   struct capture *capture, struct error *error)
{
	bool addresses = false;

	array_each(events, &options->events.all)
		if (!catalog_parse_events(wiring->catalog, *events, &capture->sampled, error))
			return false;
	array_each(event, &capture->sampled.all) {
		addresses |= event_has_data_address(event);
		/* Its innermost function is mostly memset, which says nothing. */
		if (event->keeps_pages && capture->stacks == STACKS_NONE)
			capture->stacks = STACKS_DWARF;
	}
	if (capture->data_addresses && !addresses)
		return error_usage(
			error,
			"sorting by 'symbol_daddr' or 'dcacheline' needs an event with data addresses; try -e page-faults");
	return true;
}

static enum command_output command_output(const struct options *options)
{
	if (!options->batch)
		return COMMAND_OUTPUT_HELD;
	return options->format == FORMAT_TEXT || !options_use_stdout(options)
		       ? COMMAND_SHARES_OUTPUT
		       : COMMAND_WRITES_TO_STDERR;
}

static bool open_live(struct wiring *wiring, const struct options *options, struct error *error)
{
	CLEANUP(capture_deinit) struct capture capture = options->capture;

	if (!rights_check_descriptors(error))
		return false;
	wiring->catalog = catalog_open("");
	wiring->catalog->metrics.notices = wiring->notices;
	wiring->topology = topology_read("", error);
	if (!wiring->topology || !choose_counters(wiring, options, error) ||
	    !choose_sampled(wiring, options, &capture, error))
		return false;
	/* A new selection already has room for the default event. */
	if (capture.sampled.all.count)
		capture.overcommits = !selection_make_room(wiring->selection, &capture.sampled);
	event_list_merge(&capture.counted, selection_events(wiring->selection));
	if (options->command) {
		wiring->command = command_prepare(options->command, command_output(options), error);
		if (!wiring->command)
			return false;
	}
	signals_block(!options->batch);

	const struct live_options live = {
		.tasks = { { { options->pids.items, options->pids.count, 0 } },
			   { { options->tids.items, options->tids.count, 0 } },
			   options->uid,
			   options->cgroup,
			   .no_inherit = options->no_inherit },
		.no_bpf = options->no_bpf,
		.no_interpreters = options->no_interpreters,
		.no_signals = options->no_signals,
		.command_name = options->command ? options->command[0] : NULL,
		.user_name = options->user,
		.cpus = options->scope.cpus,
		.command_pid = wiring->command ? command_pid(wiring->command) : 0,
		.command_is_target = wiring->command && !options_name_target(options),
		.needs_samples = options->batch,
		.refresh = options->refresh,
		.capture = &capture,
		.catalog = wiring->catalog,
		.topology = wiring->topology,
		.symbolizers = wiring->symbolizers,
		.notices = wiring->notices,
	};

	wiring->source = live_open(&live, error);
	return wiring->source;
}

static struct source *open_perfdata(const struct wiring *wiring, const struct options *options,
				    struct scanner *scanner, struct error *error)
{
	const struct perfdata_pipe pipe = { scanner->fd, scanner_peek(scanner, 0, 0) };
	const struct perfdata_options recording = {
		.path = options->recording,
		.event_lists = options->events.all.items,
		.event_list_count = options->events.all.count,
		.symbolizers = wiring->symbolizers,
		.notices = wiring->notices,
		.since = options->since,
		.until = options->until,
		.part_flag = input_flags_part(options),
		.pipe = scanner->is_pipe ? &pipe : NULL,
	};

	return perfdata_open(&recording, error);
}

/* The finest by which samples may be told apart by CPU. Far fewer cells are left without one. */
static enum grouping grouping_of_samples(const struct options *options)
{
	const unsigned keys_of_cpus =
		KEY_BIT(KEY_CPU) | KEY_BIT(KEY_CORE) | KEY_BIT(KEY_SOCKET) | KEY_BIT(KEY_NODE);

	if (!options->batch || options->format == FORMAT_PTOP || options->scope.cpus ||
	    key_list_bits(&options->keys) & keys_of_cpus)
		return GROUP_CPU;
	/* Text names the hottest function beside each row of counters. */
	return options->format == FORMAT_TEXT ? options->grouping : GROUP_GLOBAL;
}

static struct source *open_stored(struct wiring *wiring, const struct options *options,
				  struct opening *opening, struct error *error)
{
	const struct stored_options stored = {
		.event_lists = options->events.all.items,
		.event_list_count = options->events.all.count,
		.notices = wiring->notices,
		.since = options->since,
		.until = options->until,
		.follows = !options->batch,
		.no_signals = options->no_signals,
		.grouping = grouping_of_samples(options),
		.joins_chunks = options->has_delay && options->batch,
	};
	struct source *source = stored_open(opening, &stored, error);

	wiring->selection = source ? stored_selection(source) : NULL;
	return source;
}

static bool open_recording(struct wiring *wiring, const struct options *options,
			   struct error *error)
{
	CLEANUP(opening_deinit) struct opening opening;

	/* They may wait for a pipe, and Ctrl-C must work meanwhile. */
	if (opening_init(&opening, options->recording, error))
		wiring->source = opening.is_stored
					 ? open_stored(wiring, options, &opening, error)
					 : open_perfdata(wiring, options, &opening.scanner, error);
	signals_block(!options->batch);
	return wiring->source && input_flags_fit(options, wiring->source, wiring->selection, error);
}

/* One report of a recording needs intervals only to find where it starts or ends. */
static uint64_t interval_length(const struct options *options)
{
	enum {
		STEPS_IN_WINDOW = 200
	};

	if (!options->recording || !options->summary || options->refresh_limit)
		return options->refresh;
	return options_batch_window(options) / STEPS_IN_WINDOW ?: UINT64_MAX;
}

static struct excerpt first_excerpt(const struct options *options, const struct source *source)
{
	const struct marks *marks = source->marks;
	const uint64_t end = marks ? marks->all.items[marks->all.count - 1].end : 0;
	const uint64_t window = options->refresh_limit ? 0 : options_batch_window(options);
	struct excerpt excerpt = { window && window < end ? end - window : 0, UINT64_MAX,
				   .step = 1 };

	/* The screen chooses its own. */
	if (marks && !options->batch)
		return (struct excerpt){};
	if (options->format == FORMAT_PTOP && !options->has_delay && !options->summary)
		return excerpt;
	if (options->has_delay)
		excerpt.step = options->batch ? interval_length(options) : options->refresh;
	else if (options->batch && !options->refresh_limit)
		excerpt.step = interval_length(options);
	return excerpt;
}

/* A .ptop stream in a pipe is most often a live run on another machine. */
static bool is_like_live(const struct source *source)
{
	return source->live || (source->stored && !source->marks);
}

static size_t history_budget(const struct options *options, const struct source *source)
{
	enum {
		FOR_RECORDINGS = 512 << 20
	};

	if (options->batch)
		return SIZE_MAX;
	return is_like_live(source) ? history_budget_for(cpuset_count(&source->topology->cpus))
				    : FOR_RECORDINGS;
}

/* Where only the window is read, a summary of it can be merged as it comes. */
static uint64_t history_window(const struct options *options, const struct source *source)
{
	return source->marks && options->summary && !options->refresh_limit
		       ? 0
		       : options_batch_window(options);
}

bool wiring_open(struct wiring *wiring, const struct options *options, struct error *error)
{
	*wiring = (struct wiring){ .notices = notices_create() };
	wiring->symbolizers = symbolizers_create(&(struct symbolizers_options){
		options->symfs, options->recording, wiring->notices, !options->no_bpf });
	if (options->recording ? !open_recording(wiring, options, error)
			       : !open_live(wiring, options, error))
		return false;

	const struct session_options session = {
		.source = wiring->source,
		.symbolizers = symbolizers_factory(wiring->symbolizers),
		.notices = wiring->notices,
		.refresh = interval_length(options),
		.first_refresh =
			options->batch ? options->refresh : MIN(FIRST_PAINT, options->refresh),
		.refresh_limit = options->refresh_limit,
		.history_budget = history_budget(options, wiring->source),
		.history_window = history_window(options, wiring->source),
		.excerpt = first_excerpt(options, wiring->source),
		.debuginfod = options->debuginfod,
		.no_inline = options->no_inline,
	};

	wiring->session = session_start(&session);
	session_preload(wiring->session, options->early_keys, &options->scope);
	return !wiring->command || command_release(wiring->command, error);
}

int wiring_close(struct wiring *wiring, bool *stuck)
{
	const enum session_end end =
		wiring->session ? session_destroy(wiring->session) : SESSION_DESTROYED;
	const int status = wiring->command ? command_finish(wiring->command) : 0;

	*stuck = end != SESSION_DESTROYED;
	/* A child in a call that cannot be killed would keep the events open. */
	if (wiring->source && end != SESSION_COLLECTOR_STUCK)
		wiring->source->destroy(wiring->source);
	if (*stuck)
		return status;
	if (wiring->selection && wiring->catalog)
		selection_destroy(wiring->selection);
	if (wiring->catalog)
		catalog_destroy(wiring->catalog);
	if (wiring->topology)
		topology_destroy(wiring->topology);
	symbolizers_destroy(wiring->symbolizers);
	notices_destroy(wiring->notices);
	return status;
}

void wiring_exit_stuck(int status)
{
	/* A call that cannot be killed keeps our descriptors open, and a pipe's reader waiting. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	/* Exit handlers would tear down libraries that a stuck thread is still using. */
	_exit(status);
}
