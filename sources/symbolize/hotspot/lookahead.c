/*
 * Follows the code from a place until its frame is known: at a return, a jump out of the blob, or a
 * call that has a PcDesc. What the instructions on the way do to the stack gives the rule.
 */
#include "sources/symbolize/hotspot/frame_rules.h"

#include "sources/symbolize/flow/code_ops.h"

enum {
	WORD = 8,
	STEP_LIMIT = 8192,
	X86_POP_SIZE_LIMIT = 2,
	FRAME_LIMIT = 1 << 20,
};

/* A value, as an offset from what a register held at the start. */
struct relative {
	uint8_t base; /* NO_REGISTER if it is unknown */
	int64_t offset;
};

struct path {
	uint32_t start, offset; /* of the instruction at hand, and of the next */
	struct relative sp, fp;
	struct relative saved, restored; /* the frame pointer's first and last slots */
	struct relative last_saved,
		saved_fp; /* a barrier may build a frame of its own on the way */
	bool popped;	  /* the last change to the stack was a pop of some other register */
};

struct lookahead {
	const struct code_blob *blob;
	enum user_abi abi;
	struct code_ops ops;
	ARRAY(struct path) pending;
	struct idmap visited; /* the targets of jumps */
	uint32_t steps;
	struct frame_rule rule;
	bool has_exit; /* the rule comes from a jump out of a stub */
};

static struct relative plus(struct relative value, int64_t offset)
{
	return (struct relative){ value.base, value.offset + offset };
}

static bool is_same(struct relative a, struct relative b)
{
	return a.base != NO_REGISTER && a.base == b.base && a.offset == b.offset;
}

/* The slot is that from which the caller's frame pointer will be loaded. */
static bool conclude(struct lookahead *look, const struct path *path, struct relative cfa,
		     struct relative slot)
{
	struct frame_rule rule = frame_rule_at_entry(look->abi, RULE_PLAIN);

	if (cfa.base == NO_REGISTER || cfa.offset < 0 || cfa.offset > FRAME_LIMIT)
		return false;
	if (slot.base != NO_REGISTER && !is_same(slot, path->saved)) {
		if (slot.base != cfa.base || slot.offset >= cfa.offset ||
		    slot.offset < -FRAME_LIMIT)
			return false;
		rule.fp_slot = (int32_t)(slot.offset - cfa.offset);
		rule.return_register = NO_REGISTER;
		if (look->abi == ABI_ARM64) /* the two are saved as a pair */
			rule.return_slot = rule.fp_slot + WORD;
	}
	rule.base = cfa.base;
	rule.offset = (int32_t)cfa.offset;
	look->rule = rule;
	return true;
}

static bool conclude_at_exit(struct lookahead *look, const struct path *path)
{
	return conclude(look, path, plus(path->sp, look->abi == ABI_ARM64 ? 0 : WORD),
			path->restored);
}

/*
 * A stub may jump to another with its frame in place, so a return is worth more. One that goes to
 * an exception's handler pops the return address first.
 */
static void note_stub_exit(struct lookahead *look, struct path path, const struct code_op *op)
{
	if (op->kind == OP_JUMP_INDIRECT && path.popped)
		path.sp = plus(path.sp, -WORD);
	look->has_exit = look->has_exit || conclude_at_exit(look, &path);
}

static bool is_new(struct lookahead *look, uint32_t target)
{
	return !idmap_put(&look->visited, target)->number++;
}

enum progress {
	PATH_GOES_ON,
	PATH_ENDS,
	PATH_CONCLUDES
};

static enum progress apply_jump(struct lookahead *look, struct path *path, const struct code_op *op)
{
	const struct code_blob *blob = look->blob;
	const int64_t target = (int64_t)op->end + op->value;
	const bool is_inside =
		op->kind != OP_JUMP_INDIRECT && target >= 0 && target < blob->code_size;

	if (op->kind == OP_BRANCH) {
		if (is_inside && is_new(look, target)) {
			array_push(&look->pending, *path);
			look->pending.items[look->pending.count - 1].offset = target;
		}
		return PATH_GOES_ON;
	}
	if (is_inside) {
		path->offset = target;
		return is_new(look, target) ? PATH_GOES_ON : PATH_ENDS;
	}
	if (blob->kind != BLOB_NMETHOD) {
		note_stub_exit(look, *path, op);
		return PATH_ENDS;
	}
	/* A switch may go through a table. */
	if (op->kind == OP_JUMP_INDIRECT && op->end <= blob->stubs &&
	    path->restored.base == NO_REGISTER)
		return PATH_ENDS;
	return conclude_at_exit(look, path) ? PATH_CONCLUDES : PATH_ENDS;
}

static enum progress apply_call(struct lookahead *look, struct path *path, const struct code_op *op)
{
	const struct relative cfa = plus(path->sp, look->blob->frame_size);

	if (!debug_info_scope_at(&look->blob->info, op->end))
		return PATH_GOES_ON;
	return conclude(look, path, cfa, plus(cfa, -2L * WORD)) ? PATH_CONCLUDES : PATH_ENDS;
}

static enum progress apply(struct lookahead *look, struct path *path, const struct code_op *op)
{
	switch (op->kind) {
	case OP_GROW:
		path->sp = plus(path->sp, -(int64_t)op->value);
		path->popped = op->value == -WORD && look->ops.list.count == 1 &&
			       op->end - path->start <= X86_POP_SIZE_LIMIT;
		break;
	case OP_SAVE_FP:
		if (path->saved.base == NO_REGISTER && path->restored.base == NO_REGISTER)
			path->saved = plus(path->sp, op->value);
		path->last_saved = plus(path->sp, op->value);
		path->saved_fp = path->fp;
		break;
	case OP_RESTORE_FP:
		path->restored = plus(path->sp, op->value);
		if (is_same(path->restored, path->last_saved))
			path->fp = path->saved_fp;
		break;
	case OP_SET_FP:
		path->fp = plus(path->sp, op->value);
		break;
	case OP_SP_FROM_FP:
		path->sp = plus(path->fp, op->value);
		break;
	case OP_LOSE_SP:
		path->sp.base = NO_REGISTER;
		break;
	case OP_CALL:
	case OP_CALL_INDIRECT:
		return apply_call(look, path, op);
	case OP_BRANCH:
	case OP_JUMP:
	case OP_JUMP_INDIRECT:
		return apply_jump(look, path, op);
	case OP_RETURN:
		return conclude_at_exit(look, path) ? PATH_CONCLUDES : PATH_ENDS;
	case OP_TRAP:
		return PATH_ENDS;
	default:
		break;
	}
	return PATH_GOES_ON;
}

static enum progress follow(struct lookahead *look, struct path path)
{
	enum progress progress = PATH_GOES_ON;

	while (progress == PATH_GOES_ON && path.offset < look->blob->code_size &&
	       look->steps < STEP_LIMIT) {
		struct cursor code = cursor_over(look->blob->code + path.offset,
						 look->blob->code_size - path.offset);

		look->steps++;
		look->ops.list.count = 0;
		look->ops.offset = path.start = path.offset;
		code_ops_read(&look->ops, &code, look->abi);
		path.offset = look->ops.offset;
		array_each(op, &look->ops.list)
			if (progress == PATH_GOES_ON)
				progress = apply(look, &path, op);
	}
	return progress;
}

struct frame_rule look_ahead(const struct code_blob *blob, enum user_abi abi, uint32_t offset)
{
	const struct abi_registers *registers = abi_registers(abi);
	const struct relative none = { .base = NO_REGISTER };
	struct lookahead look = { blob, abi, .steps = 0 };

	/* For code that never gets anywhere, as an endless loop. */
	look.rule = blob->kind == BLOB_NMETHOD ? frame_rule_by_size(blob, abi)
					       : frame_rule_by_pointer(abi, RULE_PLAIN);
	array_push(&look.pending, (struct path){ .offset = offset,
						 .sp.base = registers->stack_pointer,
						 .fp.base = registers->frame_pointer,
						 .saved = none,
						 .last_saved = none,
						 .restored = none });
	while (look.pending.count &&
	       follow(&look, look.pending.items[--look.pending.count]) != PATH_CONCLUDES)
		continue;
	look.rule.steps = look.steps;
	array_free(&look.ops.list);
	array_free(&look.pending);
	idmap_deinit(&look.visited);
	return look.rule;
}
