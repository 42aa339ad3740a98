/* A view of text that scrolls. */
#pragma once

#include "tui/screen/app.h"

struct page {
	const char *title, *label;
	/* Draws from that line on, and returns how many there are. A height of 0 only measures. */
	int (*paint)(struct app *app, struct rect area, int first_line);
};

/* Or closes it, if that page is open. */
void pager_open(struct app *app, const struct page *page);
