#include "shared.h"

INLINE void twin(void)
{
	sink = 4;
}

volatile int sink;
void (*out_of_line)(void) = leaf;

void second(void)
{
	twin();
	leaf();
}
