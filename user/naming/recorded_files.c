#include "naming/recorded_files.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "naming/user_names.h"
#include "workers/loader_pool.h"
#include "workers/recorded_file.h"

#define MAX_FILES 65536
#define MAX_TABLE_BYTES (512 << 20)
#define MAX_NAME_BYTES_HELD (1ULL << 30)
/* A file's code ID is this plus its index. */
#define FIRST_CODE_ID (CODE_IS_FILE | 1ULL << 32)

struct entry {
	struct recorded_file file; /* with strings of its own */
	uint32_t place;		   /* at which it was found: see recorded_file_places() */
	int fd;			   /* for recorded_files_read(); 0 until that has tried */
	bool is_disowned;
};

struct recorded_files {
	struct recorded_settings settings;
	char *perf_cache;
	VEC(char *) directories;
	VEC(struct entry) entries;
	struct sampler_state state;
	int epoll_fd;
	struct code_files *code;
	struct loader_pool *loaders;
	struct fetcher_pool *fetchers; /* NULL if no server is named */
	struct user_names names;
};

static struct entry *entry_of(const struct recorded_files *files, uint64_t code_id)
{
	uint64_t index = code_id - FIRST_CODE_ID;

	return index < files->entries.count ? &files->entries.items[index] : NULL;
}

static struct location location_of(const struct recorded_files *files, uint64_t code_id)
{
	const struct recorded_file *file = &entry_of(files, code_id)->file;
	struct location location = {
		.code_id = code_id,
		.inode = file->inode,
		.device = file->device,
		.generation = file->generation,
		.origin = file->is_own_vdso ? ORIGIN_VDSO : ORIGIN_RECORDED,
		.mapped_at_ns = file->unchanged_since_ns,
		.layout = file->layout,
	};

	snprintf(location.build_id, sizeof(location.build_id), "%s", file->build_id);
	snprintf(location.path, sizeof(location.path), "%s", file->path);
	return location;
}

static void submit(void *context, const struct load_request *request, bool is_urgent)
{
	loader_pool_submit(((struct recorded_files *)context)->loaders, request, is_urgent);
}

static bool prepare(void *context, struct load_request *request)
{
	struct recorded_files *files = context;
	bool is_wanted = code_files_prepare(files->code, request);

	request->want_table &= files->settings.wants_tables;
	return is_wanted;
}

static void on_reply(void *context, const struct load_request *request,
		     const struct load_reply *reply, struct worker_fds *fds)
{
	struct recorded_files *files = context;
	uint64_t code_id = request->location.code_id;
	struct code_file *file;

	if (request->task == LOAD_FILE)
		entry_of(files, code_id)->place = reply->place;
	code_files_on_reply(files->code, request, reply, fds);
	file = code_files_find(files->code, code_id);
	/* Outputs give the ID of a missing file too, so that it can be named later. */
	if (file && !file->build_id[0])
		memcpy(file->build_id, request->location.build_id, sizeof(file->build_id));
}

/* Each file's names take two descriptors. */
static void allow_all_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static void list_directories(struct recorded_files *files)
{
	const struct debug_sources *debug = files->settings.debug;
	const char *home = getenv("HOME");

	for (char *const *given = debug ? debug->directories.items : NULL; given && *given; given++)
		vec_push(&files->directories, *given);
	if (home && *home) {
		files->perf_cache = mem_format("%s/.debug", home);
		vec_push(&files->directories, files->perf_cache);
	}
	vec_push(&files->directories, NULL);
}

int recorded_files_new(struct recorded_settings settings, struct recorded_files **ret)
{
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	struct recorded_files *files;

	if (epoll_fd < 0)
		return log_failure(-errno, "cannot wait for workers: %s; check `ulimit -n`",
				   strerror(errno));
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, nothing tells how a worker ended */
	allow_all_descriptors();
	files = mem_zalloc(sizeof(*files));
	*files = (struct recorded_files){ settings, .state.drain = 1, .epoll_fd = epoll_fd };
	list_directories(files);
	files->code = code_files_new(
		(struct code_backend){ &code_backend_in_user_space, NULL, &files->state },
		(struct load_queue){ files, submit },
		(struct code_settings){ MAX_FILES, MAX_TABLE_BYTES, MAX_NAME_BYTES_HELD,
					.longest_wait_ns = NS_PER_S, .names = settings.names });
	files->loaders = loader_pool_new((struct loader_client){ files, prepare, on_reply },
					 epoll_fd, -1, "/", files->directories.items);
	files->fetchers = code_files_start_fetching(
		files->code, settings.debug ? settings.debug->fetch : NULL, epoll_fd);
	user_names_init(&files->names, files->code, settings.names, epoll_fd, 0);
	*ret = files;
	return 0;
}

void recorded_files_free(struct recorded_files *files)
{
	if (!files)
		return;
	user_names_free(&files->names);
	loader_pool_free(files->loaders);
	code_files_free(files->code);
	vec_for_each(entry, &files->entries) {
		free((char *)entry->file.path);
		free((char *)entry->file.build_id);
		if (entry->fd > 0)
			close(entry->fd);
	}
	vec_free(&files->entries);
	vec_free(&files->directories);
	free(files->perf_cache);
	close(files->epoll_fd);
	free(files);
}

char *const *recorded_files_directories(const struct recorded_files *files)
{
	return files->directories.items;
}

uint64_t recorded_files_add(struct recorded_files *files, const struct recorded_file *file)
{
	struct entry entry = { *file };

	entry.file.path = mem_strdup(file->path);
	entry.file.build_id = mem_strdup(file->build_id);
	vec_push(&files->entries, entry);
	return FIRST_CODE_ID + files->entries.count - 1;
}

static void wait_until(const struct recorded_files *files, uint64_t until_ns)
{
	poll(&(struct pollfd){ files->epoll_fd, POLLIN, 0 }, 1, clock_ms_until(until_ns));
}

static void begin_loading(struct recorded_files *files, uint64_t code_id)
{
	struct location location;

	if (!entry_of(files, code_id) || code_files_look_up(files->code, code_id))
		return;
	location = location_of(files, code_id);
	code_files_on_report(files->code, &location);
}

/* The pool ends every request in time, whatever its worker does. */
static void wait_for_loaders(struct recorded_files *files)
{
	for (;;) {
		uint64_t next_ns = loader_pool_run(files->loaders);

		if (!code_files_are_loading_from(files->code, UINT32_MAX))
			return;
		wait_until(files, next_ns);
	}
}

static void finish_loading(struct recorded_files *files)
{
	sigset_t interrupt, before;

	wait_for_loaders(files);
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT); /* which then ends the fetching, and not the agent */
	sigprocmask(SIG_BLOCK, &interrupt, &before);
	while (fetcher_pool_keep_waiting(files->fetchers)) {
		wait_until(files, MIN(clock_now_ns() + FETCH_PROGRESS_NS,
				      fetcher_pool_due_ns(files->fetchers)));
		fetcher_pool_run(files->fetchers);
		wait_for_loaders(files);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
}

const struct code_file *recorded_files_load(struct recorded_files *files, uint64_t code_id)
{
	const struct code_file *file = code_files_look_up(files->code, code_id);

	if (file || !entry_of(files, code_id))
		return file;
	begin_loading(files, code_id);
	finish_loading(files);
	return code_files_find(files->code, code_id);
}

bool recorded_files_derive_rule(struct recorded_files *files, struct frame frame)
{
	if (code_files_on_stop(files->code, frame, STOP_NO_RULE) != STOP_TABLE_PENDING)
		return false;
	derived_parts_run(&files->code->parts);
	wait_for_loaders(files);
	return true;
}

static int open_place(const struct recorded_files *files, uint64_t code_id, uint32_t place)
{
	struct location location = location_of(files, code_id);
	scoped(recorded_file_free_places) place_vec places =
		recorded_file_places(&location, files->directories.items);

	if (place >= places.count)
		return -ENOENT;
	return recorded_file_open(&location, places.items[place], &(struct stat){ 0 });
}

int recorded_files_open(struct recorded_files *files, uint64_t code_id)
{
	const struct code_file *file = recorded_files_load(files, code_id);

	return file && file->life.trouble != TROUBLE_NOT_AS_RECORDED
		       ? open_place(files, code_id, entry_of(files, code_id)->place)
		       : -ENOENT;
}

bool recorded_files_read(struct recorded_files *files, uint64_t code_id, uint64_t file_off,
			 void *to, size_t size)
{
	const struct code_file *file = code_files_find(files->code, code_id);
	struct entry *entry = entry_of(files, code_id);

	if (!entry || !file || !file->table)
		return false;
	entry->fd = entry->fd ?: open_place(files, code_id, entry->place);
	return entry->fd > 0 && io_read_at(entry->fd, to, size, file_off) == 0;
}

void recorded_files_disown(struct recorded_files *files, uint64_t code_id)
{
	struct entry *entry = entry_of(files, code_id);
	struct code_file *file = code_files_find(files->code, code_id);

	if (entry->is_disowned)
		return;
	entry->is_disowned = true;
	free((char *)entry->file.build_id);
	entry->file = (struct recorded_file){ entry->file.path, mem_strdup("") };
	if (!file)
		return;
	file->build_id[0] = '\0';
	name_store_drop(&files->code->names, file);
	file_map_step(&files->code->map, file, ON_EVICTED);
}

void recorded_files_name(struct recorded_files *files, struct raw_samples *raw)
{
	map_for_each(const struct raw_frame, frame, &raw->frames)
		begin_loading(files, frame->frame.code_id);
	finish_loading(files);
	user_names_begin(&files->names, raw);
	for (uint64_t next_ns; (next_ns = user_names_run(&files->names));) {
		wait_until(files, next_ns);
		loader_pool_run(files->loaders); /* or an idle loader's death would end each wait */
	}
}

const struct code_files *recorded_files_code(const struct recorded_files *files)
{
	return files->code;
}

bool recorded_files_need_trim(const struct recorded_files *files)
{
	return code_files_need_trim(files->code);
}

void recorded_files_trim(struct recorded_files *files)
{
	code_files_trim(files->code, ++files->state.drain);
}
