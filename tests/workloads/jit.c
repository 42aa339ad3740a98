/*
 * jit map|dump|none STEP...: a compiler in miniature. The step NAME:SLOT:SECONDS generates code in
 * that slot, announces it under the name, and runs it for that long. Without a name it announces
 * nothing, so that ":0:1 late:0:1" is a map that appears late. At the step "fork" a child goes
 * on with the steps up to "parent", and the parent with those after it. The child's pid is added to
 * the file "pid".
 */
#include "burn.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SLOT_SIZE = 4096,
	SLOTS = 8
};

extern const char __start_model[], __stop_model[];

KEPT __attribute__((section("model"))) void spin(uint64_t rounds)
{
	burn(rounds);
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void announce_in_map(const char *name, const char *code, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);

	dprintf(fd, "%lx %zx %s\n", (unsigned long)code, size, name);
	close(fd);
}

static FILE *open_dump(void)
{
	const struct {
		uint32_t magic, version, size, machine, padding, pid;
		uint64_t time, flags;
	} header = { 0x4a695444, 1, sizeof(header), .pid = getpid(), .time = now() };
	char path[64];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());

	FILE *dump = fopen(path, "w+");

	if (!dump ||
	    mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		exit(1);
	fwrite(&header, sizeof(header), 1, dump);
	return dump;
}

static void announce_in_dump(const char *name, const char *code, size_t size)
{
	static FILE *dump;
	static uint64_t index;
	const struct {
		uint32_t kind, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t address, code_address, code_size, index;
	} load = { 0,
		   sizeof(load) + strlen(name) + 1 + size,
		   now(),
		   getpid(),
		   getpid(),
		   (uintptr_t)code,
		   (uintptr_t)code,
		   size,
		   index++ };

	dump = dump ? dump : open_dump();
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, size, 1, dump);
	fflush(dump);
}

/* Returns the step after which this process goes on. */
static int split(char **steps, int step)
{
	const int child = fork();

	if (!child)
		return step;

	dprintf(open("pid", O_WRONLY | O_CREAT | O_APPEND, 0644), "%d\n", child);
	while (strcmp(steps[step], "parent") != 0)
		step++;
	return step;
}

int main(int argc, char **argv)
{
	const size_t size = (uintptr_t)__stop_model - (uintptr_t)__start_model;
	char *slots = mmap(NULL, SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 2; i < argc && strcmp(argv[i], "parent") != 0; i++) {
		if (strcmp(argv[i], "fork") == 0) {
			i = split(argv, i);
			continue;
		}

		const char *name = strsep(&argv[i], ":");
		char *code = slots + SLOT_SIZE * strtol(strsep(&argv[i], ":"), NULL, 10);
		const double until = cpu_seconds() + strtod(argv[i], NULL);

		memcpy(code, __start_model, size);
		__builtin___clear_cache(code, code + size);
		if (*name && strcmp(argv[1], "map") == 0)
			announce_in_map(name, code, size);
		if (*name && strcmp(argv[1], "dump") == 0)
			announce_in_dump(name, code, size);
		while (cpu_seconds() < until)
			((void (*)(uint64_t))code)(1000000);
	}
	wait(NULL);
	return 0;
}
