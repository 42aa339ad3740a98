/* Linked into another workload, it adds over a megabyte of names, as a large program has. */
#include "burn.h"

#define TWICE(word) word##word
#define DOUBLED(word) TWICE(word)
#define LONG_WORD DOUBLED(DOUBLED(DOUBLED(DOUBLED(DOUBLED(DOUBLED(DOUBLED(DOUBLED(ballast_))))))))

#define DEFINE(word, number)                                                                       \
	KEPT void word##number(void)                                                               \
	{                                                                                          \
	}
#define ONE(word, number) DEFINE(word, number)
#define FOUR(n) ONE(LONG_WORD, n##0) ONE(LONG_WORD, n##1) ONE(LONG_WORD, n##2) ONE(LONG_WORD, n##3)
#define SIXTEEN(n) FOUR(n##0) FOUR(n##1) FOUR(n##2) FOUR(n##3)
#define SIXTY_FOUR(n) SIXTEEN(n##0) SIXTEEN(n##1) SIXTEEN(n##2) SIXTEEN(n##3)
#define THREE_TIMES_THAT(n) SIXTY_FOUR(n##0) SIXTY_FOUR(n##1) SIXTY_FOUR(n##2)

THREE_TIMES_THAT(1)
THREE_TIMES_THAT(2)
THREE_TIMES_THAT(3)
