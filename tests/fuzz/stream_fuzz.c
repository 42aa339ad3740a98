/*
 * A .ptop file, through a session to every kind of query and report. The input is the packets'
 * contents, as `zstd -dc` gives them, so that changes get past the checksums.
 */
#include "core/base/hash.h"
#include "core/findings/findings.h"
#include "core/query/baseline.h"
#include "core/query/calltree.h"
#include "core/query/line_shares.h"
#include "sources/stored/stored.h"
#include "tests/fuzz/fuzz.h"
#include "tui/reports/report.h"
#include "tui/reports/stream.h"

#include <assert.h>
#include <poll.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
	MAGIC_FIELD = 1, /* starts each packet */
	EVENTS_TRIED = 2,
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

static unsigned draw(unsigned *seed, size_t below)
{
	return (unsigned)((size_t)rand_r(seed) % below);
}

static void append(struct message *out, const uint8_t *bytes, size_t size)
{
	if (size)
		memcpy(array_extend(&out->bytes, size), bytes, size);
}

static uint64_t odd_number(unsigned *seed)
{
	return (UINT64_C(1) << draw(seed, 64) << draw(seed, 2)) + draw(seed, 3) - 1;
}

/* Changes one number of a packed list, and so keeps the rest in their rows. */
static void mutate_list(struct cursor list, unsigned *seed, struct message *out)
{
	const size_t at = draw(seed, list.left + 1);

	for (bool done = false; list.left;) {
		const uint64_t number = cursor_varint(&list);
		const bool now = !done && list.left <= at;

		message_add_varint(out, !now		? number
					: draw(seed, 2) ? odd_number(seed)
							: draw(seed, 16));
		done |= now;
	}
}

static void mutate_bytes(struct cursor bytes, struct message *out)
{
	enum {
		GROWTH = 32
	};

	array_reserve(&out->bytes, bytes.left + GROWTH);
	append(out, bytes.at, bytes.left);
	out->bytes.count = LLVMFuzzerMutate(out->bytes.items, bytes.left, bytes.left + GROWTH);
}

/* Changes, drops or repeats one field at some depth, and keeps the lengths around it true. */
static void mutate(struct cursor message, unsigned *seed, struct message *out)
{
	const uint8_t *start = message.at, *end = start + message.left, *from = start;
	const uint8_t *target = start + draw(seed, message.left + 1);
	struct message_field field = {};
	struct message inner = {};
	struct cursor rest = message;

	if (!message.left || !message_parse(message, &field, 1)) {
		if (draw(seed, 3))
			mutate_list(message, seed, out);
		else
			mutate_bytes(message, out);
		return;
	}
	/* Half the time a field is as likely as it is long. */
	for (unsigned seen = 0, evenly = draw(seed, 2); evenly && rest.left;) {
		const uint8_t *at = rest.at;

		message_next_field(&rest, &field);
		target = draw(seed, ++seen) ? target : at;
	}
	for (rest = message; message_next_field(&rest, &field) && rest.left && rest.at <= target;)
		from = rest.at;

	const unsigned choice = draw(seed, 24);

	append(out, start, (size_t)(from - start));
	if (choice == 0) {
		append(out, from, (size_t)(rest.at - from));
		append(out, from, (size_t)(rest.at - from));
	} else if (choice == 1 && field.bytes.at) {
		message_add_bytes(out, 1 + draw(seed, 16), field.bytes.at, field.bytes.left);
		append(out, from, (size_t)(rest.at - from));
	} else if (choice == 2) {
		message_add_number(out, 1 + draw(seed, 16), odd_number(seed));
		append(out, from, (size_t)(rest.at - from));
	} else if (choice > 3 && field.bytes.at) {
		(choice == 4 ? mutate_list : mutate)(field.bytes, seed, &inner);
		message_nest(out, (unsigned)field.tag, &inner);
	} else if (choice > 3) {
		message_add_number(out, (unsigned)field.tag, odd_number(seed));
	}
	append(out, rest.at, (size_t)(end - rest.at));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	CLEANUP(message_deinit) struct message changed = {};

	mutate(cursor_over(data, size), &seed, &changed);
	if (!changed.bytes.count || changed.bytes.count > most)
		return LLVMFuzzerMutate(data, size, most);
	memcpy(data, changed.bytes.items, changed.bytes.count);
	return changed.bytes.count;
}

/* At the writer's level, so that an index still finds what has not changed. */
static void write_frame(int file, const uint8_t *content, size_t size)
{
	static ZSTD_CCtx *context;
	autofree void *frame = mem_alloc(ZSTD_compressBound(size), 1);

	context = context ?: ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 5);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size = ZSTD_compress2(context, frame, ZSTD_compressBound(size), content, size);
	if (write(file, frame, size) != (ssize_t)size)
		abort();
}

static void write_frames(int file, const uint8_t *data, size_t size)
{
	struct cursor rest = cursor_over(data, size);
	const uint8_t *start = data, *at = data;

	for (struct message_field field; message_next_field(&rest, &field); at = rest.at)
		if (field.tag == MAGIC_FIELD && at > start) {
			write_frame(file, start, (size_t)(at - start));
			start = at;
		}
	write_frame(file, start, (size_t)(data + size - start));
}

static void visit_node(UNUSED const struct call_node *node, UNUSED size_t depth,
		       UNUSED void *context)
{
}

static void follow_function(const struct query *query, const struct row *row)
{
	struct query related = *query;
	struct function function;
	struct line_shares shares;
	struct table table;

	row_function(row, &function);
	related.relative = &function;
	for (related.relation = RELATION_CALLERS; related.relation <= RELATION_ITSELF;
	     related.relation++) {
		table_init(&table, &related);
		table_deinit(&table);
	}
	line_shares_init(&shares, query, &function);
	line_shares_deinit(&shares);
}

static void run_query(const struct query *query, enum key key, const struct span *baseline)
{
	autofree double *trends = mem_alloc(query->span->intervals.count, sizeof(*trends));
	struct query earlier = *query;
	struct comparison comparison;
	struct table table, before;

	earlier.span = baseline;
	table_init(&table, query);
	table_init(&before, &earlier);
	array_each(row, &table.rows)
		free(row_text(row, key, true));
	comparison_init(&comparison, &table, &before);
	comparison_deinit(&comparison);
	if (table.rows.count)
		query_trends(query, &table.rows.items[0].id, 1, trends);
	if (table.rows.count && query_is_by_function(query))
		follow_function(query, &table.rows.items[0]);
	table_deinit(&before);
	table_deinit(&table);
}

static void run_queries(const struct report *report, unsigned *seed)
{
	struct calltree tree;

	for (size_t i = 0; i < report->event_count; i++) {
		struct query query = { report->span, report->events[i], report->scope,
				       .grouping = report->grouping };

		for (enum key key = 0; key < KEY_COUNT; key++) {
			query.keys = KEY_BIT(key);
			query.children = query_is_by_function(&query) && draw(seed, 2);
			query.hottest = !query.children;
			query.signals = key == KEY_PROCESS;
			run_query(&query, key, report->baseline);
		}
		query.keys = KEY_BIT(KEY_FUNCTION);
		calltree_init(&tree, &query);
		calltree_visit(&tree, visit_node, NULL);
		calltree_deinit(&tree);
	}
}

/* What was read can be written again, as when a piece is cut out. */
static void write_reports(const struct report *report)
{
	autofclose FILE *out = fopen("/dev/null", "we");
	CLEANUP(message_deinit) struct message bytes = {};
	struct encoder *encoder = encoder_create(true);

	for (enum format format = 0; format < FORMAT_COUNT; format++)
		if (format != FORMAT_PTOP && (report->event_count || !format_is_of_stacks(format)))
			report_write(report, format, out);
	stream_add(encoder, report->session, report->selection, report->span, &bytes);
	encoder_end_file(encoder, &bytes);
	encoder_destroy(encoder);
}

static void use_span(struct report *report, const struct span *span, unsigned *seed)
{
	const struct scope scope = { .hide_kernel = !draw(seed, 8), .hide_user = !draw(seed, 8) };
	enum key key;

	do
		key = draw(seed, KEY_COUNT);
	while (key_table[key].internal || key == KEY_SYMBOL);
	report->span = span;
	report->scope = &scope;
	report->keys = (struct key_list){ { key, KEY_SYMBOL }, 1 + draw(seed, 2) };
	report->grouping = draw(seed, GROUPING_COUNT);
	run_queries(report, seed);
	write_reports(report);
	findings_mark(span);
	report->scope = NULL;
}

static void use_history(struct session *session, struct selection *selection, unsigned *seed)
{
	const struct span *all = &session_history(session)->all;
	const struct span first = { { all->intervals.items, 1, 0 } };
	struct report report = { session, selection, .baseline = &first, .demangle = true };

	if (!all->intervals.count)
		return;
	report.events = session_events(session, &report.event_count);
	report.event_count = MIN(report.event_count, EVENTS_TRIED);
	if (all->intervals.count == 1 || draw(seed, 2)) {
		use_span(&report, all, seed);
		return;
	}

	struct interval *merged = interval_merge(all->intervals.items[0], all->intervals.items[1],
						 draw(seed, 2) ? SIZE_MAX : 4096);

	use_span(&report, &(struct span){ { &merged, 1, 0 } }, seed);
	interval_release(merged);
}

static void read_all(struct source *source, struct notices *notices, unsigned *seed)
{
	struct session *session = session_start(&(struct session_options){
		.source = source,
		.notices = notices,
		.refresh = SECOND,
		.history_budget = 64 << 20,
		.excerpt = { 0, UINT64_MAX, .step = draw(seed, 4) ? 1 : UINT64_MAX },
	});
	struct pollfd ready = { .fd = session_fd(session), .events = POLLIN };

	while (!session_has_ended(session) && poll(&ready, 1, -1))
		session_update(session);
	session_settle(session);
	use_history(session, stored_selection(source), seed);
	if (session_destroy(session) != SESSION_DESTROYED)
		abort();
	source->destroy(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose int file = memfd_create("ptop", 0);
	autofree char *path = mem_printf("/proc/self/fd/%d", file);
	CLEANUP(opening_deinit) struct opening opening;
	unsigned seed = (unsigned)size; /* for the options */
	const struct stored_options options = { .notices = notices_create(),
						.grouping =
							draw(&seed, 4) ? GROUP_CPU : GROUPING_COUNT,
						.joins_chunks = draw(&seed, 2) };
	struct error error = {};

	write_frames(file, data, size);

	struct source *source = opening_init(&opening, path, &error) && opening.is_stored
					? stored_open(&opening, &options, &error)
					: NULL;

	assert(source || *error.text || !opening.is_stored);
	if (source)
		read_all(source, options.notices, &seed);
	notices_destroy(options.notices);
	return 0;
}
