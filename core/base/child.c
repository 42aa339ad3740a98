#include "core/base/child.h"

#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

enum {
	UNSHARE_FIRST = 1 << 1, /* CLOSE_RANGE_UNSHARE */
	LOCK_TIMEOUT_SECONDS = 10,
};

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static int low_fd; /* through which a new child gets its socket */

__attribute__((constructor)) static void reserve_low_fd(void)
{
	autoclose const int root = open("/", O_PATH | O_CLOEXEC);

	low_fd = fcntl(root, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

struct child_image {
	char *arguments[2], *environment[2];
};

/*
 * To close a copy of a FUSE file's descriptor is to wait for its server. So where the kernel
 * allows, the child copies only the lowest, among which handle_read leaves none. It calls the
 * kernel directly, since ThreadSanitizer would take its descriptors for the parent's.
 */
static int execute(void *context)
{
	const struct child_image *image = context;

	if ((syscall(__NR_close_range, low_fd + 1, ~0U, UNSHARE_FIRST) == 0 ||
	     unshare(CLONE_FILES) == 0) &&
	    syscall(__NR_dup3, low_fd, STDIN_FILENO, 0) == STDIN_FILENO)
		/* This link leads to the running program even if its file has been replaced. */
		execve("/proc/self/exe", image->arguments, image->environment);
	return CHILD_CANNOT_EXECUTE;
}

bool child_start(struct child *child, const char *name, int socket_type, unsigned idle_seconds)
{
	const char *libraries = getenv("LD_LIBRARY_PATH");
	autofree char *variable = libraries ? mem_printf("LD_LIBRARY_PATH=%s", libraries) : NULL;
	autoclose const int placeholder = open("/", O_PATH | O_CLOEXEC);
	int ends[2], pid = -1;

	if (placeholder < 0 || socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC, 0, ends) != 0)
		return false;

	autoclose int ours = ends[0], theirs = ends[1];

	setsockopt(theirs, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = idle_seconds },
		   sizeof(struct timeval));
	/* If SIGCHLD stayed ignored, a dead child's pid could go to another process. */
	signal(SIGCHLD, SIG_DFL);
	errno = pthread_mutex_timedlock(
		&start_lock, &(struct timespec){ .tv_sec = time(NULL) + LOCK_TIMEOUT_SECONDS });
	if (errno)
		return false;
	if (dup3(theirs, low_fd, O_CLOEXEC) >= 0) {
		pid = thread_spawn(execute,
				   &(struct child_image){ { (char *)name }, { variable } });
		dup3(placeholder, low_fd, O_CLOEXEC);
	}
	pthread_mutex_unlock(&start_lock);
	if (pid >= 0)
		*child = (struct child){ pid, take_fd(&ours) };
	return pid >= 0;
}

bool child_is(const char *name)
{
	return text_equal(program_invocation_name, name) && prctl(PR_SET_NAME, name) == 0;
}
