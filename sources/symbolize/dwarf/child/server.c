/* The main function of a DWARF child. It answers ptop's questions about one DSO. */
#include "sources/symbolize/dwarf/child/server.h"
#include "core/base/sandbox.h"
#include "sources/symbolize/dwarf/child/parser.h"

#include <sys/mman.h>
#include <sys/socket.h>

enum {
	PART_SIZE = 1 << 20
};

struct mapped_files {
	struct dwarf_files base;
	ARRAY(struct iovec) mappings;
};

/* When ptop has closed its end, there is nothing left to do. */
static void receive(void *bytes, size_t size, int *fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (size && recvmsg(STDIN_FILENO, &message, MSG_WAITALL) != (ssize_t)size)
		_exit(EXIT_SUCCESS);
	if (fd && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
}

static void write_all(const void *bytes, size_t size)
{
	for (ssize_t sent; size; size -= sent, bytes = (const char *)bytes + sent)
		if ((sent = write(STDIN_FILENO, bytes, size)) <= 0)
			_exit(EXIT_SUCCESS);
}

static void send_message(enum dwarf_message_type type, unsigned detail, const void *bytes,
			 size_t size)
{
	write_all(&(struct dwarf_message){ type, detail, size }, sizeof(struct dwarf_message));
	write_all(bytes, size);
}

/* If the file is cut short later, only this process gets the SIGBUS. */
static struct cursor map_file(struct dwarf_files *base, enum dwarf_file_kind kind, const char *path)
{
	struct mapped_files *files = CONTAINER_OF(base, struct mapped_files, base);
	struct dwarf_message header;
	struct file_extent extent;
	autoclose int fd = -1;

	send_message(MESSAGE_WANT_FILE, kind, path, path ? strlen(path) : 0);
	receive(&header, sizeof(header), &fd);
	receive(&extent, sizeof(extent), NULL);

	const size_t size = extent.offset + extent.size;
	char *bytes = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return (struct cursor){};
	array_push(&files->mappings, (struct iovec){ bytes, size });
	return cursor_over(bytes + extent.offset, extent.size);
}

/* A program can have thousands of split units: of those, only the latest can hold many pages. */
static void release_mappings(const struct mapped_files *files, size_t each_end)
{
	for (size_t i = 0; i < files->mappings.count; i++)
		if (i < each_end || files->mappings.count - i <= each_end)
			madvise(files->mappings.items[i].iov_base, files->mappings.items[i].iov_len,
				MADV_DONTNEED);
}

static void release_pages(struct dwarf_files *base)
{
	release_mappings(CONTAINER_OF(base, struct mapped_files, base), 32);
}

static void find_frames(struct dwarf_parser *parser, struct reply_writer *reply,
			const uint64_t *addresses, size_t count)
{
	struct source_frame frames[INLINE_DEPTH_LIMIT];

	for (size_t i = 0; i < count; i++) {
		const size_t depth = parser_find_frames(parser, addresses[i], frames);

		reply_add_frames(reply, frames, depth);
	}
}

static void send_functions(struct reply_writer *reply)
{
	send_message(MESSAGE_FUNCTIONS, 0, reply->bytes.items, reply->bytes.count);
	reply->bytes.count = 0;
}

static void add_function(void *context, uint64_t start, uint64_t end, const char *name)
{
	struct reply_writer *reply = context;

	reply_add_function(reply, start, end, name);
	if (reply->bytes.count > PART_SIZE)
		send_functions(reply);
}

void dwarf_child_main(void)
{
	struct mapped_files files = { .base = { map_file, release_pages } };
	struct dwarf_parser *parser = NULL;

	if (!sandbox_enter(DWARF_MEMORY_LIMIT, DWARF_CPU_SECONDS))
		_exit(EXIT_UNCONFINED);
	for (;;) {
		CLEANUP(reply_deinit) struct reply_writer reply = {};
		uint64_t addresses[ADDRESS_BATCH] = {};
		struct dwarf_message request;

		receive(&request, sizeof(request), NULL);

		const size_t count = MIN(request.size / sizeof(*addresses), ADDRESS_BATCH);

		receive(addresses, count * sizeof(*addresses), NULL);
		parser = parser ?: parser_create(&files.base, request.detail);
		if (request.type == MESSAGE_FIND_FRAMES) {
			find_frames(parser, &reply, addresses, count);
		} else {
			parser_each_function(parser, add_function, &reply);
			send_functions(&reply);
		}
		release_mappings(&files, SIZE_MAX);
		send_message(MESSAGE_DONE, parser_problem(parser), reply.bytes.items,
			     reply.bytes.count);
	}
}
