/* From a key or a click to what it does. */
#include "tui/screen/actions.h"

#include <limits.h>
#include <wchar.h>

static const struct action *find_in(const struct action *actions, int key, int *argument)
{
	for (const struct action *action = actions; action && action->run; action++)
		for (size_t i = 0; i < COUNT_OF(action->bindings); i++)
			if (action->bindings[i].key == key) {
				*argument = action->bindings[i].argument;
				return action;
			}
	return NULL;
}

const struct action *action_find(const struct view_type *type, int key, int *argument)
{
	const struct action *action = find_in(type->actions, key, argument);

	for (const struct action_group *group = general_actions; !action && group->title; group++)
		action = find_in(group->actions, key, argument);
	return action;
}

static void erase_character(char *text)
{
	size_t length = strlen(text);

	while (length && (text[--length] & 0xc0) == 0x80)
		;
	text[length] = '\0';
}

/* False for a key that is not for the filter. */
static bool type(struct app *app, int key)
{
	char *filter = app_filter(app);
	const size_t length = strlen(filter);

	if (key == INPUT_ENTER || (key == INPUT_BACKSPACE && !length)) {
		app->typing = false;
	} else if (key == INPUT_ESCAPE || key == INPUT_CONTROL('U')) {
		*filter = '\0';
		app->typing = key != INPUT_ESCAPE;
	} else if (key == INPUT_BACKSPACE) {
		erase_character(filter);
	} else if (key >= ' ' && key < INPUT_FIRST_SPECIAL) {
		if (length + MB_LEN_MAX < FILTER_SIZE)
			filter[length + MAX(wctomb(filter + length, key), 0)] = '\0';
	} else {
		app->typing = key >= INPUT_UP && key <= INPUT_END;
		return false;
	}
	return true;
}

/* Whether it chose a row. */
static bool click(struct app *app, struct input input)
{
	struct view *view = app_view(app);

	if (timeline_click(app, input.y, input.x))
		return false;
	if (view->type->click)
		return view->type->click(view, app, input.y, input.x);
	return view->type->grid && grid_click(view->type->grid(view), input.y, input.x);
}

static void say_where_it_works(struct app *app, int key)
{
	autofree char *places = NULL;
	int argument;

	for (const struct view_type *const *type = views_with_keys; *type; type++) {
		if (!find_in((*type)->actions, key, &argument))
			continue;

		autofree char *earlier = TAKE(places);

		places = mem_printf("%s%s%s", earlier ?: "", earlier ? ", " : "", (*type)->place);
	}
	if (places)
		app_say(app, "%s works in %s", input_label(key).text, places);
	else if (key > ' ' && key <= '~')
		app_say(app, "%c does nothing: ? lists the keys", key);
}

void actions_handle(struct app *app, struct input input)
{
	int argument = 0;

	free(TAKE(app->message));
	if (app->typing && type(app, input.key))
		return;

	const struct action *action = find_in(TAKE(app->offer), input.key, &argument);

	if (input.key == INPUT_CLICK || input.key == INPUT_DOUBLE_CLICK) {
		if (!click(app, input) || input.key == INPUT_CLICK)
			return;
		input.key = INPUT_ENTER;
	}
	action = action ?: action_find(app_view(app)->type, input.key, &argument);
	if (action)
		action->run(app, argument);
	else
		say_where_it_works(app, input.key);
}
