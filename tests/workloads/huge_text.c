/* huge_text [SECONDS]: moves its code onto anonymous memory, and spends its time in moved_work. */
#include "burn.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
	HUGE_PAGE = 2 << 20
};

/* Alone in its page, so that the code that moves it stays where it is. */
KEPT __attribute__((section("moved"), aligned(HUGE_PAGE))) void moved_work(void)
{
	burn(1000000);
	__asm__(".subsection 1\n.balign 0x200000\n.previous");
}

int main(int argc, char **argv)
{
	static char copy[HUGE_PAGE];
	void *page = (void *)moved_work;

	memcpy(copy, page, HUGE_PAGE);
	if (mmap(page, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) != page)
		return 1;
	madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(page, copy, HUGE_PAGE);
	__builtin___clear_cache(page, (char *)page + HUGE_PAGE);
	if (mprotect(page, HUGE_PAGE, PROT_READ | PROT_EXEC) != 0)
		return 1;
	puts("moved");
	fflush(stdout);
	while (cpu_seconds() < seconds_to_run(argc, argv))
		moved_work();
	return 0;
}
