/* Writes the scope and period on the screen to a new file in the current folder. */
#pragma once

#include "tui/screen/app.h"

/* An action whose argument is a format. It offers the other formats to the next key. */
void saving_save(struct app *app, int format);
