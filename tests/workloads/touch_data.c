/*
 * touch_data KIND [FILE]: touches memory in a known way.
 *   arrays   faults in 700 pages of one array, in .bss, and 300 of another, in .data
 *   shared   two processes fault on one line of FILE, each through an address of its own
 *   private  two processes fault on one line of their own heaps, at one address
 *   moved    moves a mapping of FILE over another file's, and faults on one line until killed
 *   grown    the same with a heap that it has moved to where nothing was
 *   closed   the same with a heap that it has moved to the .bss of FILE, a closed library
 *   stores   stores 700 times to often, and 300 times to seldom
 */
#include "burn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	FAULTS = 500, /* of each process */
	LINE_OFFSET = PAGE + 0x140,
	HEAP = 0x50000000,
};

char zeroed_array[700 * PAGE] __attribute__((aligned(PAGE)));
char filled_array[300 * PAGE] __attribute__((aligned(PAGE))) = { 1 };
volatile long often, seldom;

KEPT void touch_pages(volatile char *array, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		array[at] = 1;
}

KEPT void touch_line(char *mapping, int byte)
{
	for (int i = 0; i < FAULTS; i++) {
		((volatile char *)mapping)[LINE_OFFSET + byte] = 1;
		madvise(mapping, 2 * PAGE, MADV_DONTNEED);
	}
}

KEPT void store(void)
{
	for (int i = 0; i < 1000; i++)
		*(i < 700 ? &often : &seldom) = i;
}

/* With no file, a private heap. */
static void touch_in_two_processes(const char *file)
{
	const int child = fork() == 0;
	char *place = (char *)HEAP + (file && child ? 16 * PAGE : 0);

	if (mmap(place, 2 * PAGE, PROT_READ | PROT_WRITE,
		 file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file ? open(file, O_RDWR) : -1,
		 0) != place)
		abort();
	touch_line(place, child * 8);
	wait(NULL);
}

static char *closed_bss(const char *file)
{
	void *library = dlopen(file, RTLD_NOW);
	char *array = dlsym(library, "zeroed_array");

	dlclose(library);
	return array + 8 * (size_t)PAGE;
}

static void touch_after_move(const char *file, const char *library)
{
	const int flags = file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
	char *first =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags, file ? open(file, O_RDWR) : -1, 0);
	char *place = library ? closed_bss(library) : (char *)HEAP;

	if (file &&
	    mmap(place, 2 * PAGE, PROT_READ, MAP_SHARED, memfd_create("replaced", 0), 0) != place)
		abort();
	if (file)
		usleep(150000); /* for a profiler to see what is there first */
	if (mremap(first, PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place) != place)
		abort();
	for (;;) {
		touch_line(place, 0);
		usleep(10000);
	}
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (strcmp(kind, "arrays") == 0) {
		touch_pages(zeroed_array, sizeof(zeroed_array));
		touch_pages(filled_array, sizeof(filled_array));
	} else if (strcmp(kind, "stores") == 0) {
		store();
	} else if (strcmp(kind, "moved") == 0 || strcmp(kind, "grown") == 0) {
		touch_after_move(argv[2], NULL);
	} else if (strcmp(kind, "closed") == 0) {
		touch_after_move(NULL, argv[2]);
	} else {
		touch_in_two_processes(argv[2]);
	}
	return 0;
}
