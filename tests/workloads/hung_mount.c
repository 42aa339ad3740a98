/*
 * hung_mount FOLDER FILE FLAG [deaf]: a FUSE file system that has the file under each name from
 * prog0 up. While FLAG exists it answers nothing, or if FLAG holds a number, only after that many
 * milliseconds. If it holds "read", the silence begins at a read. A caller that is killed is let
 * go, unless it is deaf.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	TRANSFER = 1 << 17,
	HELD_LIMIT = 4096
};

struct request {
	struct fuse_in_header header;
	union {
		struct fuse_read_in read;
		struct fuse_write_in write;
		struct fuse_interrupt_in interrupt;
		char name[64];
	};
};

static int device, file;
static struct request held[HELD_LIMIT];
static size_t held_count;

static void reply(uint64_t unique, int error, void *bytes, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, unique };

	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { bytes, size } }, 2) <
		    0 &&
	    errno != ENOENT)
		err(1, "reply");
}

#define REPLY(request, type, ...)                                                                  \
	reply((request)->header.unique, 0, &(type){ __VA_ARGS__ }, sizeof(type))

static struct fuse_attr attributes(uint64_t node)
{
	return (struct fuse_attr){ node, lseek(file, 0, SEEK_END), .nlink = 1,
				   .mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755 };
}

static void serve(const struct request *request)
{
	static char bytes[TRANSFER];
	const uint64_t unique = request->header.unique;

	switch (request->header.opcode) {
	case FUSE_INIT:
		REPLY(request, struct fuse_init_out, 7, 31, TRANSFER, .max_background = HELD_LIMIT,
		      .max_write = 4096);
		break;
	case FUSE_LOOKUP:
		if (strncmp(request->name, "prog", 4) == 0) {
			const uint64_t node =
				FUSE_ROOT_ID + 1 + strtoul(request->name + 4, NULL, 10);

			REPLY(request, struct fuse_entry_out, node, .attr = attributes(node));
		} else {
			reply(unique, ENOENT, NULL, 0);
		}
		break;
	case FUSE_GETATTR:
	case FUSE_SETATTR:
		REPLY(request, struct fuse_attr_out, .attr = attributes(request->header.nodeid));
		break;
	case FUSE_OPEN:
		REPLY(request, struct fuse_open_out, .open_flags = FOPEN_KEEP_CACHE);
		break;
	case FUSE_READ:
		reply(unique, 0, bytes,
		      pread(file, bytes, request->read.size, request->read.offset));
		break;
	case FUSE_WRITE:
		REPLY(request, struct fuse_write_out, .size = request->write.size);
		break;
	case FUSE_FLUSH:
	case FUSE_RELEASE:
		reply(unique, 0, NULL, 0);
		break;
	default:
		reply(unique, ENOSYS, NULL, 0);
	}
}

static void interrupt(uint64_t unique)
{
	for (size_t i = 0; i < held_count; i++) {
		if (held[i].header.unique == unique) {
			reply(unique, EINTR, NULL, 0);
			held[i] = held[--held_count];
		}
	}
}

/* In milliseconds; -1 is for ever. */
static int delay(const char *flag)
{
	const int fd = open(flag, O_RDONLY);
	char text[16] = {};

	if (fd < 0)
		return 0;

	const bool has_number = read(fd, text, sizeof(text) - 1) > 0;

	close(fd);
	if (strcmp(text, "read") == 0) {
		for (size_t i = 0; i < (size_t)held_count; i++)
			if (held[i].header.opcode == FUSE_READ)
				return -1;
		return 0;
	}
	return has_number ? (int)strtol(text, NULL, 10) : -1;
}

int main(int argc, char **argv)
{
	static union {
		struct request request;
		char bytes[TRANSFER];
	} in;
	const bool deaf = argc > 4;
	char options[128];

	device = open("/dev/fuse", O_RDWR);
	file = open(argv[2], O_RDONLY);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
		 device);
	if (mount("hung", argv[1], "fuse", 0, options) != 0)
		err(1, "mount");
	puts("ready");
	fflush(stdout);
	for (;;) {
		if (poll(&(struct pollfd){ device, POLLIN, 0 }, 1, 20) > 0) {
			if (read(device, &in, sizeof(in)) < 0)
				return 0;

			const uint32_t opcode = in.request.header.opcode;

			if (opcode == FUSE_INTERRUPT && !deaf)
				interrupt(in.request.interrupt.unique);
			if (opcode != FUSE_INTERRUPT && opcode != FUSE_FORGET &&
			    opcode != FUSE_BATCH_FORGET && held_count < HELD_LIMIT)
				held[held_count++] = in.request;
		}
		for (int pause; held_count && (pause = delay(argv[3])) >= 0;) {
			poll(NULL, 0, pause);
			serve(&held[--held_count]);
		}
	}
}
