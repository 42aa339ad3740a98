#include "tui/screen/terminal/input.h"

#include "core/base/clock.h"

#include <curses.h>
#include <errno.h>

enum {
	ESCAPE_DELAY_MS = 10,
	DOUBLE_CLICK_MS = 400,
	BURST_LIMIT = 16,
	NO_KEY = 0,
};

/* After an event that is not in the mask, curses blocks until the next key. */
#define EVERY_BUTTON                                                                               \
	(BOTH_WAYS(1) | BOTH_WAYS(2) | BOTH_WAYS(3) | BOTH_WAYS(4) | BOTH_WAYS(5) |                \
	 REPORT_MOUSE_POSITION)
#define BOTH_WAYS(button) (BUTTON##button##_PRESSED | BUTTON##button##_RELEASED)

static const struct named_key {
	int key, code;
	const char *label;
	/* Terminals often send other sequences than their TERM promises. */
	const char *sequences[4];
} named_keys[] = {
	{ INPUT_UP, KEY_UP, "Up", { "\033[A", "\033OA" } },
	{ INPUT_DOWN, KEY_DOWN, "Down", { "\033[B", "\033OB" } },
	{ INPUT_RIGHT, KEY_RIGHT, "Right", { "\033[C", "\033OC" } },
	{ INPUT_LEFT, KEY_LEFT, "Left", { "\033[D", "\033OD" } },
	{ INPUT_PAGE_UP, KEY_PPAGE, "PgUp", { "\033[5~" } },
	{ INPUT_PAGE_DOWN, KEY_NPAGE, "PgDn", { "\033[6~" } },
	{ INPUT_HOME, KEY_HOME, "Home", { "\033[H", "\033OH", "\033[1~", "\033[7~" } },
	{ INPUT_END, KEY_END, "End", { "\033[F", "\033OF", "\033[4~", "\033[8~" } },
	{ INPUT_BACK_TAB, KEY_BTAB, "Shift-Tab", { "\033[Z" } },
	{ INPUT_BACKSPACE, KEY_BACKSPACE, "Backspace", { "\177", "\b" } },
	{ INPUT_F1, KEY_F(1), "F1", { "\033OP", "\033[11~" } },
	{ INPUT_F10, KEY_F(10), "F10", { "\033[21~" } },
	{ INPUT_ENTER, KEY_ENTER, "Enter", { NULL } },
	{ INPUT_TAB, NO_KEY, "Tab", { NULL } },
	{ INPUT_ESCAPE, NO_KEY, "Esc", { NULL } },
	{ ' ', NO_KEY, "Space", { NULL } },
};

/* Reading from a window would first draw it, half made after a resize. A pad is never drawn. */
static WINDOW *key_pad;

void input_init(void)
{
	key_pad = newpad(1, 1);
	cbreak();
	noecho();
	keypad(key_pad, true);
	nodelay(key_pad, true);
	set_escdelay(ESCAPE_DELAY_MS);
	/* Else curses abandons an update when a key waits, so a held key stalls the figures. */
	typeahead(-1);
	mouseinterval(0);
	mousemask(EVERY_BUTTON, NULL);
	for (size_t i = 0; i < COUNT_OF(named_keys); i++) {
		const struct named_key *named = &named_keys[i];

		for (size_t j = 0; j < COUNT_OF(named->sequences) && named->sequences[j]; j++)
			define_key(named->sequences[j], named->code);
	}
}

/* Curses reports a burst of events as one key, and hands them out newest first. */
static struct input_event read_mouse(void)
{
	static struct input_event last;
	static uint64_t last_time;
	struct input_event input = { .key = NO_KEY };
	MEVENT burst[BURST_LIMIT];
	size_t count = 0;

	while (count < BURST_LIMIT && getmouse(&burst[count]) == OK)
		count++;
	while (count--) {
		const MEVENT event = burst[count];

		if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
			input.key = event.bstate & BUTTON4_PRESSED ? INPUT_UP : INPUT_DOWN;
		if (!(event.bstate & BUTTON1_PRESSED))
			continue;

		const bool again = last.key == INPUT_CLICK && last.y == event.y &&
				   last.x == event.x &&
				   clock_now() - last_time < DOUBLE_CLICK_MS * MILLISECOND;

		input = last = (struct input_event){ again ? INPUT_DOUBLE_CLICK : INPUT_CLICK,
						     event.y, event.x };
		last_time = clock_now();
	}
	return input;
}

static struct input_event translate(int code)
{
	for (size_t i = 0; i < COUNT_OF(named_keys); i++)
		if (named_keys[i].code == code)
			return (struct input_event){ .key = named_keys[i].key };
	return code == KEY_MOUSE ? read_mouse() : (struct input_event){ .key = NO_KEY };
}

/* After an escape: drops a sequence that curses does not know, so its bytes do not act as keys. */
static bool skip_sequence(void)
{
	int byte = wgetch(key_pad);

	if (byte != '[') {
		if (byte != ERR)
			ungetch(byte);
		return false;
	}
	do
		byte = wgetch(key_pad);
	while (byte >= ' ' && byte < '@');
	return true;
}

bool input_read(struct input_event *input)
{
	wint_t code;

	errno = 0;
	for (int kind; (kind = wget_wch(key_pad, &code)) != ERR;) {
		*input = kind == KEY_CODE_YES ? translate((int)code)
					      : (struct input_event){ .key = (int)code };
		if (input->key != NO_KEY && !(input->key == INPUT_ESCAPE && skip_sequence()))
			return true;
	}
	*input = (struct input_event){ .key = INPUT_GONE };
	return errno == EIO;
}

struct key_label input_label(int key)
{
	struct key_label label;

	snprintf(label.text, sizeof(label.text), "%s%c", key < ' ' ? "Ctrl-" : "",
		 key < ' ' ? key + '@' : key);
	for (size_t i = 0; i < COUNT_OF(named_keys); i++)
		if (named_keys[i].key == key)
			snprintf(label.text, sizeof(label.text), "%s", named_keys[i].label);
	return label;
}
