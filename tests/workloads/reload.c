/*
 * reload PATH SECONDS COMMAND...: after each shell command, loads the library at PATH, runs its
 * run() for that long and unloads it. Build the library from split.c with -Dmain=run.
 */
#include "burn.h"

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 3; i < argc; i++) {
		void *library = system(argv[i]) == 0 ? dlopen(argv[1], RTLD_NOW) : NULL;
		int (*run)(int, char **) = library ? dlsym(library, "run") : NULL;
		char until[32];

		if (!run)
			return 1;
		snprintf(until, sizeof(until), "%f", cpu_seconds() + strtod(argv[2], NULL));
		run(2, (char *[]){ argv[0], until, NULL });
		dlclose(library);
	}
	return 0;
}
