#include "core/base/sandbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	/* No account has it, since it is -1 to the 16-bit calls. Many daemons run as nobody. */
	UNUSED_ID = 65535
};

static bool is_kept(int fd)
{
#ifdef __SANITIZE_ADDRESS__
	if (fd == STDERR_FILENO)
		return true;
#endif
	return fd == STDIN_FILENO;
}

static bool close_other_descriptors(void)
{
	DIR *fds = opendir("/proc/self/fd");

	if (!fds)
		return false;
	for (const struct dirent *entry; (entry = readdir(fds));) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);

		if (!is_kept(fd) && fd != dirfd(fds))
			close(fd);
	}
	return closedir(fds) == 0;
}

static void lower_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, wanted);
	setrlimit(resource, &limit);
}

/* A sanitizer has reserved terabytes by now. */
static uint64_t data_in_use(void)
{
	FILE *statm = fopen("/proc/self/statm", "re");
	unsigned long pages = 0;

	if (!statm)
		return 0;
	if (fscanf(statm, "%*u %*u %*u %*u %*u %lu", &pages) != 1)
		pages = 0;
	fclose(statm);
	return (uint64_t)pages * getpagesize();
}

static void limit_resources(uint64_t memory_bytes, uint64_t cpu_seconds)
{
	autoclose const int oom = open("/proc/self/oom_score_adj", O_WRONLY);

	lower_limit(RLIMIT_DATA, data_in_use() + memory_bytes);
	lower_limit(RLIMIT_CPU, cpu_seconds);
	lower_limit(RLIMIT_CORE, 0);
	/* When memory runs out, this is the process to kill. */
	dprintf(oom, "1000");
}

/* Without the right to change its ids, it keeps them and relies on the filter. */
static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
		capability++;
	syscall(SYS_setgroups, 0, NULL);
	syscall(SYS_setresgid, UNUSED_ID, UNUSED_ID, UNUSED_ID);
	syscall(SYS_setresuid, UNUSED_ID, UNUSED_ID, UNUSED_ID);
	/* A change of user resets the last two. */
	return syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

#if defined(__x86_64__) || defined(__aarch64__)

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

/* Other calls fail and do not kill, since the C library tries a few that it can do without. */
static bool filter_calls(void)
{
	struct sock_filter code[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(recvmsg),
		ALLOW(read),
		ALLOW(write),
		ALLOW(setitimer),
		ALLOW(close),
		ALLOW(brk),
		ALLOW(munmap),
		ALLOW(mremap),
		ALLOW(madvise),
		ALLOW(futex),
		ALLOW(exit_group),
#ifdef __SANITIZE_ADDRESS__
		ALLOW(sigaltstack), /* it asks before each call that does not return */
#endif
		/* The memory limit does not count shared memory or stacks. */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3),
		LOAD(args[3]),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_SHARED | MAP_GROWSDOWN, 1, 0),
		RETURN(SECCOMP_RET_ALLOW),
		RETURN(SECCOMP_RET_ERRNO | EPERM),
	};

	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ COUNT_OF(code), code }) == 0;
}

#else

static bool filter_calls(void)
{
	return false;
}

#endif

bool sandbox_enter(uint64_t memory_bytes, uint64_t cpu_seconds)
{
	/* Away from ptop's terminal and its signals, and from a folder on a user's mount. */
	setsid();
	if (chdir("/") != 0)
		return false;
	limit_resources(memory_bytes, cpu_seconds);
	if (!close_other_descriptors() || !drop_privileges())
		return false;

	const bool is_root = getuid() == 0 || geteuid() == 0;

	return filter_calls() || !is_root;
}
