#include "shared.h"

INLINE void twin(void)
{
	sink = 2;
}

INLINE void middle(void)
{
	leaf();
	sink = 3;
}

void first(void)
{
	middle();
	twin();
}
