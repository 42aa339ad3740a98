/*
 * bare SECONDS: x86-64 assembly with no unwind entries. Each of its leaves is reached 70% through
 * often and 30% through seldom.
 *   frameless  leaves the stack alone
 *   spilling   uses the frame pointer as a counter, and has a stale return address on top
 *   opaque     reloads the stack pointer, so that its code does not tell where its caller is
 */
#include "burn.h"

void frameless(long rounds), spilling(long rounds, void *stale), opaque(long rounds);

#define FUNCTION(name, code)                                                                       \
	__asm__(".text\n.p2align 4\n.type " #name ",@function\n" #name ":\n" code "\n.size " #name \
		",.-" #name)

FUNCTION(frameless, "1: dec %rdi; jnz 1b; ret");
FUNCTION(spilling, "push %rbp; push %rbx; sub $24, %rsp; mov %rsi, (%rsp); mov %rdi, %rbp;"
		   "1: dec %rbp; jz 2f; jmp 1b;"
		   "2: add $24, %rsp; pop %rbx; pop %rbp; ret");
FUNCTION(opaque, "mov %rsp, %rax; mov %rax, %rsp; 1: dec %rdi; jnz 1b; pop %rax; jmp *%rax");

static volatile long calls;

KEPT void *return_address(void)
{
	return __builtin_return_address(0);
}

KEPT void *bystander(void)
{
	void *address = return_address();

	calls++;
	return address;
}

static inline __attribute__((always_inline)) void call_leaves(long rounds)
{
	frameless(rounds);
	spilling(rounds, bystander());
	opaque(rounds);
	calls++;
}

KEPT void often(void)
{
	call_leaves(70000);
}

KEPT void seldom(void)
{
	call_leaves(30000);
}

int main(int argc, char **argv)
{
	while (cpu_seconds() < seconds_to_run(argc, argv)) {
		often();
		seldom();
	}
	return 0;
}
