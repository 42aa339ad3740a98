/*
 * scale CPUS THREADS SYMBOLS [SAMPLES]: the core on a generated machine. With SAMPLES it takes that
 * many as fast as it can and prints its CPU seconds; without, it shows the screen.
 */
#include "core/base/clock.h"
#include "core/base/signals.h"
#include "tests/bench/generator.h"
#include "tui/cli/usage.h"
#include "tui/screen/screen.h"

#include <inttypes.h>
#include <locale.h>
#include <poll.h>

static int take_all(struct session *session)
{
	uint64_t samples = 0;

	while (!session_has_ended(session)) {
		poll(&(struct pollfd){ session_fd(session), POLLIN, 0 }, 1, -1);
		session_update(session);
	}

	const double seconds = clock_seconds(clock_read(CLOCK_PROCESS_CPUTIME_ID));

	array_each(interval, &session_history(session)->all.intervals)
		array_each(cell, &(*interval)->cells)
			samples += cell->samples;
	printf("%" PRIu64 " %f\n", samples, seconds);
	return EXIT_SUCCESS;
}

static int show(struct session *session)
{
	const struct screen_options options = { session, .scope = &(struct scope){},
						.grouping = GROUP_SOCKET, .window = 5 * SECOND,
						.demangle = true };
	struct error error;

	return screen_run(&options, &error) ? EXIT_SUCCESS : usage_report(&error);
}

int main(int argc, char **argv)
{
	if (argc < 4)
		usage_fail("usage: scale CPUS THREADS SYMBOLS [SAMPLES]");

	const bool live = argc == 4;
	const struct machine_size size = { (int)strtol(argv[1], NULL, 10),
					   (int)strtol(argv[2], NULL, 10),
					   (int)strtol(argv[3], NULL, 10) };
	const struct session_options options = {
		generator_open(size, live, live ? UINT64_MAX : strtoull(argv[4], NULL, 10)),
		generator_symbolizers(),
		notices_create(),
		.refresh = SECOND,
		.first_refresh = SECOND,
		.history_budget = history_budget_for(size.cpus),
	};

	setlocale(LC_CTYPE, "");
	signals_block(live);

	struct session *session = session_start(&options);
	const int status = live ? show(session) : take_all(session);

	session_destroy(session);
	return status;
}
