#include "core/symbols/demangler_child.h"

#include "core/base/clock.h"
#include "core/base/stringset.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Crafted names get 20 children at once, and then 2% of a CPU. */
#define RESTART_PERIOD (2500 * MILLISECOND)
#define RESTART_BURST (20 * RESTART_PERIOD)

enum {
	CPU_LIMIT_US = 50000, /* for one name; the longest real ones take 1,000 */
	WAIT_LIMIT_MS = 2000, /* for a child that has been stopped */
	CACHE_LIMIT = 8 << 20,
};

static struct {
	pthread_mutex_t lock;
	int pid, socket; /* the pid is 0 while there is none */
	uint64_t restarts_paid;
	char text[DEMANGLED_LIMIT + 1];

	/* Each redraw asks for the same names. */
	struct stringset names;
	ARRAY(char *) answers; /* by the name's number */
	size_t cached_bytes;
} child = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* It leaves the parent's files, terminal and signal handlers alone, and dumps no core. */
static void isolate(int socket)
{
	sigset_t blocked;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGPROF);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGPROF, SIG_DFL);
	signal(SIGABRT, SIG_DFL);
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NAME, "ptop-demangle");
	dup2(socket, STDIN_FILENO);
	syscall(__NR_close_range, STDIN_FILENO + 1, ~0U, 0);
}

/* Each message is one text with its NUL. An empty answer stands for a failure. */
static _Noreturn void serve(char *(*demangle)(const char *name))
{
	while (recv(STDIN_FILENO, child.text, sizeof(child.text), 0) > 0) {
		setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = CPU_LIMIT_US },
			  NULL);

		autofree char *full = demangle(child.text);
		const char *answer = full && strlen(full) <= DEMANGLED_LIMIT ? full : "";

		send(STDIN_FILENO, answer, strlen(answer) + 1, 0);
	}
	_exit(0);
}

static bool start(char *(*demangle)(const char *name))
{
	const uint64_t now = clock_now();
	int ends[2];

	if (child.restarts_paid > now + RESTART_BURST ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	child.restarts_paid = MAX(child.restarts_paid, now) + RESTART_PERIOD;

	const int pid = fork();

	if (pid <= 0)
		close(ends[0]);
	if (pid == 0) {
		isolate(ends[1]);
		serve(demangle);
	}
	close(ends[1]);
	child.pid = MAX(pid, 0);
	child.socket = ends[0];
	return child.pid;
}

static void stop(void)
{
	close(child.socket);
	kill(child.pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child.pid, NULL, 0));
	child.pid = 0;
}

/* It would end by itself, but the first process of a container may never reap it. */
__attribute__((destructor)) static void stop_at_exit(void)
{
	if (pthread_mutex_trylock(&child.lock) != 0)
		return;
	if (child.pid)
		stop();
	pthread_mutex_unlock(&child.lock);
}

static char *ask(const char *name)
{
	struct pollfd answer = { child.socket, .events = POLLIN };

	if (send(child.socket, name, strlen(name) + 1, MSG_NOSIGNAL) > 0 &&
	    TEMP_FAILURE_RETRY(poll(&answer, 1, WAIT_LIMIT_MS)) > 0 &&
	    recv(child.socket, child.text, DEMANGLED_LIMIT + 1, 0) > 0)
		return *child.text ? mem_strndup(child.text, DEMANGLED_LIMIT) : NULL;
	stop();
	return NULL;
}

static void forget_answers(void)
{
	array_each(answer, &child.answers)
		free(*answer);
	array_free(&child.answers);
	stringset_deinit(&child.names);
	child.names = (struct stringset){};
	child.cached_bytes = 0;
}

/* Borrowed. */
static const char *find_answer(char *(*demangle)(const char *name), const char *name)
{
	uint32_t number;

	if (stringset_find(&child.names, name, &number))
		return child.answers.items[number];
	if (!child.pid && !start(demangle))
		return NULL;
	if (child.cached_bytes > CACHE_LIMIT)
		forget_answers();

	char *answer = ask(name);

	stringset_add(&child.names, name);
	array_push(&child.answers, answer);
	child.cached_bytes += strlen(name) + (answer ? strlen(answer) : 0);
	return answer;
}

char *demangle_in_child(char *(*demangle)(const char *name), const char *name)
{
	pthread_mutex_lock(&child.lock);

	char *full = mem_strdup(find_answer(demangle, name));

	pthread_mutex_unlock(&child.lock);
	return full;
}
