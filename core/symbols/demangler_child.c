#include "core/symbols/demangler_child.h"

#include "core/base/child.h"
#include "core/base/clock.h"
#include "core/base/sandbox.h"
#include "core/base/stringset.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Crafted names get 20 children at once, and then 2% of a CPU. */
#define RESTART_PERIOD (2500 * MILLISECOND)
#define RESTART_BURST (20 * RESTART_PERIOD)

enum {
	CPU_LIMIT_US = 50000, /* for one name; the longest real ones take 1,000 */
	WAIT_LIMIT_MS = 2000, /* for a child that has been stopped */
	MEMORY_LIMIT = 256 << 20,
	CACHE_LIMIT = 8 << 20,
};

static struct {
	pthread_mutex_t lock;
	struct child process; /* its pid is 0 while there is none */
	uint64_t restarts_paid;
	char text[DEMANGLED_LIMIT + 1];

	/* Each redraw asks for the same names. */
	struct stringset names;
	ARRAY(char *) answers; /* by the name's number */
	size_t cached_bytes;
} child = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Each message is one text with its NUL. An empty answer stands for a failure. */
void demangler_child_serve(char *(*demangle)(const char *name))
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPROF, SIG_DFL);
	if (!sandbox_enter(MEMORY_LIMIT, RLIM_INFINITY))
		_exit(1);
	while (read(STDIN_FILENO, child.text, sizeof(child.text)) > 0) {
		setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = CPU_LIMIT_US },
			  NULL);

		autofree char *full = demangle(child.text);
		const char *answer = full && strlen(full) <= DEMANGLED_LIMIT ? full : "";

		if (write(STDIN_FILENO, answer, strlen(answer) + 1) < 0)
			break;
	}
	_exit(0);
}

static bool start(void)
{
	const uint64_t now = clock_now();

	if (child.restarts_paid > now + RESTART_BURST)
		return false;
	child.restarts_paid = MAX(child.restarts_paid, now) + RESTART_PERIOD;
	return child_start(&child.process, DEMANGLER_CHILD_NAME, SOCK_SEQPACKET, 0);
}

static void stop(void)
{
	close(child.process.socket);
	kill(child.process.pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child.process.pid, NULL, __WALL));
	child.process.pid = 0;
}

/* It would end by itself, but the first process of a container may never reap it. */
__attribute__((destructor)) static void stop_at_exit(void)
{
	if (pthread_mutex_trylock(&child.lock) != 0)
		return;
	if (child.process.pid)
		stop();
	pthread_mutex_unlock(&child.lock);
}

static char *ask(const char *name)
{
	struct pollfd answer = { child.process.socket, .events = POLLIN };

	if (send(child.process.socket, name, strlen(name) + 1, MSG_NOSIGNAL) > 0 &&
	    TEMP_FAILURE_RETRY(poll(&answer, 1, WAIT_LIMIT_MS)) > 0 &&
	    recv(child.process.socket, child.text, DEMANGLED_LIMIT + 1, 0) > 0)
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
static const char *find_answer(const char *name)
{
	uint32_t number;

	if (stringset_find(&child.names, name, &number))
		return child.answers.items[number];
	/* It ends with the thread that started it. */
	if (child.process.pid &&
	    poll(&(struct pollfd){ child.process.socket, .events = POLLIN }, 1, 0) > 0)
		stop();
	if (!child.process.pid && !start())
		return NULL;
	if (child.cached_bytes > CACHE_LIMIT)
		forget_answers();

	char *answer = ask(name);

	stringset_add(&child.names, name);
	array_push(&child.answers, answer);
	child.cached_bytes += strlen(name) + (answer ? strlen(answer) : 0);
	return answer;
}

char *demangle_in_child(const char *name)
{
	pthread_mutex_lock(&child.lock);

	char *full = mem_strdup(find_answer(name));

	pthread_mutex_unlock(&child.lock);
	return full;
}
