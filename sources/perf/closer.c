#include "sources/perf/closer.h"

#include "core/base/child.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define CLOSER_NAME "ptop-untrace"

enum {
	FDS_A_MESSAGE = 253 /* SCM_MAX_FD */
};

/* The events are never received: they go with the socket. The fork leaves ptop no child to reap. */
__attribute__((constructor)) static void run_closer(void)
{
	if (!child_is(CLOSER_NAME))
		return;
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	if (chdir("/") == 0 && fork() == 0)
		poll(&(struct pollfd){ STDIN_FILENO, .events = POLLRDHUP }, 1, -1);
	_exit(EXIT_SUCCESS);
}

static void send_fds(int socket, const int *fds, size_t count)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(FDS_A_MESSAGE * sizeof(*fds))];
	} control = { .bytes = {} };
	const struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = CMSG_SPACE(count * sizeof(*fds)) };

	control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(count * sizeof(*fds)),
					   .cmsg_level = SOL_SOCKET,
					   .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), fds, count * sizeof(*fds));
	sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

int closer_start(const int *fds, size_t count)
{
	struct child child;

	if (!child_start(&child, CLOSER_NAME, SOCK_STREAM, 0))
		return -1;
	for (size_t size; (size = MIN(count, FDS_A_MESSAGE)); count -= size, fds += size)
		send_fds(child.socket, fds, size);
	TEMP_FAILURE_RETRY(waitpid(child.pid, NULL, __WALL));
	return child.socket;
}
