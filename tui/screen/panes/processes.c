#include "tui/screen/panes/processes.h"

#include "core/base/text.h"
#include "core/query/row_signals.h"

enum {
	TITLE_TAIL_WIDTH = 19, /* "idle in transaction" */
	TITLE_HEAD_MIN_WIDTH = 4,
};

static struct thread thread_of(const struct signal_row *process)
{
	const char *comm = process->texts[TEXT_COMM] ?: "";

	return (struct thread){ process->id,	      process->id,
				process->uid,	      .comm = comm,
				.process_comm = comm, .cgroup = process->texts[TEXT_CGROUP] };
}

struct listed_process process_of(const struct sample_pane *pane, const struct sample_entry *entry)
{
	if (entry->process)
		return (struct listed_process){ thread_of(entry->process), entry->process, 1 };

	const struct thread *thread = row_thread(entry->row);
	const struct short_lived_sums *sums = &pane->sums[entry->table == &pane->before];
	const struct idmap_entry *count = idmap_find(&sums->counts, thread->short_lived);

	if (!count || count->number < 2)
		return (struct listed_process){ *thread,
						row_process_signals(entry->table, entry->row), 1 };
	thread = idmap_pointer(&sums->named, thread->short_lived) ?: thread;
	return (struct listed_process){ *thread, .count = count->number };
}

struct census {
	struct short_lived_sums *sums;
	struct idmap lives, pids;
};

static void count_cell(const struct interval *interval, const struct cell *cell, void *context)
{
	struct census *census = context;
	struct thread *thread = &interval->threads.items[cell->thread];

	idmap_put(&census->pids, thread->pid);
	if (!thread->short_lived)
		return;
	if (!idmap_put(&census->lives, thread->life)->number++)
		idmap_put(&census->sums->counts, thread->short_lived)->number++;
	/* Between its fork and its exec, a process has its parent's name. */
	if (thread->short_lived == short_lived_id(thread->process_comm))
		idmap_put(&census->sums->named, thread->short_lived)->pointer = thread;
}

/* Only samples tell what ran in a function or on a CPU, or waited for a reason. */
static bool takes_whole_processes(const struct scope *scope)
{
	return !scope->cpus && !scope->dso && !scope->function && !scope->reason &&
	       !scope->caller && !scope->dsos && !scope->symbols && !scope->one_thread;
}

static void find_unsampled(struct sample_pane *pane, const struct idmap *sampled)
{
	const struct scope *scope = pane->table.query.scope;

	array_each(row, &pane->table.signals.rows) {
		const struct thread thread = thread_of(row);

		if (row->subject == SUBJECT_PROCESS && row->in_target && row->state != 'X' &&
		    !idmap_find(sampled, row->id) && scope_takes_thread(scope, &thread))
			array_push(&pane->quiet, row);
	}
}

static void take_census(struct sample_pane *pane, const struct table *table)
{
	struct census census = { .sums = &pane->sums[table == &pane->before] };

	if (table->query.keys == KEY_BIT(KEY_PROCESS) || table == &pane->table)
		query_each_cell(&table->query, count_cell, &census);
	if (table->query.keys != KEY_BIT(KEY_PROCESS))
		idmap_deinit(&census.sums->counts);
	if (table == &pane->table && takes_whole_processes(table->query.scope))
		find_unsampled(pane, &census.pids);
	idmap_deinit(&census.lives);
	idmap_deinit(&census.pids);
}

void processes_renew(struct sample_pane *pane)
{
	if (!pane->table.query.event)
		return;
	take_census(pane, &pane->table);
	if (pane->comparison.changes.count)
		take_census(pane, &pane->before);
}

static const char *name_of(const struct listed_process *process)
{
	return (process->signals ? process->signals->texts[TEXT_COMM] : NULL)
		       ?: process->thread.process_comm;
}

char *process_command(const struct listed_process *process, bool with_folder)
{
	const char *name = name_of(process);
	const char *line = (process->signals ? process->signals->texts[TEXT_CMDLINE] : NULL)
				   ?: process->thread.cmdline;

	if (process->count > 1)
		return mem_printf("%s %s%zu", name, glyphs->unicode ? "×" : "x", process->count);
	if (!line || !*line)
		return mem_strdup(name);

	const char *slash = memrchr(line, '/', strcspn(line, " "));

	if (slash && !with_folder && strchr("/.", *line))
		line = slash + 1;
	/* Other panes know it by its name, which it may have chosen itself. */
	return strstr(line, name) ? mem_strdup(line) : mem_printf("%s: %s", name, line);
}

/* A server that rewrites its own, as in "postgres: ... UPDATE waiting", ends it with its state. */
static void draw_title(const char *text, size_t name_length, struct pen *pen)
{
	const int spare = pen_remaining(pen) - TITLE_TAIL_WIDTH - text_columns(glyphs->ellipsis);
	const size_t head = MIN(name_length + 1, (size_t)MAX(spare, TITLE_HEAD_MIN_WIDTH));
	autofree char *start = mem_strndup(text, head);

	pen_text(pen, STYLE_PLAIN, start);
	pen_tail(pen, STYLE_PLAIN, text + head);
}

static void drop_folders(char *text)
{
	char *out = text;

	for (const char *word = text; *word;) {
		const size_t length = strcspn(word, " ");
		const char *end = word + length + (word[length] == ' ');
		const char *slash = *word == '/' ? memrchr(word, '/', length - 1) : NULL;
		const char *start = slash ? slash + 1 : word;

		memmove(out, start, end - start);
		out += end - start;
		word = end;
	}
	*out = '\0';
}

/* The first word that is neither an option nor a class path; or the end. */
static const char *skip_options(const char *word)
{
	for (size_t length; *word; word += length + (word[length] == ' ')) {
		length = strcspn(word, " ");
		if (length && *word != '-' && !memchr(word, ':', length))
			break;
	}
	return word;
}

void process_draw_command(const struct listed_process *process, struct pen *pen)
{
	autofree char *text = process_command(process, false);
	const size_t head = strcspn(text, " ");

	if (text_columns(text) <= pen_remaining(pen) || !head || !text[head]) {
		pen_text(pen, STYLE_PLAIN, text);
		return;
	}
	if (text[head - 1] == ':') {
		draw_title(text, head, pen);
		return;
	}

	char *arguments = text + head + 1;

	drop_folders(arguments);

	const char *operand = skip_options(arguments);

	/* An interpreter's options would hide its script or class. */
	if (*operand && operand - arguments > (pen_remaining(pen) - (int)head) / 2 &&
	    text_columns(text) > pen_remaining(pen))
		pen_printf(pen, STYLE_PLAIN, "%.*s %s %s", (int)head, text, glyphs->ellipsis,
			   operand);
	else
		pen_text(pen, STYLE_PLAIN, text);
}

char *process_crumb(const struct listed_process *process)
{
	return process->count > 1 ? mem_printf("short-lived %s", name_of(process))
				  : mem_printf("%s %d", name_of(process), process->thread.pid);
}

void process_narrow(const struct listed_process *process, struct scope *scope)
{
	if (process->count > 1) {
		scope->short_lived = process->thread.short_lived;
	} else {
		scope->one_process = true;
		scope->pid = process->thread.pid;
	}
}

void process_describe_row(const struct listed_process *process, struct description *description)
{
	const struct thread *thread = &process->thread;

	description->name = process_command(process, true);
	if (process->count > 1) {
		description->details =
			mem_printf("processes that each exited within %.0f s; Enter lists them",
				   clock_seconds(SHORT_LIFE));
		return;
	}

	autofree char *user = thread->uid == NO_ID ? NULL : mem_printf("  uid %d", thread->uid);

	description->details = mem_printf("pid %d%s%s%s", thread->pid, user ?: "",
					  thread->cgroup ? "  cgroup " : "", thread->cgroup ?: "");
}
