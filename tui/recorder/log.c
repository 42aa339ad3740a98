#include "tui/recorder/log.h"

#include "core/base/text.h"
#include "core/base/worker.h"

enum {
	MOST_WAITING = 100
};

static struct pool pool = { "ptop-log", 1, .stuck_time = STUCK_TIME };
static _Atomic(unsigned) waiting;

struct log_job {
	struct job job;
	char *text;
};

static int write_text(void *text)
{
	return (int)write(STDERR_FILENO, text, strlen(text));
}

static void run(struct job *job, UNUSED const _Atomic(bool) *cancelled)
{
	thread_call_detachable(write_text, CONTAINER_OF(job, struct log_job, job)->text);
}

static void finish(struct job *job)
{
	struct log_job *line = CONTAINER_OF(job, struct log_job, job);

	free(line->text);
	free(line);
	waiting--;
}

void log_line(const char *format, ...)
{
	static const struct job_ops ops = { .run = run, .finish = finish };
	va_list arguments;

	if (waiting >= MOST_WAITING)
		return;
	va_start(arguments, format);

	autofree char *raw = mem_vprintf(format, arguments), *text = text_printable(raw);
	struct log_job *line = NEW(struct log_job);

	va_end(arguments);
	*line = (struct log_job){ { .ops = &ops }, mem_printf("ptop: %s\n", text) };
	waiting++;
	pool_submit(&pool, &line->job);
}

bool log_close(void)
{
	pool_settle(&pool);
	return pool_deinit(&pool, STUCK_TIME);
}
