#include "workers/fetcher_pool.h"

#include <poll.h>
#include <sys/epoll.h>

#include "base/blob.h"
#include "base/log.h"
#include "base/map.h"
#include "base/signals.h"
#include "base/text.h"
#include "workers/fetcher.h"
#include "workers/worker.h"

#define MAX_FETCHERS 4
#define MAX_JOBS 4096
#define FIRST_REST_NS (60 * NS_PER_S) /* of a server that is down */
#define LONGEST_REST_NS (1800 * NS_PER_S)
/* How long a file that failed is not asked for again, and a warning is not repeated. */
#define MEMORY_NS (3600 * NS_PER_S)
#define GRACE_NS (10 * NS_PER_S) /* for a fetcher to keep its own limit on time */
#define SILENT_WAIT_NS NS_PER_S
#define BYTES_PER_MB 1e6

struct job {
	struct wanted_file wanted;
	char *owner;
	uint32_t server; /* that is being asked, or is next */
	uint32_t nr_misses;
	bool has_failed;
	struct fetch_news news; /* the latest */
};

struct lane {
	struct worker worker;
	struct job *job; /* NULL when idle */
	uint64_t deadline_ns;
};

struct server {
	struct backoff rest;
	bool was_called_down;
	bool was_called_wrong;
};

struct fetcher_pool {
	const struct fetch_settings *settings;
	struct fetch_client client;
	int epoll_fd;
	struct lane lanes[MAX_FETCHERS];
	struct server servers[MAX_DEBUG_SERVERS];
	VEC(struct job *) jobs; /* all of them, the oldest first */
	bool has_new_jobs;
	struct map failed; /* of struct wanted_file */
	bool cannot_fetch; /* from any server */
	uint64_t forget_ns;
	uint64_t waited_ns;    /* by the user, in all */
	uint64_t last_wait_ns; /* when that was added to; 0 between waits */
	bool has_told_of_wait;
	bool has_given_up;
};

struct fetcher_pool *fetcher_pool_new(const struct fetch_settings *settings,
				      struct fetch_client client, int epoll_fd)
{
	struct fetcher_pool *pool = settings ? mem_zalloc(sizeof(*pool)) : NULL;

	if (pool)
		*pool = (struct fetcher_pool){ settings, client, epoll_fd,
					       .failed = { sizeof(struct wanted_file),
							   sizeof(struct wanted_file) } };
	return pool;
}

static void job_free(struct job *job)
{
	free(job->owner);
	free(job);
}

static void stop_lanes(struct fetcher_pool *pool)
{
	for (struct lane *lane = pool->lanes; lane < pool->lanes + MAX_FETCHERS; lane++) {
		worker_stop(&lane->worker);
		lane->job = NULL;
	}
}

void fetcher_pool_free(struct fetcher_pool *pool)
{
	if (!pool)
		return;
	stop_lanes(pool);
	vec_for_each(job, &pool->jobs)
		job_free(*job);
	vec_free(&pool->jobs);
	map_free(&pool->failed);
	free(pool);
}

static void forget_if_due(struct fetcher_pool *pool)
{
	if (clock_now_ns() < pool->forget_ns && pool->failed.count < MAX_JOBS)
		return;
	map_free(&pool->failed);
	for (size_t i = 0; i < MAX_DEBUG_SERVERS; i++)
		pool->servers[i].was_called_down = pool->servers[i].was_called_wrong = false;
	pool->cannot_fetch = false;
	pool->forget_ns = clock_now_ns() + MEMORY_NS;
}

/* A parser or a profile gave the ID, and it becomes part of a path and of a URL. */
static bool make_key(const struct wanted_file *wanted, struct wanted_file *key)
{
	size_t length = strnlen(wanted->build_id, sizeof(wanted->build_id) - 1);

	memset(key, 0, sizeof(*key));
	key->kind = wanted->kind;
	memcpy(key->build_id, wanted->build_id, length);
	return key->kind && key->kind < NR_WANTED_KINDS && length && length % 2 == 0 &&
	       strspn(key->build_id, "0123456789abcdef") == length;
}

bool fetcher_pool_ask(struct fetcher_pool *pool, const struct wanted_file *wanted,
		      const char *owner)
{
	struct wanted_file key;
	struct job *job;

	if (!pool || pool->has_given_up || !make_key(wanted, &key))
		return false;
	forget_if_due(pool);
	vec_for_each(other, &pool->jobs)
		if (wanted_files_are_same(&(*other)->wanted, &key))
			return true;
	if (pool->cannot_fetch || map_find(&pool->failed, &key) || pool->jobs.count == MAX_JOBS)
		return false;
	job = mem_zalloc(sizeof(*job));
	memcpy(&job->wanted, &key, sizeof(key));
	job->owner = mem_strdup(text_base_name(owner));
	vec_push(&pool->jobs, job);
	pool->has_new_jobs = true;
	return true;
}

static void end_job(struct fetcher_pool *pool, struct job *job, bool is_in_cache)
{
	for (size_t i = 0; i < pool->jobs.count; i++)
		if (pool->jobs.items[i] == job)
			vec_remove(&pool->jobs, i);
	if (job->has_failed && !is_in_cache)
		map_insert(&pool->failed, &job->wanted, NULL);
	pool->client.on_end(pool->client.context, &job->wanted, is_in_cache);
	job_free(job);
}

static const char *noun_of(const struct job *job)
{
	static const char *const nouns[NR_WANTED_KINDS] = { [WANTED_DEBUG_FILE] = "the debug file",
							    [WANTED_SUPPLEMENT] = "the dwz file",
							    [WANTED_EXECUTABLE] = "a copy" };

	return nouns[job->wanted.kind];
}

static bool is_first_time(bool *was_done)
{
	bool is_first = !*was_done;

	*was_done = true;
	return is_first;
}

/* The job is then over, or waits for the next server. */
static void on_outcome(struct fetcher_pool *pool, struct job *job)
{
	const char *host = pool->settings->servers[job->server].authority;
	struct server *server = &pool->servers[job->server++];
	const struct fetch_news *news = &job->news;

	switch (news->outcome) {
	case FETCH_DONE:
		log_line("Fetched %s of %s from %s (%.2f MB)", noun_of(job), job->owner, host,
			 (double)news->bytes / BYTES_PER_MB);
		server->rest.nr_failures = 0;
		end_job(pool, job, true);
		break;
	case FETCH_WAS_CACHED:
	case FETCH_MISSED_LATELY:
		end_job(pool, job, news->outcome == FETCH_WAS_CACHED);
		break;
	case FETCH_MISSED:
		server->rest.nr_failures = 0;
		job->nr_misses++;
		break;
	case FETCH_SERVER_IS_DOWN:
		if (server->rest.until_ns <= clock_now_ns())
			backoff_fail(&server->rest, clock_now_ns(), FIRST_REST_NS, LONGEST_REST_NS);
		if (is_first_time(&server->was_called_down))
			log_warning("no debug files come from %s: %s", host, news->problem);
		break;
	case FETCH_CACHE_IS_BROKEN:
		if (is_first_time(&pool->cannot_fetch))
			log_warning(
				"no debug files are fetched, as %s cannot be written: %s; set DEBUGINFOD_CACHE_PATH",
				pool->settings->cache, news->problem);
		break;
	case FETCH_CANNOT_LEAVE_ROOT:
		if (is_first_time(&pool->cannot_fetch))
			log_warning(
				"no debug files are fetched, as root may not become another user for that; grant CAP_SETUID, CAP_SETGID and CAP_KILL");
		break;
	default:
		job->has_failed = true;
		if (is_first_time(&server->was_called_wrong))
			log_warning("cannot fetch %s of %s from %s: %s", noun_of(job), job->owner,
				    host, news->problem);
	}
}

static void abandon(struct fetcher_pool *pool, struct lane *lane, const char *problem)
{
	struct job *job = take(lane->job);

	worker_stop(&lane->worker);
	if (!job)
		return;
	job->news.outcome = FETCH_SERVER_IS_DOWN;
	snprintf(job->news.problem, sizeof(job->news.problem), "%s", problem);
	on_outcome(pool, job);
}

static void read_news(struct fetcher_pool *pool, struct lane *lane)
{
	struct pollfd readable = { .fd = lane->worker.socket, .events = POLLIN };

	while (lane->worker.pid && poll(&readable, 1, 0) > 0) {
		scoped(worker_close_fds) struct worker_fds none;
		struct fetch_news news;

		if (worker_receive(lane->worker.socket, &news, sizeof(news), &none) || !lane->job) {
			abandon(pool, lane, "the worker that fetches them has died");
			return;
		}
		news.problem[sizeof(news.problem) - 1] = '\0';
		lane->job->news = news;
		if (news.outcome != FETCH_UNDER_WAY)
			on_outcome(pool, take(lane->job));
	}
	if (lane->job && clock_now_ns() >= lane->deadline_ns)
		abandon(pool, lane,
			"the worker that fetches them is stuck; check the cache's disk");
}

static int start_worker(struct fetcher_pool *pool, struct worker *worker)
{
	scoped(close_p) int fd = blob_from(pool->settings, sizeof(*pool->settings));
	int err = MIN(fd, 0) ?: worker_start(worker, FETCHER_ROLE, fd, NULL);

	if (!err && epoll_ctl(pool->epoll_fd, EPOLL_CTL_ADD, worker->socket,
			      &(struct epoll_event){ .events = EPOLLIN }))
		err = -errno;
	return err;
}

static void start_job(struct fetcher_pool *pool, struct lane *lane, struct job *job)
{
	struct fetch_request request = { job->wanted, job->server,
					 job->nr_misses + 1 == pool->settings->nr_servers };
	int err = lane->worker.pid ? 0 : start_worker(pool, &lane->worker);
	scoped(free_p) char *problem = NULL;

	job->news = (struct fetch_news){ FETCH_UNDER_WAY };
	lane->job = job;
	lane->deadline_ns = clock_now_ns() + pool->settings->limits.max_ns + GRACE_NS;
	err = err ?: worker_send(lane->worker.socket, &request, sizeof(request), WORKER_NO_FDS);
	if (!err)
		return;
	problem = mem_format("no worker can be started: %s", strerror(-err));
	abandon(pool, lane, problem);
}

/* With NULL, an idle one. */
static struct lane *lane_of(struct fetcher_pool *pool, const struct job *job)
{
	for (struct lane *lane = pool->lanes; lane < pool->lanes + MAX_FETCHERS; lane++)
		if (lane->job == job)
			return lane;
	return NULL;
}

static void dispatch(struct fetcher_pool *pool)
{
	size_t nr_servers = pool->settings->nr_servers;
	struct lane *idle;

	for (size_t i = 0; i < pool->jobs.count && (idle = lane_of(pool, NULL));) {
		struct job *job = pool->jobs.items[i];

		if (lane_of(pool, job))
			i++;
		else if (job->server == nr_servers || pool->cannot_fetch)
			end_job(pool, job, false);
		else if (clock_now_ns() < pool->servers[job->server].rest.until_ns)
			job->server++;
		else
			start_job(pool, idle, job);
	}
}

void fetcher_pool_run(struct fetcher_pool *pool)
{
	if (!pool || !pool->jobs.count)
		return;
	for (struct lane *lane = pool->lanes; lane < pool->lanes + MAX_FETCHERS; lane++)
		read_news(pool, lane);
	dispatch(pool);
	pool->has_new_jobs = false;
	if (!pool->jobs.count)
		stop_lanes(pool);
}

uint64_t fetcher_pool_due_ns(const struct fetcher_pool *pool)
{
	uint64_t due_ns = pool && pool->has_new_jobs ? clock_now_ns() : NEVER;

	for (size_t i = 0; pool && i < MAX_FETCHERS; i++)
		if (pool->lanes[i].job)
			due_ns = MIN(due_ns, pool->lanes[i].deadline_ns);
	return due_ns;
}

static void give_up(struct fetcher_pool *pool, const char *reason)
{
	log_warning("%zu debug file%s not fetched, as %s", pool->jobs.count,
		    pool->jobs.count == 1 ? " is" : "s are", reason);
	pool->has_given_up = true;
	pool->has_new_jobs = false;
	stop_lanes(pool);
	while (pool->jobs.count)
		end_job(pool, *vec_last(&pool->jobs), false);
}

static void show_progress(struct fetcher_pool *pool)
{
	const struct job *job = pool->jobs.items[0];
	char total[32] = "", others[32] = "";

	if (job->news.total_bytes)
		snprintf(total, sizeof(total), " of %.1f",
			 (double)job->news.total_bytes / BYTES_PER_MB);
	if (pool->jobs.count > 1)
		snprintf(others, sizeof(others), ", and %zu more", pool->jobs.count - 1);
	if (isatty(STDERR_FILENO))
		log_progress("Fetching %s of %s: %.1f%s MB%s (Ctrl-C goes on without)",
			     noun_of(job), job->owner, (double)job->news.bytes / BYTES_PER_MB,
			     total, others);
	else if (pool->waited_ns >= SILENT_WAIT_NS && is_first_time(&pool->has_told_of_wait))
		log_line("Fetching %s of %s%s", noun_of(job), job->owner, others);
}

bool fetcher_pool_keep_waiting(struct fetcher_pool *pool)
{
	uint64_t now_ns = clock_now_ns();

	if (!pool)
		return false;
	pool->waited_ns += now_ns - (pool->last_wait_ns ?: now_ns);
	pool->last_wait_ns = pool->jobs.count ? now_ns : 0;
	if (!pool->jobs.count)
		return false;
	if (signals_take_interrupt() || signals_want_exit() || !pool->settings->longest_wait_ns)
		give_up(pool, "the agent was told to go on");
	else if (pool->waited_ns >= pool->settings->longest_wait_ns)
		give_up(pool, "the time for them is over; raise DEBUGINFOD_MAXTIME");
	else
		show_progress(pool);
	return pool->jobs.count;
}
