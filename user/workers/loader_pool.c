#include "workers/loader_pool.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "workers/loader.h"
#include "workload/process.h"

#define MAX_LOADERS 4
#define MAX_OPTIONAL_REQUESTS 16384
#define STALL_NS (100 * NS_PER_MS)
#define SPARE_LOADER_NS (10 * NS_PER_S) /* of idleness, after which only one loader is kept */
#define LARGE_CODE_BYTES (8 << 20)
/*
 * How long a large file waits for another to be done. The end of an interval waits only this long
 * for a worker that is stuck, so a file that waited longer behind one would have no names in it.
 */
#define LARGE_FILE_TURN_NS (2 * NS_PER_S)

struct loader {
	struct worker worker;
	pid_t parser_pid;	      /* 0 until it has one */
	struct load_request *request; /* NULL when idle */
	bool is_urgent;
	bool is_computing; /* when it was last looked at */
	uint64_t since_ns;
	uint64_t last_ran_ns;
	long nr_sleeps;
};

typedef VEC(struct load_request *) request_queue;

struct loader_pool {
	struct loader_client client;
	int epoll_fd;
	int probe_fd;
	VEC(char *) arguments;
	struct loader loaders[MAX_LOADERS];
	request_queue urgent;
	request_queue optional;
	bool large_files_take_turns;
};

struct loader_pool *loader_pool_new(struct loader_client client, int epoll_fd, int probe_fd,
				    const char *host_root, char *const *debug_dirs)
{
	struct loader_pool *pool = mem_zalloc(sizeof(*pool));

	*pool = (struct loader_pool){ .client = client,
				      .epoll_fd = epoll_fd,
				      .probe_fd = probe_fd };
	vec_push(&pool->arguments, (char *)host_root);
	do
		vec_push(&pool->arguments, *debug_dirs);
	while (*debug_dirs++);
	return pool;
}

static void queue_free(request_queue *queue)
{
	vec_for_each(request, queue)
		free(*request);
	vec_free(queue);
}

void loader_pool_free(struct loader_pool *pool)
{
	if (!pool)
		return;
	for (size_t i = 0; i < MAX_LOADERS; i++) {
		worker_stop(&pool->loaders[i].worker);
		free(pool->loaders[i].request);
	}
	queue_free(&pool->urgent);
	queue_free(&pool->optional);
	vec_free(&pool->arguments);
	free(pool);
}

void loader_pool_drop_optional(struct loader_pool *pool)
{
	queue_free(&pool->optional);
}

/* Most of a request is room for a path, which a queue has no need to keep. */
#define REQUEST_HEAD_BYTES offsetof(struct load_request, location.path)

void loader_pool_submit(struct loader_pool *pool, const struct load_request *request, bool urgent)
{
	size_t size = REQUEST_HEAD_BYTES + strlen(request->location.path) + 1;

	if (urgent || pool->optional.count < MAX_OPTIONAL_REQUESTS)
		vec_push(urgent ? &pool->urgent : &pool->optional,
			 memcpy(mem_zalloc(size), request, size));
}

static void finish(struct loader_pool *pool, struct loader *loader, const struct load_reply *reply)
{
	scoped(free_p) struct load_request *request = take(loader->request);

	trouble_warn_of_host(reply->trouble);
	pool->client.on_reply(pool->client.context, request, reply, &WORKER_NO_FDS);
}

static void abandon(struct loader_pool *pool, struct loader *loader, enum trouble trouble)
{
	if (worker_stop(&loader->worker) == TROUBLE_HUNG && trouble == TROUBLE_TIMED_OUT)
		trouble = TROUBLE_HUNG;
	loader->parser_pid = 0;
	if (loader->request)
		finish(pool, loader,
		       &(struct load_reply){ LOAD_DONE, .error = -EPIPE, .trouble = trouble });
}

/* The parser wrote these, and may have been taken over by a file. */
static void end_strings(struct findings *findings)
{
	findings->warning[sizeof(findings->warning) - 1] = '\0';
	findings->build_id[sizeof(findings->build_id) - 1] = '\0';
}

static void read_replies(struct loader_pool *pool, struct loader *loader)
{
	struct pollfd readable = { .fd = loader->worker.socket, .events = POLLIN };

	while (loader->worker.pid && poll(&readable, 1, 0) > 0) {
		scoped(worker_close_fds) struct worker_fds fds;
		struct load_reply reply;
		int err = worker_receive(loader->worker.socket, &reply, sizeof(reply), &fds);

		end_strings(&reply.findings);
		if (err == -EPIPE || !loader->request)
			abandon(pool, loader, worker_mourn(&loader->worker));
		else if (err)
			abandon(pool, loader, trouble_of_error(err));
		else if (reply.kind == LOAD_PARSER_STARTED)
			loader->parser_pid = (pid_t)reply.parser_pid;
		else if (reply.kind != LOAD_DONE)
			pool->client.on_reply(pool->client.context, loader->request, &reply, &fds);
		else if (trouble_facts(reply.trouble)->blame == BLAME_HOST)
			/*
			 * The loader is replaced, since it would keep the resource limits that it
			 * started with.
			 */
			abandon(pool, loader, reply.trouble);
		else
			finish(pool, loader, &reply);
	}
}

void loader_pool_save_memory(struct loader_pool *pool)
{
	pool->large_files_take_turns = true;
}

static bool is_large(const struct load_request *request)
{
	return request->task == LOAD_FILE &&
	       request->location.end - request->location.start >= LARGE_CODE_BYTES;
}

static bool must_wait_its_turn(const struct loader_pool *pool, const struct load_request *request)
{
	if (!pool->large_files_take_turns || !is_large(request))
		return false;
	for (const struct loader *loader = pool->loaders; loader < pool->loaders + MAX_LOADERS;
	     loader++)
		if (loader->request && is_large(loader->request) &&
		    clock_now_ns() < loader->since_ns + LARGE_FILE_TURN_NS)
			return true;
	return false;
}

/*
 * One large file on a slow disk must not hold up the rest, nor one dead server take all loaders,
 * nor optional requests those that an urgent one could use.
 */
static bool is_held_back(const struct loader_pool *pool, const struct load_request *request,
			 bool urgent)
{
	size_t nr_on_device = 0, nr_urgent_on_device = 0, nr_optional = 0;

	for (const struct loader *loader = pool->loaders; loader < pool->loaders + MAX_LOADERS;
	     loader++) {
		if (!loader->request)
			continue;
		nr_optional += !loader->is_urgent;
		if (loader->request->location.device == request->location.device) {
			nr_on_device++;
			nr_urgent_on_device += loader->is_urgent;
		}
	}
	if (urgent)
		return nr_urgent_on_device >= MAX_LOADERS / 2 || nr_on_device >= MAX_LOADERS - 1;
	return nr_on_device >= MAX_LOADERS / 2 || nr_optional >= MAX_LOADERS - 1;
}

static ssize_t first_ready(const struct loader_pool *pool, const request_queue *queue)
{
	for (size_t i = 0; i < queue->count; i++)
		if (!is_held_back(pool, queue->items[i], queue == &pool->urgent) &&
		    !must_wait_its_turn(pool, queue->items[i]))
			return (ssize_t)i;
	return -1;
}

static struct load_request *take_next(struct loader_pool *pool, bool *is_urgent)
{
	for (;;) {
		request_queue *queue =
			first_ready(pool, &pool->urgent) >= 0 ? &pool->urgent : &pool->optional;
		scoped(free_p) struct load_request *queued = NULL, *request = NULL;
		ssize_t index = first_ready(pool, queue);

		if (index < 0)
			return NULL;
		*is_urgent = queue == &pool->urgent;
		queued = queue->items[index];
		vec_remove(queue, index);
		request = mem_zalloc(sizeof(*request));
		memcpy(request, queued,
		       REQUEST_HEAD_BYTES + strlen((char *)queued + REQUEST_HEAD_BYTES));
		if (pool->client.prepare(pool->client.context, request))
			return take(request);
	}
}

static int start_worker(struct loader_pool *pool, struct worker *worker)
{
	int err = worker_start(worker, LOADER_ROLE, pool->probe_fd, pool->arguments.items);

	if (!err && epoll_ctl(pool->epoll_fd, EPOLL_CTL_ADD, worker->socket,
			      &(struct epoll_event){ .events = EPOLLIN }))
		err = -errno;
	return err;
}

/* A loader that may be given a request now, or NULL. */
static struct loader *find_idle(struct loader_pool *pool, uint64_t now_ns)
{
	struct loader *idle = NULL;

	for (size_t i = 0; i < MAX_LOADERS; i++) {
		struct loader *loader = &pool->loaders[i];

		if (loader->request && now_ns < loader->since_ns + STALL_NS)
			return NULL;
		if (!loader->request && (!idle || (!idle->worker.pid && loader->worker.pid)))
			idle = loader;
	}
	return idle;
}

static void dispatch(struct loader_pool *pool, uint64_t now_ns)
{
	struct loader *loader;

	while ((loader = find_idle(pool, now_ns)) &&
	       (loader->request = take_next(pool, &loader->is_urgent))) {
		int err = loader->worker.pid ? 0 : start_worker(pool, &loader->worker);

		loader->since_ns = loader->last_ran_ns = now_ns;
		err = err
			      ?: worker_send(loader->worker.socket, loader->request,
					     sizeof(*loader->request), WORKER_NO_FDS);
		if (err)
			abandon(pool, loader, trouble_of_error(err));
	}
}

/* A loader sleeps while its parser works, and the other way round, so both are looked at. */
static void check_progress(struct loader_pool *pool, struct loader *loader, uint64_t now_ns)
{
	pid_t pids[] = { loader->worker.pid, loader->parser_pid };
	bool is_running = false, is_stopped = false;
	long nr_sleeps = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pids) && pids[i]; i++) {
		struct process process = { .is_running = true };

		process_read(pids[i], &process);
		is_running |= process.is_running;
		is_stopped |= process.is_stopped;
		nr_sleeps += process_count_sleeps(pids[i]);
	}
	if (is_running || nr_sleeps != loader->nr_sleeps)
		loader->last_ran_ns = now_ns;
	loader->nr_sleeps = nr_sleeps;
	loader->is_computing = is_running;
	if (is_stopped)
		abandon(pool, loader, TROUBLE_STOPPED);
}

/* A second loader is needed only while the first is slow, and with its parser it holds 2 MB. */
static void end_spare_loaders(struct loader_pool *pool, uint64_t now_ns)
{
	bool has_idle = false;

	for (struct loader *loader = pool->loaders; loader < pool->loaders + MAX_LOADERS;
	     loader++) {
		if (loader->request || !loader->worker.pid)
			continue;
		if (has_idle && now_ns >= loader->last_ran_ns + SPARE_LOADER_NS)
			abandon(pool, loader, TROUBLE_NONE);
		has_idle = true;
	}
}

uint64_t loader_pool_run(struct loader_pool *pool)
{
	uint64_t now_ns = clock_now_ns(), next_ns = NEVER;

	for (struct loader *loader = pool->loaders; loader < pool->loaders + MAX_LOADERS;
	     loader++) {
		read_replies(pool, loader);
		if (loader->request && now_ns >= loader->since_ns + LOAD_TIMEOUT_S * NS_PER_S)
			abandon(pool, loader,
				loader->is_computing ? TROUBLE_TOO_SLOW : TROUBLE_TIMED_OUT);
		if (loader->request && now_ns >= loader->last_ran_ns + STALL_NS / 2)
			check_progress(pool, loader, now_ns);
	}
	dispatch(pool, now_ns);
	end_spare_loaders(pool, now_ns);
	for (size_t i = 0; i < MAX_LOADERS; i++)
		if (pool->loaders[i].request)
			next_ns = now_ns + STALL_NS;
	return next_ns;
}

bool loader_pool_is_busy(const struct loader_pool *pool, uint64_t stuck_ns)
{
	uint64_t now_ns = clock_now_ns();

	/* After loader_pool_run(), whatever is queued waits for one of these. */
	for (size_t i = 0; i < MAX_LOADERS; i++)
		if (pool->loaders[i].request && now_ns < pool->loaders[i].last_ran_ns + stuck_ns)
			return true;
	return false;
}
