/* What the static build adds, so that it needs nothing from the machine that it runs on. */
#include "core/base/text.h"
#include "terminals.h"

#include <curses.h>
#include <pwd.h>
#include <term.h>

/* Replaces glibc's, which loads shared objects that were made for the machine's own C library. */
struct passwd *getpwnam(const char *name)
{
	autofclose FILE *users = fopen("/etc/passwd", "re");
	struct passwd *user = NULL;

	while (users && (user = fgetpwent(users)) && !text_equal(user->pw_name, name))
		;
	return user;
}

/* ncurses takes a description itself in place of a folder. The machine's own is preferred. */
__attribute__((constructor)) static void offer_terminals(void)
{
	int status;

	if (!isatty(STDOUT_FILENO))
		return;
	if (setupterm(NULL, STDOUT_FILENO, &status) == OK)
		del_curterm(cur_term);
	else
		setenv("TERMINFO_DIRS", BUILT_IN_TERMINALS, 1);
}
