/*
 * There are no symbols to go by, so all of a file's code is one flow graph, which is walked twice.
 * The backward pass starts at each return. It finds the functions that never return, and the height
 * that the stack must have for the return to work. The forward pass starts at each function, and
 * tracks its frame. Where the two disagree, the frame is unknown.
 */
#include "sources/symbolize/cfi/code_analyzer.h"

#include "core/base/idmap.h"

enum {
	OP_LIMIT = 1 << 20,
	FRAME_LIMIT = 1 << 24,
	CLONE_OP_LIMIT = 16, /* from loading clone's number to the child's first call */
	LOOKAHEAD_LIMIT = 32,
	NO_OP = 0, /* the first op is always OP_OUTSIDE */

	ANY_HEIGHT = -1,
	NEVER_RETURNS = -2,
};

/* One for each op. It stands for the op's instruction, and for those without ops before it. */
struct flow_node {
	struct frame_shape shape;
	int32_t return_height; /* a height, ANY_HEIGHT or NEVER_RETURNS */
	bool is_called;
	bool is_last_call; /* to a function that seems never to return */
	uint32_t target;
	uint32_t first_source, next_source; /* a list of the ops that have this one as target */
};

struct flow_graph {
	const struct code_op *ops;
	struct flow_node *nodes;
	uint32_t count;
	ARRAY(uint32_t) work;
	ARRAY(uint32_t) calls; /* that the forward pass has reached and not yet passed */
};

static const struct frame_shape at_entry = { .reached = true };
static const struct frame_shape at_thread_entry = { .outermost = true, .reached = true };

void code_analyzer_add(struct code_ops *ops, enum user_abi abi, uint32_t offset, struct cursor code)
{
	ops->offset = offset;
	code_ops_add(ops, OP_OUTSIDE, 0);
	while (code.left && ops->list.count < OP_LIMIT)
		code_ops_read(ops, &code, abi);
	code_ops_add(ops, OP_END, 0);
}

static bool is_call(enum code_op_kind kind)
{
	return kind == OP_CALL || kind == OP_CALL_INDIRECT;
}

static bool goes_on(enum code_op_kind kind)
{
	return kind < OP_JUMP;
}

/* The first op at or after the offset; NO_OP if the offset is outside the code. */
static uint32_t op_at(const struct flow_graph *graph, uint64_t offset)
{
	uint32_t low = 0, high = graph->count;

	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;

		if (graph->ops[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low == graph->count || graph->ops[low].kind == OP_OUTSIDE ? NO_OP : low;
}

static void link_targets(struct flow_graph *graph)
{
	for (uint32_t i = 0; i < graph->count; i++) {
		const struct code_op *op = &graph->ops[i];
		struct flow_node *node = &graph->nodes[i];

		node->return_height = NEVER_RETURNS;
		if (op->kind < OP_CALL || op->kind > OP_JUMP)
			continue;
		node->target = op_at(graph, (int64_t)op->end + op->value);
		node->next_source = graph->nodes[node->target].first_source;
		graph->nodes[node->target].first_source = i;
		graph->nodes[node->target].is_called |= op->kind == OP_CALL;
	}
}

/* Whether the code saves a register or makes room for one, before it does anything else. */
static bool has_prologue(const struct flow_graph *graph, uint32_t index)
{
	for (int i = 0; i < LOOKAHEAD_LIMIT && graph->ops[index].kind == OP_BRANCH; i++)
		index++;
	return graph->ops[index].kind == OP_GROW && graph->ops[index].value > 0;
}

/*
 * A function outside the code, such as exit, is judged by what follows the calls to it. Another
 * function suggests that it never returns, and code that nothing else leads to suggests that it
 * does.
 */
static void find_last_calls(struct flow_graph *graph)
{
	struct idmap votes = {};

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct code_op *op = &graph->ops[i];
		const struct flow_node *next = &graph->nodes[i + 1];

		if (op->kind == OP_CALL)
			idmap_put(&votes, op->end + op->value)->number +=
				next->is_called || op[1].kind >= OP_TRAP
					? 1
					: -(!next->first_source && !has_prologue(graph, i + 1));
	}
	for (uint32_t i = 0; i < graph->count; i++) {
		const struct code_op *op = &graph->ops[i];

		graph->nodes[i].is_last_call =
			op->kind == OP_CALL &&
			(int64_t)idmap_find(&votes, op->end + op->value)->number > 0;
	}
	idmap_deinit(&votes);
}

static bool returns(const struct flow_graph *graph, uint32_t call)
{
	const struct flow_node *node = &graph->nodes[call];
	const int32_t callee = graph->nodes[node->target].return_height;

	return callee != NEVER_RETURNS && (!node->is_last_call || (node->target && !callee));
}

static int32_t add_to_height(int32_t height, int64_t change)
{
	return height >= 0 && height + change >= 0 && height + change < FRAME_LIMIT
		       ? (int32_t)(height + change)
		       : ANY_HEIGHT;
}

/* A node's height only gets more precise, so it is queued at most twice. */
static void require_height(struct flow_graph *graph, uint32_t index, int32_t height)
{
	int32_t *known = &graph->nodes[index].return_height;

	if (*known < 0 && height > *known) {
		*known = height;
		array_push(&graph->work, index);
	}
}

/* What the op requires on account of the one after it. */
static void pass_backward(struct flow_graph *graph, uint32_t index)
{
	const struct code_op *op = &graph->ops[index];
	int32_t height = graph->nodes[index + 1].return_height;

	if (height == NEVER_RETURNS || (is_call(op->kind) && !returns(graph, index)))
		return;
	if (op->kind == OP_GROW)
		height = add_to_height(height, -(int64_t)op->value);
	/* A call with no frame is more likely one that does not return, before another function. */
	if (op->kind == OP_SP_FROM_FP || op->kind == OP_LOSE_SP || (is_call(op->kind) && !height))
		height = ANY_HEIGHT;
	require_height(graph, index, height);
}

static void find_return_heights(struct flow_graph *graph)
{
	require_height(graph, NO_OP, 0); /* a jump out of the code is a tail call */
	for (uint32_t i = 0; i < graph->count; i++) {
		const enum code_op_kind kind = graph->ops[i].kind;

		if (kind == OP_RETURN || kind == OP_JUMP_INDIRECT || kind == OP_END)
			require_height(graph, i, kind == OP_RETURN ? 0 : ANY_HEIGHT);
	}
	while (graph->work.count) {
		const uint32_t index = graph->work.items[--graph->work.count];
		const struct flow_node *node = &graph->nodes[index];

		if (index && goes_on(graph->ops[index - 1].kind))
			pass_backward(graph, index - 1);
		for (uint32_t i = node->first_source; i; i = graph->nodes[i].next_source) {
			if (graph->ops[i].kind == OP_CALL)
				pass_backward(graph, i);
			else
				require_height(graph, i, node->return_height);
		}
	}
}

static void set_height(struct frame_shape *shape, int32_t height)
{
	shape->height = height;
	if (height >= 0 && height < shape->fp_slot)
		shape->fp_slot = shape->has_record = 0;
	if (height >= 0 && height < shape->link_slot)
		shape->link_slot = 0;
}

static struct frame_shape shape_after(struct frame_shape shape, const struct code_op *op)
{
	const int32_t slot = MAX(add_to_height(shape.height, -(int64_t)op->value), 0);

	switch (op->kind) {
	case OP_GROW:
		set_height(&shape, add_to_height(shape.height, op->value));
		break;
	case OP_SAVE_FP:
		shape.fp_slot = shape.fp_slot ?: slot;
		break;
	case OP_SAVE_LINK:
		shape.link_slot = shape.link_slot ?: slot;
		break;
	case OP_SET_FP:
		shape.has_record = slot && slot == shape.fp_slot;
		break;
	case OP_RESTORE_FP:
		/* The stack pointer is back at the record, whatever was done to it since. */
		if (shape.has_record)
			set_height(&shape, add_to_height(shape.fp_slot, op->value));
		shape.has_record = false;
		break;
	case OP_SP_FROM_FP:
		set_height(&shape, add_to_height(shape.has_record ? shape.fp_slot : ANY_HEIGHT,
						 -(int64_t)op->value));
		break;
	case OP_LOSE_SP:
		shape.height = ANY_HEIGHT;
		break;
	default:
		break;
	}
	return shape;
}

static bool fits(const struct flow_node *node, const struct frame_shape *shape)
{
	return node->return_height < 0 || shape->height < 0 || shape->height == node->return_height;
}

static void reach(struct flow_graph *graph, uint32_t index, const struct frame_shape *shape)
{
	struct flow_node *node = &graph->nodes[index];

	/* Code that returns has a caller, whatever runs into it. */
	if (index != NO_OP && !node->shape.reached && (!shape->outermost || node->return_height)) {
		node->shape = *shape;
		array_push(&graph->work, index);
	}
}

/* Whether the code saves the link register in a new frame, which only a function's start does. */
static bool saves_link(const struct flow_graph *graph, uint32_t index)
{
	const struct code_op *op = &graph->ops[index];

	return op[0].kind == OP_GROW &&
	       (op[1].kind == OP_SAVE_FP ? op[2] : op[1]).kind == OP_SAVE_LINK;
}

/* Calls are passed last: a jump is better proof that code belongs to a function. */
static void pass_forward(struct flow_graph *graph)
{
	while (graph->work.count || graph->calls.count) {
		const bool returned = !graph->work.count;
		const uint32_t index = returned ? graph->calls.items[--graph->calls.count]
						: graph->work.items[--graph->work.count];
		const struct code_op *op = &graph->ops[index];
		const struct flow_node *node = &graph->nodes[index];
		const struct frame_shape after = shape_after(node->shape, op);

		if (!is_call(op->kind)) {
			reach(graph, node->target, &after);
			if (goes_on(op->kind))
				reach(graph, index + 1, &after);
		} else if (!returned) {
			array_push(&graph->calls, index);
		} else if (returns(graph, index) && fits(&node[1], &after) &&
			   !saves_link(graph, index + 1)) {
			reach(graph, index + 1, &after);
		}
	}
}

/* The child of clone calls the thread's function on a new stack. */
static void find_thread_entry(struct flow_graph *graph, uint32_t from)
{
	bool cloned = false;

	for (uint32_t i = from; i < MIN(from + CLONE_OP_LIMIT, graph->count); i++) {
		const enum code_op_kind kind = graph->ops[i].kind;

		cloned |= kind == OP_SYSCALL;
		if (kind == OP_CALL_INDIRECT && cloned)
			reach(graph, i, &at_thread_entry);
		if (is_call(kind) || kind == OP_END)
			return;
	}
}

/* V8's builtins jump to such code after moving their return address, so it counts as a start. */
static bool begins_with_record(const struct flow_graph *graph, uint32_t index)
{
	const struct code_op *op = &graph->ops[index];

	return op[0].kind == OP_GROW && op[1].kind == OP_SAVE_FP && op[2].kind == OP_SET_FP &&
	       !op[2].value && !goes_on(op[-1].kind) && graph->nodes[index].return_height <= 0;
}

static void start_at_known_functions(struct flow_graph *graph, uint64_t entry)
{
	for (uint32_t i = 0; i < graph->count; i++) {
		if (graph->nodes[i].is_called || begins_with_record(graph, i))
			reach(graph, i, &at_entry);
		if (graph->ops[i].kind == OP_CLONE_NUMBER)
			find_thread_entry(graph, i);
	}
	reach(graph, op_at(graph, entry), &at_thread_entry);
	pass_forward(graph);
}

static bool has_frame(const struct frame_shape *shape)
{
	return shape->reached && (shape->height || shape->has_record);
}

/* The frame of known code that this code runs into with the stack untouched; or NULL. */
static const struct frame_shape *shape_ahead(const struct flow_graph *graph, uint32_t index)
{
	for (unsigned left = LOOKAHEAD_LIMIT; left && index != NO_OP; left--) {
		const struct flow_node *node = &graph->nodes[index];
		const enum code_op_kind kind = graph->ops[index].kind;

		if (node->shape.reached)
			return has_frame(&node->shape) ? &node->shape : NULL;
		if (kind == OP_BRANCH && has_frame(&graph->nodes[node->target].shape))
			return &graph->nodes[node->target].shape;
		if (kind <= OP_LOSE_SP || kind > OP_JUMP)
			break;
		index = kind == OP_JUMP ? node->target : index + 1;
	}
	return NULL;
}

/*
 * Code that no path is seen to reach is either a function that is called through a pointer, or a
 * case of a jump table, most likely of the last one before it. NULL if nothing tells which.
 */
static const struct frame_shape *guess_shape(const struct flow_graph *graph, uint32_t index,
					     const struct frame_shape *at_table, bool last_try)
{
	const struct flow_node *node = &graph->nodes[index];

	if (node->return_height == 0)
		return &at_entry;

	const struct frame_shape *ahead = shape_ahead(graph, index);

	if (ahead)
		return ahead;
	if (node->return_height > 0)
		return has_frame(at_table) ? at_table : NULL;
	if (has_prologue(graph, index))
		return last_try || !has_frame(at_table) ? &at_entry : NULL;
	if (!last_try)
		return NULL;
	return has_frame(at_table) ? at_table : &at_entry;
}

/* Code that is jumped to waits for the last try: a function after it may yet reach it. */
static void start_at_unreached_code(struct flow_graph *graph, bool last_try)
{
	struct frame_shape at_table = {};

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct flow_node *node = &graph->nodes[i];
		const enum code_op_kind kind = graph->ops[i].kind;

		if (!node->shape.reached && kind < OP_TRAP &&
		    (last_try || !node->first_source || !node->return_height)) {
			const struct frame_shape *shape =
				guess_shape(graph, i, &at_table, last_try);

			if (shape && fits(node, shape))
				reach(graph, i, shape);
			pass_forward(graph);
		}
		if (kind == OP_JUMP_INDIRECT && has_frame(&node->shape))
			at_table = node->shape;
		else if (kind == OP_OUTSIDE ||
			 (kind == OP_GROW && node->shape.reached && !node->shape.height))
			at_table = (struct frame_shape){};
	}
}

/* A call needs a frame, unless it is to a helper that does not mind the stack's alignment. */
static bool is_credible(const struct flow_graph *graph, uint32_t index)
{
	const struct flow_node *node = &graph->nodes[index];

	if (is_call(graph->ops[index].kind) && !node->shape.height)
		return node->target != NO_OP && graph->nodes[node->target].return_height == 0;
	return node->shape.height >= 0 && fits(node, &node->shape);
}

static bool same_shape(const struct frame_shape *a, const struct frame_shape *b)
{
	return a->height == b->height && a->fp_slot == b->fp_slot && a->link_slot == b->link_slot &&
	       a->has_record == b->has_record && a->outermost == b->outermost &&
	       a->reached == b->reached;
}

static void collect_spans(const struct flow_graph *graph, struct inferred_frames *frames)
{
	for (uint32_t i = 0; i < graph->count; i++) {
		struct frame_shape shape = graph->nodes[i].shape;
		const size_t count = frames->spans.count;
		struct inferred_span *last = count ? &frames->spans.items[count - 1] : NULL;

		if (shape.has_record)
			shape.height = ANY_HEIGHT;
		else if (!shape.outermost && !is_credible(graph, i))
			shape = (struct frame_shape){};
		if (last && same_shape(&last->shape, &shape))
			last->end = graph->ops[i].end;
		else if (!last || last->end < graph->ops[i].end)
			array_push(&frames->spans,
				   (struct inferred_span){ graph->ops[i].end, shape });
	}
	array_trim(&frames->spans);
}

void code_analyzer_run(struct code_ops *ops, uint64_t entry, struct inferred_frames *frames)
{
	if (!ops->list.count)
		return;

	autofree struct flow_node *nodes = mem_alloc(ops->list.count, sizeof(*nodes));
	struct flow_graph graph = { ops->list.items, nodes, .count = ops->list.count };

	link_targets(&graph);
	find_last_calls(&graph);
	find_return_heights(&graph);
	start_at_known_functions(&graph, entry);
	start_at_unreached_code(&graph, false);
	start_at_unreached_code(&graph, true);
	collect_spans(&graph, frames);
	array_free(&graph.work);
	array_free(&graph.calls);
	array_free(&ops->list);
}

static int compare_with_span(const void *key, const void *item)
{
	const uint64_t offset = *(const uint64_t *)key;
	const struct inferred_span *span = item;

	return offset < span[-1].end ? -1 : offset >= span[0].end;
}

static void build_row(const struct frame_shape *shape, const struct abi_registers *abi,
		      struct cfi_row_builder *row)
{
	const int32_t pushed = abi->link ? 0 : abi->word_size; /* by the call */
	const bool in_chain =
		shape->has_record && shape->fp_slot - shape->link_slot == abi->word_size;

	row->kind = in_chain ? FRAME_WITH_RECORD : FRAME_PLAIN;
	if (shape->has_record)
		cfi_add_cfa(row, abi->frame_pointer, shape->fp_slot + pushed);
	else
		cfi_add_cfa(row, abi->stack_pointer, shape->height + pushed);
	if (shape->fp_slot)
		cfi_add_op(row, CFI_RESTORE, abi->frame_pointer, -shape->fp_slot - pushed);
	if (abi->link && !shape->link_slot)
		cfi_add_return_register(row, abi->link);
	else
		cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, -shape->link_slot - pushed);
}

bool inferred_frames_row(const struct inferred_frames *frames, enum user_abi abi, uint64_t offset,
			 struct cfi_row_builder *row)
{
	if (!frames->spans.count)
		return false;

	/* The first span lies before the code. */
	const struct inferred_span *span =
		bsearch(&offset, frames->spans.items + 1, frames->spans.count - 1, sizeof(*span),
			compare_with_span);

	if (!span || !span->shape.reached)
		return false;
	row->inferred = true;
	if (span->shape.outermost)
		row->kind = FRAME_OUTERMOST;
	else
		build_row(&span->shape, abi_registers(abi), row);
	return true;
}
