/*
 * archived ARCHIVE SECONDS START...: loads the libraries at those offsets of the archive, as
 * Android's linker does, and runs them in turn. With -DWORK=NAME this is such a library instead.
 */
#include "burn.h"

#ifdef WORK

KEPT void WORK(void)
{
	burn(ROUNDS);
}

KEPT void enter(void)
{
	WORK();
	__asm__ volatile("");
}

#else

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void entry(void);

static entry *load(int fd, off_t start)
{
	const ElfW(Ehdr) *header = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, fd, start);
	const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
	char *base = (char *)header;

	for (const ElfW(Phdr) *each = segments; each < segments + header->e_phnum; each++) {
		const size_t slack = each->p_offset % getpagesize();

		if (each->p_type == PT_LOAD && each->p_flags & PF_X &&
		    mmap(base + each->p_vaddr - slack, each->p_filesz + slack,
			 PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd,
			 start + each->p_offset - slack) == MAP_FAILED)
			abort();
	}
	return (entry *)(base + header->e_entry);
}

int main(int argc, char **argv)
{
	const double end = cpu_seconds() + strtod(argv[2], NULL);
	const int fd = open(argv[1], O_RDONLY);
	entry *entries[8];

	for (int i = 3; i < argc; i++)
		entries[i - 3] = load(fd, strtol(argv[i], NULL, 10));
	while (cpu_seconds() < end)
		for (int i = 3; i < argc; i++)
			entries[i - 3]();
	return 0;
}

#endif
