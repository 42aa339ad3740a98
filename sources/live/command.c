#include "sources/live/command.h"

#include "core/base/array.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/thread.h"
#include "sources/procfs/locked.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A command that stays in uninterruptible sleep for this long is not waited for. */
#define BLOCKED_TIMEOUT (300 * MILLISECOND)

enum {
	BUFFERED_BYTES = 256 * 1024,
	CANNOT_RUN = 126,
	NOT_FOUND = 127,
	SIGNALLED = 128
};

struct command {
	const char *name;
	int pid;
	int link; /* a byte sent on it releases the child; errno comes back if the exec fails */
	bool released;
	int output; /* read by the thread, or -1 */
	pthread_t reader;
	ARRAY(char) buffered;
	bool dropped;
	_Atomic(bool) has_output;
};

static void redirect(enum command_output output, int pipe)
{
	if (output == COMMAND_WRITES_TO_STDERR)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (output != COMMAND_OUTPUT_HELD)
		return;
	/* With no controlling terminal it can neither take our keys nor be stopped for trying. */
	setsid();
	if (isatty(STDIN_FILENO))
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(pipe, STDOUT_FILENO);
	if (isatty(STDERR_FILENO))
		dup2(pipe, STDERR_FILENO);
}

__attribute__((noreturn)) static void exec_when_released(char *const *argv, int link)
{
	char go;

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (read(link, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	execvp(argv[0], argv);

	const int cause = errno;

	send(link, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

struct command *command_prepare(char *const *argv, enum command_output output, struct error *error)
{
	int link[2], pipe[2] = { -1, -1 }, pid;

	/* If SIGCHLD stayed ignored, as a parent can leave it, the exit status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0 ||
	    (output == COMMAND_OUTPUT_HELD && pipe2(pipe, O_CLOEXEC) < 0) || (pid = fork()) < 0) {
		error_set(error, "cannot start '%s': %m", argv[0]);
		return NULL;
	}
	if (pid == 0) {
		close(link[0]);
		redirect(output, pipe[1]);
		exec_when_released(argv, link[1]);
	}
	close(link[1]);
	close_on_exit(&pipe[1]);

	struct command *command = NEW(struct command);

	*command = (struct command){ argv[0], pid, link[0], .output = pipe[0] };
	return command;
}

int command_pid(const struct command *command)
{
	return command->pid;
}

static void *buffer_output(void *context)
{
	enum {
		STEP = 64 * 1024
	};
	struct command *command = context;
	ssize_t got;

	do {
		if (command->buffered.count > 2 * BUFFERED_BYTES) {
			array_remove(&command->buffered, 0,
				     command->buffered.count - BUFFERED_BYTES);
			command->dropped = true;
		}
		array_reserve(&command->buffered, command->buffered.count + STEP);
		got = read(command->output, command->buffered.items + command->buffered.count,
			   STEP);
		command->buffered.count += MAX(got, 0);
		command->has_output = command->buffered.count;
	} while (got > 0);
	return NULL;
}

/* False if the exec has failed. */
static bool check_exec(const struct command *command, struct error *error)
{
	int cause;

	if (recv(command->link, &cause, sizeof(cause), MSG_DONTWAIT) != sizeof(cause))
		return true;
	waitid(P_PID, command->pid, &(siginfo_t){}, WEXITED | WNOWAIT);
	errno = cause;
	return error_set(error, "cannot run '%s': %m", command->name);
}

bool command_release(struct command *command, struct error *error)
{
	enum {
		EXEC_TIMEOUT_MS = 500 /* the program may be on a file system that does not answer */
	};

	command->released = true;
	if (command->output >= 0)
		command->reader = thread_start("ptop-output", buffer_output, command);
	send(command->link, "", 1, MSG_NOSIGNAL);
	poll(&(struct pollfd){ command->link, POLLIN, 0 }, 1, EXEC_TIMEOUT_MS);
	return check_exec(command, error);
}

char *command_failure(const struct command *command)
{
	siginfo_t end = {};

	if (waitid(P_PID, command->pid, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || !end.si_status)
		return NULL;
	return end.si_code == CLD_EXITED
		       ? mem_printf("the command exited with status %d", end.si_status)
		       : mem_printf("killed by signal %d (%s)", end.si_status,
				    strsignal(end.si_status));
}

bool command_has_output(const struct command *command)
{
	return command->has_output;
}

static bool reap(int pid, uint64_t timeout, int *status)
{
	const uint64_t began = clock_now();

	for (uint64_t responsive = began; waitpid(pid, status, WNOHANG) == 0; poll(NULL, 0, 2)) {
		const uint64_t now = clock_now();

		if (!process_is_blocked(pid))
			responsive = now;
		if (now >= began + timeout || now >= responsive + BLOCKED_TIMEOUT)
			return false;
	}
	return true;
}

static void show_output(struct command *command)
{
	/* Something that it started may keep the pipe open for ever. */
	if (!thread_join(command->reader, 100 * MILLISECOND)) {
		pthread_cancel(command->reader);
		pthread_join(command->reader, NULL);
	}
	if (command->dropped)
		fputs("ptop: only the end of the command's output was kept\n", stderr);
	fwrite(command->buffered.items, 1, command->buffered.count, stdout);
	fflush(stdout);
}

int command_finish(struct command *command)
{
	/* A command whose output is held leads a session of its own. */
	const int kill_target =
		command->output >= 0 && command->released ? -command->pid : command->pid;
	struct error late;
	int status = 0;

	if (!check_exec(command, &late)) {
		autofree char *text = text_printable(late.text);

		fprintf(stderr, "ptop: %s\n", text);
	}
	close(command->link);
	if (!reap(command->pid, 0, &status)) {
		kill(kill_target, SIGTERM);
		kill(kill_target, SIGCONT);
		if (!reap(command->pid, 2 * SECOND, &status))
			fprintf(stderr, "ptop: the command, pid %d, still runs after SIGTERM\n",
				command->pid);
		status = 0;
	}
	if (command->output >= 0) {
		if (command->released)
			show_output(command);
		close(command->output);
	}
	array_free(&command->buffered);
	free(command);
	return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
