#include "tui/screen/views/view.h"

#include "core/base/text.h"

void view_stack_push(struct view_stack *stack, struct view *view, char *label,
		     const struct scope *scope)
{
	view->label = label;
	owned_scope_init(&view->own, scope);
	array_push(stack, view);
}

void view_stack_remove(struct view_stack *stack, size_t index)
{
	struct view *view = stack->items[index];

	array_remove(stack, index, 1);
	free(view->label);
	owned_scope_deinit(&view->own);
	if (view->type->deinit)
		view->type->deinit(view);
	free(view);
}

size_t view_stack_origin(const struct view_stack *stack)
{
	for (size_t i = stack->count - 1; i-- > 2;)
		if (stack->items[i]->type->leaves_scope)
			return i;
	return 0;
}

void view_stack_drop_reasons(struct view_stack *stack)
{
	for (size_t i = stack->count; --i;) {
		struct view *view = stack->items[i];

		view->own.scope.reason = WAIT_NONE;
		view->own.scope.caller = 0;
		if (!view->label_is_reason)
			continue;
		if (text_equal(view->own.comm, stack->items[i - 1]->own.comm)) {
			view_stack_remove(stack, i);
		} else {
			free(view->label);
			view->label = mem_strdup(view->own.comm);
			view->label_is_reason = false;
		}
	}
}

void function_ref_init(struct function_ref *ref, const struct function *function, bool demangle)
{
	ref->function = *function;
	ref->function.name = ref->mangled = mem_strdup(function->name);
	ref->text = function_text(function, demangle);
	dso_hold(function->dso);
}

void function_ref_deinit(struct function_ref *ref)
{
	dso_release(ref->function.dso);
	free(ref->mangled);
	free(ref->text);
}
