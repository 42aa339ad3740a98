/*
 * Until recent kernels, closing a tracepoint's last event waits for RCU, one tracepoint at a time.
 * For all system calls that is half a minute. A process that ptop leaves behind takes that wait.
 */
#pragma once

#include <stddef.h>

/*
 * Gives that process a copy of each event, which it closes once the descriptor that this returns is
 * closed. So close the events first. -1 on failure, which only costs time.
 */
int closer_start(const int *fds, size_t count);
