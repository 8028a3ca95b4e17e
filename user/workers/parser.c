#include "workers/parser.h"

#include <errno.h>
#include <malloc.h>

#include "base/blob.h"
#include "elf/elf_symbols.h"
#include "runtime/interpreter.h"
#include "runtime/jit_dump.h"
#include "runtime/jit_map.h"
#include "symbols/assembly.h"
#include "symbols/binary.h"
#include "workers/hotspot_memory.h"
#include "workers/hotspot_request.h"
#include "workers/recorded_file.h"
#include "workers/sandbox.h"
#include "workers/worker.h"

#define LARGE_BLOCK_BYTES (512 << 10)

static int ask_for_file(const void *context, enum debug_root root, const char *path)
{
	struct parser_message message = { .wants_file = true, .root = root };
	scoped(worker_close_fds) struct worker_fds fds = WORKER_NO_FDS;
	int32_t error = 0;
	int err;

	if (snprintf(message.path, sizeof(message.path), "%s", path) >= (int)sizeof(message.path))
		return -ENAMETOOLONG;
	err = worker_send(WORKER_SOCKET_FD, &message, sizeof(message), WORKER_NO_FDS)
		      ?: worker_receive(WORKER_SOCKET_FD, &error, sizeof(error), &fds);
	return err ?: error ?: take_fd(&fds.fd[0]);
}

/* Takes a descriptor or a negative errno. */
static int send_blob(const struct findings *findings, enum load_reply_kind kind, int fd)
{
	struct parser_message message = { .kind = kind, .findings = *findings };

	return worker_send_blob(WORKER_SOCKET_FD, &message, sizeof(message), fd);
}

/* What was built from a failed read is not what the file holds, and must not be kept. */
static int read_error_of(const struct binary *binary)
{
	return binary->elf->read_error ?: binary->debug ? binary->debug->read_error : 0;
}

static int send_table(struct binary *binary, const struct findings *findings)
{
	scoped(vec_free) u32_vec table = binary_unwind_table(binary);
	int fd;

	code_map_drop_rows(&binary->code);
	fd = blob_from(table.items, table.count * sizeof(*table.items));
	vec_free(&table); /* before the agent makes a third copy */
	return send_blob(findings, LOADED_TABLE, fd);
}

static int send_names(struct binary *binary, size_t max_plain_bytes,
		      const struct findings *findings)
{
	scoped(vec_free) byte_vec table = binary_name_table(binary, max_plain_bytes);

	symbols_free(&binary->symbols); /* before the blob takes as much again */
	return send_blob(findings, LOADED_NAMES,
			 read_error_of(binary) ?: blob_from(table.items, table.count));
}

static void warn(struct findings *findings, const char *problem, const char *cost)
{
	if (!findings->warning[0])
		snprintf(findings->warning, sizeof(findings->warning), "%s%s", problem, cost);
}

/* Takes a descriptor or a negative errno. */
static int send_details(int fd, struct findings *findings)
{
	int err = send_blob(findings, LOADED_DETAILS, fd);

	if (trouble_is_passing_error(err))
		return err;
	if (err == -EFBIG)
		warn(findings,
		     "its debug information is too large, so it has no inlined calls or lines",
		     "; raise --limit names=SIZE");
	else if (err && err != -ENODATA)
		warn(findings, "its debug information is damaged",
		     ", so it has no inlined calls or lines");
	return 0;
}

static void note_hotspot(struct elf_file *elf, struct findings *findings)
{
	const char *problem = NULL;
	struct interpreter found = interpreter_of_kind(elf, INTERPRETER_HOTSPOT);
	int err = hotspot_request_layout(elf, &found.hotspot, &problem);

	findings->was_denied = err == -EPERM;
	findings->needs_process = err == -EAGAIN || err == -EPERM;
	if (!err)
		findings->interpreter = found;
	if (problem)
		warn(findings, problem, "");
}

static void note_interpreter(const struct binary *binary, struct findings *findings)
{
	const char *problem = NULL;

	if (findings->needs_process) /* its JVM may have started meanwhile */
		note_hotspot(binary->elf, findings);
	if (!findings->interpreter.kind)
		findings->interpreter = interpreter_find(binary, &problem);
	if (problem)
		warn(findings, problem, "");
}

static void want(struct findings *findings, enum wanted_kind kind, const char *build_id)
{
	findings->wanted.kind = kind;
	snprintf(findings->wanted.build_id, sizeof(findings->wanted.build_id), "%s", build_id);
}

static void want_supplement(struct findings *findings, const struct elf_file *elf)
{
	char build_id[BUILD_ID_TEXT_BYTES];

	elf_id_text(&elf->missing_supplement, build_id, sizeof(build_id));
	if (*build_id && !findings->wanted.kind)
		want(findings, WANTED_SUPPLEMENT, build_id);
}

static int send_parts(struct binary *binary, const struct load_request *request,
		      const struct debug_search *search, struct findings *findings)
{
	int err;

	if (!findings->is_debug_file_alone)
		note_interpreter(binary, findings);
	err = read_error_of(binary);
	/* The table goes first: until it is there, stacks end at this file. */
	if (!err && request->want_table)
		err = send_table(binary, findings);
	if (!err && request->want_names)
		err = send_names(binary, request->max_plain_name_bytes, findings);
	findings->is_damaged = binary_damage(binary);
	if (findings->is_damaged)
		warn(findings, binary_damage(binary), ", so it may lack names or cut stacks short");
	if (!err && request->want_names && request->max_detail_bytes)
		err = send_details(binary_details(binary, search, request->want_lines,
						  request->max_detail_bytes),
				   findings);
	want_supplement(findings, binary->elf);
	if (binary_warning(binary))
		warn(findings, binary_warning(binary), "");
	return read_error_of(binary) ?: err;
}

static int send_assembly(struct assembly *assembly, const struct load_request *request,
			 const struct debug_search *search, struct findings *findings)
{
	const int *read_error = &assembly->pe.read_error;
	int err = 0;

	if (request->want_table) {
		scoped(vec_free) u32_vec table = assembly_unwind_table(assembly);
		size_t size = table.count * sizeof(*table.items);

		err = send_blob(findings, LOADED_TABLE,
				*read_error ?: blob_from(table.items, size));
	}
	if (!err && request->want_names) {
		scoped(vec_free) byte_vec table = assembly_name_table(assembly);

		err = send_blob(findings, LOADED_NAMES,
				*read_error ?: blob_from(table.items, table.count));
	}
	findings->is_damaged = assembly->is_damaged;
	if (assembly->is_damaged)
		warn(findings, "it is a damaged .NET assembly", ", so it may lack names");
	if (!err && request->want_names && request->want_lines)
		err = send_details(assembly_lines(assembly, search, request->max_detail_bytes),
				   findings);
	return *read_error ?: err;
}

/* A debug file has its program's build ID, but neither its code nor its offsets. */
static bool is_as_recorded(const struct location *location, const struct findings *findings)
{
	return !location->build_id[0] ||
	       (recorded_build_id_matches(location->build_id, findings->build_id) &&
		(!findings->is_debug_file_alone || location->layout.kind));
}

/* Takes fd. */
static int parse_file(const struct parser_task *task, int fd, char *const *debug_dirs,
		      struct findings *findings)
{
	const struct load_request *request = &task->request;
	struct debug_search search = { ask_for_file, NULL, task->target_root, debug_dirs,
				       request->location.path };
	scoped(elf_file_free_p) struct elf_file *elf = NULL;
	scoped(binary_free_p) struct binary *binary = NULL;
	scoped(assembly_free_p) struct assembly *assembly = NULL;
	struct elf_file *debug;
	int err = request->location.build_id[0] ? -ENOEXEC : assembly_open(fd, &assembly);

	if (err != -ENOEXEC) {
		err = err ?: send_assembly(assembly, request, &search, findings);
		close(fd);
		return err;
	}
	err = elf_file_open(fd, &elf);
	if (err)
		return err;
	/* This comes first, as the process may not live as long as the parsing takes. */
	if (hotspot_memory_is_offered(&request->location))
		note_hotspot(elf, findings);
	elf_build_id_text(elf, findings->build_id, sizeof(findings->build_id));
	findings->layout = code_layout_of(elf);
	findings->is_debug_file_alone = request->location.build_id[0] && !code_layout_has_code(elf);
	if (!is_as_recorded(&request->location, findings)) {
		findings->build_id[0] = '\0';
		return ERROR_NOT_AS_RECORDED;
	}
	if (findings->is_debug_file_alone) {
		binary = binary_of_debug_file(take(elf), request->location.layout);
		return send_parts(binary, request, &search, findings);
	}
	debug = debug_file_find(elf, &search);
	findings->lacks_debug_file = !debug && !elf_find_section(elf, ".symtab");
	if (debug ? !!debug->damage : findings->lacks_debug_file)
		want(findings, WANTED_DEBUG_FILE, findings->build_id);
	if (findings->lacks_debug_file && request->only_with_debug_file)
		return 0;
	binary = binary_new(take(elf), debug, request->want_table);
	if (!debug && (request->location.origin == ORIGIN_VDSO ||
		       (request->location.origin == ORIGIN_RECORDED &&
			strcmp(request->location.path, RECORDED_VDSO) == 0)))
		elf_symbols_follow_jumps(&binary->symbols, binary->elf);
	err = send_parts(binary, request, &search, findings);
	findings->lacks_debug_file |= debug && debug->damage; /* it may be half copied */
	return err;
}

/* A recorded file is sought in several places, which may hold other builds or debug files. */
static bool has_recorded_code(struct elf_file *elf, const struct location *location)
{
	char build_id[BUILD_ID_TEXT_BYTES];

	if (!location->build_id[0])
		return true;
	elf_build_id_text(elf, build_id, sizeof(build_id));
	return recorded_build_id_matches(location->build_id, build_id) && code_layout_has_code(elf);
}

/* Takes fd. */
static int derive_parts(int fd, const struct load_request *request)
{
	scoped(elf_file_free_p) struct elf_file *elf = NULL;
	scoped(code_map_free) struct code_map map = { 0 };
	scoped(vec_free) u32_vec table = { 0 };
	int err = elf_file_open(fd, &elf);

	if (err)
		return err;
	if (!has_recorded_code(elf, &request->location))
		return ERROR_NOT_AS_RECORDED;
	code_map_init(&map, elf, true);
	code_parts_derive(&map, &request->parts);
	table = code_map_to_table(&map);
	return send_blob(&(struct findings){ 0 }, LOADED_TABLE,
			 elf->read_error
				 ?: blob_from(table.items, table.count * sizeof(*table.items)));
}

static int parse_jit_map(int fd)
{
	scoped(blob_unmap) struct cursor text = { 0 };
	scoped(vec_free) byte_vec entries = { 0 };
	int err = blob_map(fd, &text);

	if (err)
		return err;
	jit_map_parse((const char *)text.data, text.size, &entries);
	return send_blob(&(struct findings){ 0 }, LOADED_JIT_MAP,
			 blob_from(entries.items, entries.count));
}

static int parse_jit_dump(int fd, const struct jit_reading *reading)
{
	struct findings findings = { .dump_offset = reading->offset };
	scoped(vec_free) byte_vec entries = { 0 };
	int err = jit_dump_read(fd, reading->dump_bytes, &findings.dump_offset, JIT_MAX_BYTES,
				&entries);

	return send_blob(&findings, LOADED_JIT_MAP, blob_from(entries.items, entries.count)) ?: err;
}

int parser_main(char *const *debug_dirs)
{
	worker_confine();
	/* A large block then grows with no copy, and goes back to the system when it is freed. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	sandbox_enter();
	for (;;) {
		struct parser_message done = { .kind = LOAD_DONE };
		struct parser_task task;
		struct worker_fds fds;

		done.error = worker_receive(WORKER_SOCKET_FD, &task, sizeof(task), &fds);
		if (done.error == -EPIPE)
			return 0;
		if (!done.error && task.request.task == LOAD_JIT_MAP)
			done.error = task.request.jit.dump.inode
					     ? parse_jit_dump(fds.fd[0], &task.request.jit)
					     : parse_jit_map(fds.fd[0]);
		else if (!done.error && task.request.task == LOAD_PARTS)
			done.error = derive_parts(take_fd(&fds.fd[0]), &task.request);
		else if (!done.error)
			done.error =
				parse_file(&task, take_fd(&fds.fd[0]), debug_dirs, &done.findings);
		worker_close_fds(&fds);
		worker_send(WORKER_SOCKET_FD, &done, sizeof(done), WORKER_NO_FDS);
		malloc_trim(0);
	}
}
