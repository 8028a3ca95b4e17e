#include "workers/namer.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/blob.h"
#include "base/signals.h"
#include "symbols/demangle.h"
#include "symbols/source_path.h"
#include "workers/sandbox.h"
#include "workload/process.h"

#define FLAG_INLINED 1
#define FLAG_MORE 2
#define FLAG_HAS_VADDR 4
#define FLAG_DOTNET 8
#define MAX_SOURCE_PATH_BYTES 1000

/* Attached: the offsets, the name table, and any details. */
struct request {
	struct name_settings settings;
};

/* flags | line | function_off | vaddr_bias | name | file */
static void put_frame(char_vec *answer, const struct named_frame *frame)
{
	vec_push(answer,
		 (char)((frame->is_inlined ? FLAG_INLINED : 0) | (frame->is_last ? 0 : FLAG_MORE) |
			(frame->has_vaddr ? FLAG_HAS_VADDR : 0) |
			(frame->is_dotnet ? FLAG_DOTNET : 0)));
	vec_append(answer, &frame->line, sizeof(frame->line));
	vec_append(answer, &frame->function_off, sizeof(frame->function_off));
	vec_append(answer, &frame->vaddr_bias, sizeof(frame->vaddr_bias));
	if (frame->is_dotnet)
		vec_append(answer, frame->name, strlen(frame->name) + 1);
	else
		demangle(frame->name, answer);
	vec_append(answer, frame->file, strlen(frame->file));
	vec_push(answer, '\0');
}

struct named_span namer_next_span(struct cursor *answer)
{
	uint64_t start = cursor_u64(answer);

	return (struct named_span){ start, cursor_u64(answer) };
}

struct named_frame namer_next_frame(struct cursor *answer)
{
	uint8_t flags = cursor_u8(answer);
	struct named_frame frame = { .is_inlined = flags & FLAG_INLINED,
				     .is_last = !(flags & FLAG_MORE),
				     .is_dotnet = flags & FLAG_DOTNET,
				     .has_vaddr = flags & FLAG_HAS_VADDR };

	frame.line = cursor_u32(answer);
	frame.function_off = cursor_u64(answer);
	frame.vaddr_bias = cursor_u64(answer);
	frame.name = cursor_string(answer);
	frame.file = cursor_string(answer);
	return frame;
}

static const char *end_of_path(const char *path)
{
	size_t length = strlen(path);

	return path + (length - MIN(length, MAX_SOURCE_PATH_BYTES));
}

static void put_frames(char_vec *answer, const struct symbolizer *symbolizer, uint64_t file_off)
{
	scoped(vec_free) char_vec path = { 0 };

	for (size_t i = symbolizer->frames.count; i--;) {
		const struct source_frame *frame = &symbolizer->frames.items[i];

		put_frame(answer, &(struct named_frame){
					  .name = frame->name ?: "",
					  .file = end_of_path(source_path_of(frame, &path)),
					  .vaddr_bias = symbolizer->vaddr - file_off,
					  .has_vaddr = symbolizer->vaddr,
					  .function_off = symbolizer->function_off,
					  .line = frame->line,
					  .is_inlined = i + 1 < symbolizer->frames.count,
					  .is_last = !i,
					  .is_dotnet = symbolizer->assembly,
				  });
	}
}

static int answer_request(const struct request *request, const struct worker_fds *fds)
{
	scoped(blob_unmap) struct cursor offsets = { 0 }, table = { 0 }, details = { 0 };
	scoped(vec_free) char_vec answer = { 0 };
	int err = blob_map(fds->fd[0], &offsets) ?: blob_map(fds->fd[1], &table);
	struct symbolizer symbolizer;

	if (err || (fds->fd[2] >= 0 && (err = blob_map(fds->fd[2], &details))))
		return err;
	symbolizer_init(&symbolizer, table, details, request->settings);
	for (struct named_span span = { 0 }; cursor_left(&offsets);) {
		uint64_t file_off = cursor_u64(&offsets);

		if (file_off < span.end)
			continue;
		symbolizer_find(&symbolizer, file_off);
		span = (struct named_span){ symbolizer.same_from, symbolizer.same_to };
		vec_append(&answer, &span, sizeof(span));
		put_frames(&answer, &symbolizer, file_off);
	}
	symbolizer_free(&symbolizer);
	return blob_from(answer.items, answer.count);
}

int namer_main(void)
{
	worker_confine();
	/* It can open no file, so it may go on even as root. */
	sandbox_become(SANDBOX_NOBODY, SANDBOX_NOBODY);
	sandbox_enter();
	for (;;) {
		scoped(worker_close_fds) struct worker_fds asked, answered = WORKER_NO_FDS;
		struct request request;
		int32_t error = worker_receive(WORKER_SOCKET_FD, &request, sizeof(request), &asked);

		if (error == -EPIPE)
			return 0;
		answered.fd[0] = error ?: answer_request(&request, &asked);
		error = MIN(answered.fd[0], 0);
		worker_send(WORKER_SOCKET_FD, &error, sizeof(error), answered);
		/* It may now idle for an interval, and libdw leaves a large heap. */
		if (asked.fd[2] >= 0)
			malloc_trim(0);
	}
}

static int start(struct namer *namer)
{
	int err = worker_start(&namer->worker, NAMER_ROLE, -1, NULL);

	/* By edge, or one that dies between two questions would wake the agent without end. */
	if (!err && epoll_ctl(namer->epoll_fd, EPOLL_CTL_ADD, namer->worker.socket,
			      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return -errno;
	return err;
}

enum trouble namer_ask(struct namer *namer, struct name_blobs blobs, const u64_vec *offsets)
{
	int err = namer->worker.pid ? 0 : start(namer);
	scoped(close_p) int offsets_fd =
		err ?: blob_from(offsets->items, offsets->count * sizeof(uint64_t));
	struct worker_fds fds = { { offsets_fd, blobs.table_fd, blobs.details_fd } };
	struct request request = { namer->settings };

	err = MIN(offsets_fd, 0)
		      ?: worker_send(namer->worker.socket, &request, sizeof(request), fds);
	if (err)
		worker_stop(&namer->worker);
	namer->asked_ns = clock_now_ns();
	return trouble_of_error(err);
}

static enum trouble check_on(const struct namer *namer)
{
	uint64_t waited_ns = clock_now_ns() - namer->asked_ns;
	struct process process = { 0 };

	/* Someone who has asked twice for the end gets a second's patience. */
	if (waited_ns >= (signals_want_exit() ? 1 : NAMER_TIMEOUT_S) * NS_PER_S)
		return TROUBLE_TIMED_OUT;
	if (waited_ns >= NAMER_CHECK_NS)
		process_read(namer->worker.pid, &process);
	return process.is_stopped ? TROUBLE_STOPPED : TROUBLE_NONE;
}

static enum trouble receive(struct namer *namer, struct cursor *answer)
{
	scoped(worker_close_fds) struct worker_fds answered;
	int32_t error = 0;
	int err = worker_receive(namer->worker.socket, &error, sizeof(error), &answered);

	if (err == -EPIPE)
		return worker_mourn(&namer->worker);
	return trouble_of_error(err ?: error ?: blob_map(answered.fd[0], answer));
}

bool namer_collect(struct namer *namer, enum trouble *trouble, struct cursor *answer)
{
	bool is_ready = poll(&(struct pollfd){ namer->worker.socket, POLLIN, 0 }, 1, 0) > 0;

	*trouble = is_ready ? receive(namer, answer) : check_on(namer);
	if (*trouble)
		worker_stop(&namer->worker);
	return is_ready || *trouble;
}
