#include "core/query/line_shares.h"

struct line_counter {
	struct line_shares *shares;
	uint64_t function;
	bool with_callees;
	struct idmap positions; /* by line: its place among the shares, plus one */
	const struct interval *interval;
	uint32_t *innermost; /* for each of its stacks: the function's location, or NO_INDEX */
};

static void enter(struct line_counter *counter, const struct interval *interval)
{
	const struct stack *stacks = interval->stacks.items;
	uint32_t *innermost =
		mem_resize(counter->innermost, interval->stacks.count, sizeof(*innermost));

	for (size_t i = 0; i < interval->stacks.count; i++) {
		if (interval->answers->function_ids[stacks[i].location] == counter->function)
			innermost[i] = stacks[i].location;
		else
			innermost[i] = stacks[i].parent == NO_INDEX ? NO_INDEX
								    : innermost[stacks[i].parent];
	}
	counter->interval = interval;
	counter->innermost = innermost;
}

static void count_cell(const struct interval *interval, const struct cell *cell, void *context)
{
	struct line_counter *counter = context;
	struct line_shares *shares = counter->shares;

	if (interval != counter->interval)
		enter(counter, interval);

	const uint32_t location = counter->innermost[cell->stack];
	const bool is_leaf = location == cell_leaf(interval, cell).location;
	const struct thread *thread = &interval->threads.items[cell->thread];

	if (location == NO_INDEX)
		return;
	shares->user = (struct source_user){ thread->uid, thread->pid, thread->tid, interval->end };
	if (!is_leaf && !counter->with_callees)
		return;

	const struct frame *frame = interval->answers->frames[location];
	const uint32_t number = frame ? frame->line : 0;
	struct idmap_entry *position = idmap_put(&counter->positions, number);

	if (!position->number) {
		array_push(&shares->lines, (struct line_share){ .number = number });
		position->number = shares->lines.count;
	}

	struct line_share *line = &shares->lines.items[position->number - 1];

	amount_add(is_leaf ? &line->self : &line->callees, cell);
	amount_add(&shares->total, cell);
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(((const struct line_share *)left)->number,
		       ((const struct line_share *)right)->number);
}

void line_shares_init(struct line_shares *shares, const struct query *query,
		      const struct function *function)
{
	struct line_counter counter = { shares, function->id, .with_callees = query->children };

	*shares = (struct line_shares){ .user = { NO_ID, NO_ID, NO_ID, .time = 0 } };
	if (query->event)
		query_each_cell(query, count_cell, &counter);
	array_sort(&shares->lines, compare_numbers);
	idmap_deinit(&counter.positions);
	free(counter.innermost);
}

void line_shares_deinit(struct line_shares *shares)
{
	array_free(&shares->lines);
}
