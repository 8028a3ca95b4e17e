#include "workers/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/blob.h"
#include "workers/file_status.h"
#include "workers/parser_link.h"
#include "workers/recorded_file.h"
#include "workers/worker.h"
#include "workload/maps.h"

struct loader_state {
	const char *host_root;
	int probe_fd; /* -1 without BPF */
	struct parser_link parser;
};

static int send_blob(struct load_reply reply, enum load_reply_kind kind, const void *data,
		     size_t size)
{
	reply.kind = kind;
	return worker_send_blob(WORKER_SOCKET_FD, &reply, sizeof(reply), blob_from(data, size));
}

static int list_process(const struct load_request *request, const struct load_reply *reply)
{
	scoped(vec_free) byte_vec locations = { 0 };

	locate_mapped_files(request->location.tid, &locations);
	return send_blob(*reply, LOADED_LIST, locations.items, locations.count);
}

static int send_maps(const struct load_request *request, const struct load_reply *reply)
{
	scoped(vec_free) char_vec text = { 0 };
	int err = maps_read((pid_t)request->location.tid, &text);

	if (err)
		return err;
	maps_keep_code(&text);
	return send_blob(*reply, LOADED_MAPS, text.items, text.count);
}

/* The address may be none, and the process gone. Then the walker does without. */
static int touch_page(const struct location *location)
{
	char byte;

	process_vm_readv((pid_t)location->tid, &(struct iovec){ &byte, 1 }, 1,
			 &(struct iovec){ (void *)location->start, 1 }, 1, 0);
	return 0;
}

static int send_jit_dump(struct loader_state *loader, struct load_request *request,
			 struct load_reply *reply)
{
	scoped(close_p) int fd = jit_file_open_dump(&request->location, &reply->jit);

	if (fd < 0 || reply->jit.offset == reply->jit.dump_bytes)
		return send_blob(*reply, LOADED_JIT_MAP, NULL, 0) ?: MIN(fd, 0);
	request->jit = reply->jit;
	return parser_link_run(&loader->parser, request,
			       &(struct parser_input){ fd, NULL, { -1, -1 } }, reply);
}

static int send_jit_map(struct loader_state *loader, struct load_request *request,
			struct load_reply *reply)
{
	scoped(vec_free) char_vec lines = { 0 };
	scoped(close_p) int fd = -1;
	int err;

	reply->jit = request->jit;
	if (reply->jit.dump.inode)
		return send_jit_dump(loader, request, reply);
	err = jit_file_read(&request->location, request->is_final, &reply->jit, &lines);
	if (err && err != -ESRCH && jit_file_find_dump(&reply->jit))
		return send_jit_dump(loader, request, reply);
	if (!err && !reply->jit.began_anew && reply->jit.offset == request->jit.offset &&
	    reply->jit.changed_at_ns == request->jit.changed_at_ns)
		return 0;
	if (!lines.count)
		return send_blob(*reply, LOADED_JIT_MAP, NULL, 0) ?: err;
	fd = blob_from(lines.items, lines.count);
	vec_free(&lines);
	if (fd < 0)
		return fd;
	return parser_link_run(&loader->parser, request,
			       &(struct parser_input){ fd, NULL, { -1, -1 } }, reply);
}

static int open_file(struct loader_state *loader, struct load_request *request,
		     struct load_reply *reply)
{
	struct location *location = &request->location;
	/* The root first: a short-lived process may take it along while the file is parsed. */
	scoped(close_p) int target_root_fd =
		request->task == LOAD_FILE ? locate_root(location, ANY_START) : -1;
	scoped(close_p) int host_root_fd = open(loader->host_root, O_PATH | O_CLOEXEC);
	struct stat status;
	scoped(close_p) int fd = locate_open(location, loader->probe_fd, host_root_fd, &status);

	if (fd < 0)
		return fd;
	reply->code_id = location->code_id;
	reply->settled_at_ns = file_status_settled_at_ns(&status);
	if (request->task == LOAD_IDENTITY)
		return 0;
	return parser_link_run(
		&loader->parser, request,
		&(struct parser_input){ fd, &status, { target_root_fd, host_root_fd } }, reply);
}

static int open_recorded_file(struct loader_state *loader, struct load_request *request,
			      struct load_reply *reply)
{
	scoped(recorded_file_free_places) place_vec places =
		recorded_file_places(&request->location, loader->parser.debug_dirs);
	scoped(close_p) int root_fd = open(loader->host_root, O_PATH | O_CLOEXEC);

	for (reply->place = 0; reply->place < places.count; reply->place++) {
		struct stat status;
		scoped(close_p) int fd =
			recorded_file_open(&request->location, places.items[reply->place], &status);
		int err = fd < 0 ? fd
				 : parser_link_run(
					   &loader->parser, request,
					   &(struct parser_input){ fd, &status, { -1, root_fd } },
					   reply);

		if (!err || trouble_facts(trouble_of_error(err))->blame == BLAME_HOST)
			return err;
	}
	reply->findings = (struct findings){ 0 };
	memcpy(reply->findings.wanted.build_id, request->location.build_id, BUILD_ID_TEXT_BYTES);
	reply->findings.wanted.kind =
		request->location.layout.kind ? WANTED_DEBUG_FILE : WANTED_EXECUTABLE;
	return ERROR_NOT_AS_RECORDED;
}

/* A program may be gone, with its container, by the time that its debug file has been fetched. */
static int open_sampled_file(struct loader_state *loader, struct load_request *request,
			     struct load_reply *reply)
{
	int err = open_file(loader, request, reply);

	if (trouble_of_error(err) != TROUBLE_GONE || !request->location.build_id[0] ||
	    request->want_table)
		return err;
	return open_recorded_file(loader, request, reply) ? err : 0;
}

static int serve(struct loader_state *loader, struct load_request *request,
		 struct load_reply *reply)
{
	switch (request->task) {
	case LOAD_LIST:
		return list_process(request, reply);
	case LOAD_JIT_MAP:
		return send_jit_map(loader, request, reply);
	case LOAD_MAPS:
		return send_maps(request, reply);
	case LOAD_PAGE:
		return touch_page(&request->location);
	default:
		return request->location.origin == ORIGIN_RECORDED
			       ? open_recorded_file(loader, request, reply)
			       : open_sampled_file(loader, request, reply);
	}
}

int loader_main(const char *host_root, char *const *debug_dirs)
{
	struct loader_state loader = { host_root,
				       fcntl(WORKER_GIVEN_FD, F_GETFD) < 0 ? -1 : WORKER_GIVEN_FD,
				       { debug_dirs, -1 } };
	struct load_request request;
	struct worker_fds none;

	worker_confine();
	while (worker_receive(WORKER_SOCKET_FD, &request, sizeof(request), &none) == 0) {
		struct load_reply reply = { .kind = LOAD_DONE };

		reply.error = serve(&loader, &request, &reply);
		reply.trouble = trouble_of_error(reply.error);
		worker_send(WORKER_SOCKET_FD, &reply, sizeof(reply), WORKER_NO_FDS);
	}
	return 0;
}
