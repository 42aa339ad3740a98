/* A library with the symbols that assembly, aliases and versions make. It is only looked at. */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name) ".globl " #name "\n.type " #name ", %function\n" #name ":\n"

// clang-format off
__asm__(".text\n.balign 64\n"
	FUNCTION(outer) ".skip 16\n"
	FUNCTION(inner) ".skip 16\n.size inner, 16\n"
	"label_in_outer:\n.skip 16\n.size outer, 48\n"
	".skip 16\n" /* belongs to nothing */
	FUNCTION(sizeless) ".skip 32\n"
	".globl typeless\ntypeless:\n.skip 32\n"
	FUNCTION(unwound) ".cfi_startproc\n.skip 16\n.cfi_endproc\n"
	".skip 16\n" /* nor does this */
	FUNCTION(last) ".skip 16\n.size last, 16\n");
// clang-format on

int counter[4];
__thread int per_thread;

int __internal_parse(int value)
{
	return value * 3;
}

int parse(int value) __attribute__((weak, alias("__internal_parse")));
static int a(int value) __attribute__((used, alias("__internal_parse")));

int old_scale(int value)
{
	return value * 5;
}

int new_scale(int value)
{
	return value * 7;
}

__asm__(".symver old_scale, scale@V1\n.symver new_scale, scale@@V2");

static int plain_pick(int value)
{
	return value + 11;
}

static int (*resolve_pick(void))(int)
{
	return plain_pick;
}

static int pick(int value) __attribute__((ifunc("resolve_pick")));

/* Calling a function whose address is taken too gives it a stub of another kind. */
void (*volatile kept)(void *);

int call_out(int value)
{
	kept = free;
	free(getenv("NOTHING"));
	return pick(value) + puts("") + 1;
}
