/*
 * By default the compilers record a scope only at calls, polls and instructions that may trap. Any
 * other instruction gets the scope that is nearest along the flow of control. In a loop that is one
 * inside the loop, since nearly all passes stay there.
 */
#include "sources/symbolize/hotspot/frame_rules.h"

#include "sources/symbolize/flow/code_ops.h"

enum {
	VISIT_LIMIT = 1024,
	SLOW_PATH_STEPS = 48,
	LOOK_BACK_BYTES = 4096,
	/* C2 wraps a counted loop in another, of a few instructions, which has the poll. */
	OUTER_LOOP_STEPS = 32,
};

struct visit {
	uint32_t offset, distance;
	uint32_t lowest, highest; /* of the offsets on the way here */
	uint32_t scope;		  /* the first on the way here */
};

struct scope_search {
	const struct code_blob *blob;
	enum user_abi abi;
	uint32_t start, steps;
	struct code_ops ops;
	ARRAY(struct visit) visits; /* breadth first */
	struct idmap visited;
	uint32_t ahead; /* the first scope that was found */
	/* The shortest ways back to the start, without a scope and with one. */
	struct visit bare_loop, loop;
};

/* The last operation of the instruction. Its end is set even if there is none. */
static struct code_op read_instruction(struct scope_search *search, uint32_t offset)
{
	struct code_ops *ops = &search->ops;
	struct cursor code =
		cursor_over(search->blob->code + offset, search->blob->code_size - offset);

	search->steps++;
	ops->list.count = 0;
	ops->offset = offset;
	code_ops_read(ops, &code, search->abi);
	return ops->list.count ? ops->list.items[ops->list.count - 1]
			       : (struct code_op){ ops->offset, 0, OP_GROW };
}

static uint32_t target_of(const struct code_op *op)
{
	return op->end + op->value;
}

/* A check branches to a trap or a slow path, which comes to a call at once. That has its scope. */
static uint32_t scope_of_check(struct scope_search *search, const struct code_op *branch)
{
	uint32_t offset = target_of(branch);

	if (branch->kind != OP_BRANCH || offset <= branch->end)
		return 0;
	for (int i = 0; i < SLOW_PATH_STEPS && offset < search->blob->code_size; i++) {
		const struct code_op op = read_instruction(search, offset);

		if (op.kind == OP_CALL || op.kind == OP_CALL_INDIRECT)
			return debug_info_scope_at(&search->blob->info, op.end);
		if (op.kind > OP_CALL)
			break;
		offset = op.end;
	}
	return 0;
}

static uint64_t key_of(uint32_t offset, bool has_scope)
{
	return (uint64_t)offset << 1 | has_scope;
}

static void reach(struct scope_search *search, struct visit visit, uint32_t offset)
{
	struct visit *loop = visit.scope ? &search->loop : &search->bare_loop;

	visit.offset = offset;
	visit.lowest = MIN(visit.lowest, offset);
	visit.highest = MAX(visit.highest, offset);
	visit.distance++;
	if (offset == search->start && !loop->distance)
		*loop = visit;
	if (offset != search->start && offset < search->blob->code_size &&
	    !idmap_put(&search->visited, key_of(offset, visit.scope))->number++)
		array_push(&search->visits, visit);
}

static void step(struct scope_search *search, struct visit visit)
{
	const struct nmethod_info *info = &search->blob->info;
	const struct code_op op = read_instruction(search, visit.offset);
	const bool is_call = op.kind == OP_CALL || op.kind == OP_CALL_INDIRECT;
	const uint32_t of_call = is_call ? debug_info_scope_at(info, op.end) : 0;
	const uint32_t of_check = scope_of_check(search, &op);

	visit.scope = visit.scope ?: debug_info_scope_at(info, visit.offset) ?: of_call ?: of_check;
	search->ahead = search->ahead ?: visit.scope;
	if (op.kind < OP_JUMP && !of_call)
		reach(search, visit, op.end);
	if ((op.kind == OP_BRANCH && !of_check) || op.kind == OP_JUMP)
		reach(search, visit, target_of(&op));
}

/* The last before that offset, in the order of addresses. */
static uint32_t scope_behind(struct scope_search *search, uint32_t end)
{
	const struct pc_desc *desc = debug_info_previous(&search->blob->info, end);
	uint32_t offset = desc ? desc->offset : 0, scope = desc ? desc->scope : 0;

	if (end - offset > LOOK_BACK_BYTES)
		return 0;
	while (offset < end) {
		const struct code_op op = read_instruction(search, offset);

		scope = scope_of_check(search, &op) ?: scope;
		offset = op.end;
	}
	return scope;
}

/* For a loop with no scope inside. The checks that were hoisted out of it are on the way in. */
static uint32_t scope_before_loop(struct scope_search *search, const struct visit *loop)
{
	const uint32_t end = MIN(search->blob->code_size, loop->highest + LOOK_BACK_BYTES);

	for (uint32_t offset = loop->highest; offset < end;) {
		const struct code_op op = read_instruction(search, offset);

		/* The loop's own slow paths jump back into it too. */
		if (op.kind == OP_JUMP && target_of(&op) >= loop->lowest &&
		    target_of(&op) <= loop->highest && offset != search->start &&
		    !idmap_find(&search->visited, key_of(offset, false)))
			return scope_behind(search, offset);
		offset = op.end;
	}
	return scope_behind(search, search->start);
}

uint32_t nearest_scope(const struct code_blob *blob, enum user_abi abi, uint32_t offset,
		       uint32_t *steps)
{
	struct scope_search search = { blob, abi, .start = offset };
	uint32_t scope;

	if (offset < blob->code_size)
		array_push(&search.visits,
			   (struct visit){ offset, .lowest = offset, .highest = offset });
	for (size_t i = 0; i < MIN(search.visits.count, VISIT_LIMIT) && !search.loop.distance; i++)
		step(&search, search.visits.items[i]);

	const uint32_t bare = search.bare_loop.distance;

	if (search.loop.distance && (!bare || search.loop.distance <= bare + OUTER_LOOP_STEPS))
		scope = search.loop.scope;
	else if (bare)
		scope = scope_before_loop(&search, &search.bare_loop) ?: search.ahead;
	else
		scope = search.ahead ?: scope_behind(&search, offset);
	*steps += search.steps;
	array_free(&search.ops.list);
	array_free(&search.visits);
	idmap_deinit(&search.visited);
	return scope;
}
