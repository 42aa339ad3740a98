#include "sources/symbolize/v8/frame_state.h"

enum {
	WORD = sizeof(uint64_t),
	/* Instructions. Compiled code lacks its frame only in its first and last few. */
	COMPILED_LOOKAHEAD = 24,
	BUILTIN_LOOKAHEAD = 256,
	PATH_LIMIT = 64,
	SLOT_LIMIT = 4096,
};

/* One way ahead. Places are in bytes above the stack pointer of the interrupted instruction. */
struct code_path {
	uint32_t offset;
	int64_t sp;
	int64_t record; /* where it has saved the frame pointer */
	bool has_record;
	bool moves_stack; /* by an unknown amount, or by a push that may be of the return address */
};

struct path_search {
	struct cursor code;
	enum user_abi abi;
	struct code_path paths[PATH_LIMIT];
	size_t count;
	struct v8_frame_state state;
};

enum path_result {
	PATH_GOES_ON,
	PATH_ENDS,
	PATH_DECIDES,
};

static struct v8_frame_state on_stack(int64_t slot, bool is_guess)
{
	return slot >= 0 && slot < SLOT_LIMIT
		       ? (struct v8_frame_state){ RETURN_ON_STACK, slot, is_guess }
		       : (struct v8_frame_state){ .place = RETURN_IN_FRAME };
}

/* For code that has saved nothing. On x86-64 the return address is then in this slot. */
static struct v8_frame_state frameless(enum user_abi abi, int64_t slot, bool is_guess)
{
	return abi == ABI_ARM64 ? (struct v8_frame_state){ RETURN_IN_LINK, .is_guess = is_guess }
				: on_stack(slot, is_guess);
}

static void add_path(struct path_search *ahead, struct code_path path, int64_t offset)
{
	for (size_t i = 0; i < ahead->count; i++)
		if (ahead->paths[i].offset == offset)
			return;
	path.offset = offset;
	if (offset >= 0 && (uint64_t)offset < ahead->code.left && ahead->count < PATH_LIMIT)
		ahead->paths[ahead->count++] = path;
}

static enum path_result decide(struct path_search *ahead, struct v8_frame_state state)
{
	ahead->state = state;
	return PATH_DECIDES;
}

static enum path_result apply(struct path_search *ahead, struct code_path *path,
			      const struct code_op *op)
{
	switch (op->kind) {
	case OP_GROW:
		path->sp -= op->value;
		path->moves_stack |= op->value > 0;
		return PATH_GOES_ON;
	case OP_LOSE_SP:
		path->moves_stack = true;
		return PATH_GOES_ON;
	case OP_SAVE_FP:
		path->record = path->sp + op->value;
		path->has_record = true;
		return PATH_GOES_ON;
	case OP_SET_FP:
		return decide(ahead, path->has_record
					     ? frameless(ahead->abi, path->record + WORD, false)
					     : on_stack(path->sp + op->value + WORD, false));
	case OP_RETURN:
		return decide(ahead, path->moves_stack && ahead->abi != ABI_ARM64
					     ? on_stack(0, true)
					     : frameless(ahead->abi, path->sp, false));
	case OP_SP_FROM_FP:
	case OP_RESTORE_FP:
	case OP_CALL:
	case OP_CALL_INDIRECT:
		return decide(ahead, (struct v8_frame_state){ .place = RETURN_IN_FRAME });
	case OP_BRANCH:
	case OP_JUMP:
		add_path(ahead, *path, (int64_t)op->end + op->value);
		return op->kind == OP_JUMP ? PATH_ENDS : PATH_GOES_ON;
	default:
		return op->kind > OP_JUMP ? PATH_ENDS : PATH_GOES_ON;
	}
}

/* Gives the usual state if that many instructions do not tell. */
static struct v8_frame_state look_ahead(struct cursor code, uint32_t offset, enum user_abi abi,
					unsigned limit, struct v8_frame_state usual)
{
	struct path_search ahead = { code, abi, .state = usual };
	enum path_result result = PATH_ENDS;
	struct code_ops ops = {};

	add_path(&ahead, (struct code_path){}, offset);
	for (size_t next = 0; next < ahead.count && result != PATH_DECIDES; next++) {
		struct code_path path = ahead.paths[next];
		struct cursor rest = cursor_over(code.at + path.offset, code.left - path.offset);

		ops.offset = path.offset;
		for (result = PATH_GOES_ON; result == PATH_GOES_ON && rest.left && limit; limit--) {
			ops.list.count = 0;
			code_ops_read(&ops, &rest, abi);
			for (size_t i = 0; i < ops.list.count && result == PATH_GOES_ON; i++)
				result = apply(&ahead, &path, &ops.list.items[i]);
		}
	}
	array_free(&ops.list);
	return ahead.state;
}

struct v8_frame_state v8_builtin_state(struct cursor code, uint32_t offset, enum user_abi abi)
{
	/* One that only jumps to others has no frame. */
	return look_ahead(code, offset, abi, BUILTIN_LOOKAHEAD, frameless(abi, 0, true));
}

struct v8_frame_state v8_compiled_state(struct cursor code, uint32_t offset, enum user_abi abi)
{
	return look_ahead(code, offset, abi, COMPILED_LOOKAHEAD,
			  (struct v8_frame_state){ .place = RETURN_IN_FRAME });
}

struct v8_frame_state v8_baseline_state(struct cursor code, uint32_t offset, enum user_abi abi)
{
	if (abi == ABI_ARM64) /* there it saves the frame pointer itself */
		return v8_compiled_state(code, offset, abi);

	struct code_ops ops = {};

	/* The first instruction that has any is that call. */
	while (code.left && !ops.list.count && ops.offset <= offset)
		code_ops_read(&ops, &code, abi);
	array_free(&ops.list);
	return on_stack(ops.offset > offset ? 0 : -1, false);
}
