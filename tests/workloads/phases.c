/* phases: a third of its time is in steady, and the rest in early or, after SIGUSR1, in late. */
#include "burn.h"

#include <signal.h>

enum {
	THIRD = 1000000
};

static volatile sig_atomic_t changed;

static void change(int signal_number)
{
	changed = signal_number;
}

KEPT void steady(void)
{
	burn(THIRD);
}

KEPT void early(void)
{
	burn(2 * THIRD);
}

KEPT void late(void)
{
	burn(2 * THIRD + 1);
}

int main(void)
{
	signal(SIGUSR1, change);
	for (;;) {
		steady();
		(changed ? late : early)();
	}
}
