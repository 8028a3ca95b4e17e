/*
 * SIGCHLD belongs to the main thread, and older kernels have no pidfd, so the end of a child shows
 * as the end of its pipes, and it is then reaped by its PID. It counts as running until that has
 * worked, so that children stuck on a dead disk cannot pile up.
 */
#include "server/child.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/vec.h"
#include "server/confinement.h"

#define READ_BYTES 65536
#define MAX_MESSAGE_BYTES 16384
#define MAX_REAP_DELAY_MS 500

struct child {
	struct child_pool *pool;
	struct child_handler handler; /* zeroed once it has been told of the end */
	VEC(char *) argv;
	char *zone;
	pid_t pid;     /* 0 while it waits */
	bool is_paced; /* it has been paused */
	struct event *stdout_event, *stderr_event;
	struct event *deadline, *reaper;
	uint64_t reap_delay_ms;
	struct evbuffer *output;
	char_vec messages;
};

struct child_pool {
	struct event_base *base;
	struct child_limits limits;
	struct event *turn;
	VEC(struct child *) children; /* the oldest first; those that wait are last */
};

static void set_timer(struct event *timer, uint64_t time_ms)
{
	struct timeval wait = clock_timeval_of_ms(time_ms);

	evtimer_add(timer, &wait);
}

static void close_pipe(struct event **event)
{
	int fd;

	if (!*event)
		return;
	fd = event_get_fd(*event);
	event_free(take(*event));
	close(fd);
}

static void child_free(struct child *child)
{
	struct child_pool *pool = child->pool;
	size_t index = 0;

	while (pool->children.items[index] != child)
		index++;
	vec_remove(&pool->children, index);
	event_active(pool->turn, 0, 0);
	close_pipe(&child->stdout_event);
	close_pipe(&child->stderr_event);
	event_free(child->deadline);
	event_free(child->reaper);
	evbuffer_free(child->output);
	vec_for_each(argument, &child->argv)
		free(*argument);
	vec_free(&child->argv);
	vec_free(&child->messages);
	free(child->zone);
	free(child);
}

static void report_end(struct child *child, enum child_end end, int code)
{
	struct child_handler handler = child->handler;

	child->handler = (struct child_handler){ 0 };
	if (handler.on_end)
		handler.on_end(handler.context, end, code, child->output);
}

static void reap(evutil_socket_t fd, short events, void *context)
{
	struct child *child = context;
	int status = 0;
	pid_t reaped = waitpid(child->pid, &status, WNOHANG);

	if (!reaped) {
		child->reap_delay_ms = MIN(child->reap_delay_ms * 2 + 1, MAX_REAP_DELAY_MS);
		set_timer(child->reaper, child->reap_delay_ms);
		return;
	}
	if (reaped < 0)
		report_end(child, CHILD_NOT_RUN, errno);
	else if (WIFEXITED(status))
		report_end(child, CHILD_EXITED, WEXITSTATUS(status));
	else
		report_end(child, CHILD_KILLED, WTERMSIG(status));
	child_free(child);
}

void child_cancel(struct child *child)
{
	child->handler = (struct child_handler){ 0 };
	if (!child->pid) {
		child_free(child);
		return;
	}
	kill(child->pid, SIGKILL);
	close_pipe(&child->stdout_event);
	close_pipe(&child->stderr_event);
	set_timer(child->reaper, 0);
}

static void on_deadline(evutil_socket_t fd, short events, void *child)
{
	report_end(child, CHILD_TIMED_OUT, 0);
	child_cancel(child);
}

static void on_readable(evutil_socket_t fd, short events, void *context)
{
	struct child *child = context;
	bool is_stdout = child->stdout_event && fd == event_get_fd(child->stdout_event);
	char bytes[READ_BYTES];
	ssize_t size = read(fd, bytes, sizeof(bytes));

	if (size < 0 && errno == EINTR)
		return;
	if (size <= 0) {
		close_pipe(is_stdout ? &child->stdout_event : &child->stderr_event);
		if (!child->stdout_event && !child->stderr_event)
			set_timer(child->reaper, 0);
	} else if (is_stdout) {
		if (evbuffer_add(child->output, bytes, size))
			mem_exhausted();
		child->handler.on_output(child->handler.context, child->output);
	} else {
		vec_append(&child->messages, bytes,
			   MIN((size_t)size, MAX_MESSAGE_BYTES - child->messages.count));
	}
}

/* Returns the end to write to, or a negative errno. */
static int open_pipe(struct child *child, struct event **event)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	*event = event_new(child->pool->base, ends[0], EV_READ | EV_PERSIST, on_readable, child);
	event_add(*event, NULL);
	return ends[1];
}

static int spawn(struct child *child)
{
	scoped(close_p) int stdout_fd = open_pipe(child, &child->stdout_event);
	scoped(close_p) int stderr_fd = open_pipe(child, &child->stderr_event);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int error;

	if (stdout_fd < 0 || stderr_fd < 0)
		return MIN(stdout_fd, stderr_fd);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/proc", O_PATH, 0);
	posix_spawn_file_actions_adddup2(&actions, stdout_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, stderr_fd, STDERR_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
	error = posix_spawn(&child->pid, "/proc/self/exe", &actions, &attributes, child->argv.items,
			    (char *[]){ child->zone, NULL });
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

/* How many children may run at once. */
static size_t count_turns(const struct child_pool *pool)
{
	size_t nr_paced = 0;

	vec_for_each(child, &pool->children)
		nr_paced += (*child)->is_paced;
	return pool->limits.max_running + MIN(nr_paced, pool->limits.max_paced);
}

static void run_waiting(evutil_socket_t fd, short events, void *context)
{
	struct child_pool *pool = context;

	for (size_t i = 0; i < MIN(pool->children.count, count_turns(pool)); i++) {
		struct child *child = pool->children.items[i];
		int err = child->pid ? 0 : spawn(child);

		if (err) {
			report_end(child, CHILD_NOT_RUN, -err);
			child_free(child); /* which gives the next its turn */
			return;
		}
	}
}

int child_start(struct child_pool *pool, const char *const *arguments, const char *zone,
		struct child_handler handler, struct child **ret)
{
	const struct child_limits *limits = &pool->limits;
	struct child *child;

	if (pool->children.count >= count_turns(pool) + limits->max_waiting)
		return -EBUSY;
	child = mem_zalloc(sizeof(*child));
	child->pool = pool;
	child->handler = handler;
	zone = zone ?: getenv("TZ");
	child->zone = zone ? mem_format("TZ=%s", zone) : NULL;
	vec_push(&child->argv, mem_strdup("agent"));
	vec_push(&child->argv, mem_strdup(CONFINEMENT_OPTION));
	vec_push(&child->argv,
		 mem_format("%" PRIu64 ",%" PRIu64, limits->memory_bytes, limits->capabilities));
	for (; *arguments; arguments++)
		vec_push(&child->argv, mem_strdup(*arguments));
	vec_push(&child->argv, NULL);
	child->output = evbuffer_new();
	child->reaper = evtimer_new(pool->base, reap, child);
	child->deadline = evtimer_new(pool->base, on_deadline, child);
	set_timer(child->deadline, limits->time_ms);
	vec_push(&pool->children, child);
	event_active(pool->turn, 0, 0);
	*ret = child;
	return 0;
}

void child_pause(struct child *child, bool is_paused)
{
	if (is_paused && !child->is_paced) {
		child->is_paced = true;
		event_active(child->pool->turn, 0, 0);
	}
	if (child->stdout_event && is_paused)
		event_del(child->stdout_event);
	else if (child->stdout_event)
		event_add(child->stdout_event, NULL);
}

static char *find_message(const struct child *child, const char *prefix)
{
	scoped(free_p) char *lines =
		mem_format("%.*s", (int)child->messages.count, child->messages.items ?: "");

	for (char *rest = lines; rest;) {
		const char *message = text_after(strsep(&rest, "\n"), prefix);

		if (message && !text_after(message, "warning: "))
			return mem_strdup(message);
	}
	return NULL;
}

char *child_error(const struct child *child)
{
	return find_message(child, "agent: ");
}

char *child_warning(const struct child *child)
{
	return find_message(child, "agent: warning: ");
}

struct child_pool *child_pool_new(struct event_base *base, const struct child_limits *limits)
{
	struct child_pool *pool = mem_zalloc(sizeof(*pool));

	*pool = (struct child_pool){ base, *limits, event_new(base, -1, 0, run_waiting, pool) };
	return pool;
}

void child_pool_free(struct child_pool *pool)
{
	if (!pool)
		return;
	for (size_t i = pool->children.count; i--;) {
		struct child *child = pool->children.items[i];

		if (child->pid)
			kill(child->pid, SIGKILL);
		child_free(child);
	}
	event_free(pool->turn);
	vec_free(&pool->children);
	free(pool);
}
