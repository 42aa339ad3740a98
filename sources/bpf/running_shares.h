/*
 * How much of their time counters really ran, over all CPUs. Some builds of Linux 6.12 let BPF read
 * a counter's value but not its times, and then each thread is given this share.
 */
#pragma once

#include "core/base/common.h"

struct running_shares;

struct running_shares *running_shares_create(size_t counter_count, size_t cpu_count);
void running_shares_destroy(struct running_shares *shares);
/* Keeps a duplicate of the descriptor. False and errno on failure. */
bool running_shares_set(struct running_shares *shares, size_t counter, int cpu, int fd);
/* From 0 to 1, since the last call for this counter. */
double running_shares_read(struct running_shares *shares, size_t counter);
