/* Numbers as the screen and the text report print them: short, and the same in every locale. */
#pragma once

#include <stdint.h>

struct number_text {
	char text[24];
};

/* Each gives "-" for NaN. */
struct number_text number_fixed(double value, int decimals);
/* At most five columns: 0, 0.25, 410, 3.2k, 18M. */
struct number_text number_short(double value);
/* In powers of 1,024: 512 B, 3.2 MB, 64 GB. */
struct number_text number_bytes(double bytes);
/* At most seven columns: 12 us, 3.4 ms, and from a second as the next. */
struct number_text number_latency(double seconds);
/* 0.2 s, 5 s, 2 min, 1.5 h */
struct number_text number_duration(double seconds);
