/* What the static build adds, so that it needs nothing from the machine that it runs on. */
#include "core/base/text.h"

#include <curses.h>
#include <pwd.h>

/* Made by the script `terminals`: each name and its description, then NULL. */
extern const char *const built_in_terminals[];

/* Replaces glibc's, which loads shared objects that were made for the machine's own C library. */
struct passwd *getpwnam(const char *name)
{
	autofclose FILE *users = fopen("/etc/passwd", "re");
	struct passwd *user = NULL;

	while (users && (user = fgetpwent(users)) && !text_equal(user->pw_name, name))
		;
	return user;
}

/* Likewise. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **found)
{
	autofclose FILE *users = fopen("/etc/passwd", "re");

	*found = NULL;
	while (users && fgetpwent_r(users, entry, buffer, size, found) == 0 && entry->pw_uid != uid)
		;
	return 0;
}

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's --wrap fixes the names
SCREEN *__real_newterm(const char *type, FILE *out, FILE *in);
SCREEN *__wrap_newterm(const char *type, FILE *out, FILE *in);

/* The machine's own description comes first. TERMINFO can hold one itself, in place of a path. */
SCREEN *__wrap_newterm(const char *type, FILE *out, FILE *in)
{
	SCREEN *screen = __real_newterm(type, out, in);

	for (const char *const *known = built_in_terminals; !screen && *known; known += 2)
		if (text_equal(known[0], type) && setenv("TERMINFO", known[1], 1) == 0)
			screen = __real_newterm(type, out, in);
	return screen;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)
