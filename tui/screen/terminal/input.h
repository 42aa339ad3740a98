/* Keys and the mouse. */
#pragma once

#include "core/base/common.h"

/* A key is a character, or one of these. */
enum {
	INPUT_TAB = '\t',
	INPUT_ENTER = '\n',
	INPUT_ESCAPE = 0x1b,
	INPUT_FIRST_SPECIAL = 0x110000,
	INPUT_UP = INPUT_FIRST_SPECIAL,
	INPUT_DOWN,
	INPUT_LEFT,
	INPUT_RIGHT,
	INPUT_PAGE_UP,
	INPUT_PAGE_DOWN,
	INPUT_HOME,
	INPUT_END,
	INPUT_BACK_TAB,
	INPUT_BACKSPACE,
	INPUT_F1,
	INPUT_F10,
	INPUT_CLICK,
	INPUT_DOUBLE_CLICK,
	INPUT_GONE, /* the terminal is no longer ours to read */
};

#define INPUT_CONTROL(letter) ((letter)&0x1f)

struct input_event {
	int key;
	int y, x; /* of a click */
};

struct key_label {
	char text[12];
};

/* Once curses has started. */
void input_init(void);
/* False when nothing waits. */
bool input_read(struct input_event *input);
struct key_label input_label(int key);
