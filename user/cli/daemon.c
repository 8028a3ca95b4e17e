#include <limits.h>
#include <malloc.h>

#include "backend/sampling_event.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "cli/capture.h"
#include "cli/cli.h"
#include "cli/daemon_options.h"
#include "cli/wall_history.h"
#include "history/interval_writer.h"
#include "history/open_socket.h"
#include "history/schedule.h"
#include "profile/times.h"
#include "server/metrics.h"
#include "server/notify.h"
#include "server/scrapes.h"

#define PUBLISH_INTERVAL_NS (900 * NS_PER_MS) /* so that it falls on each drain */
#define LARGE_BLOCK_BYTES (128 << 10)

struct daemon {
	struct daemon_options options;
	struct command command;
	struct capture capture;
	struct sampler *sampler;
	struct store *store;
	struct pushers pushers;
	struct server *server;
	struct scrapes *scrapes; /* the server's */
	struct wall_history wall;
	struct open_socket *sockets[2]; /* of the two histories; NULL for one that is not kept */
	struct metrics metrics;
	struct schedule schedule;
	uint64_t publish_ns;
	char host[HOST_NAME_MAX + 1];
};

/* Those who wait at a socket go on to read the files, so it closes when those are all there. */
static int close_histories(struct daemon *daemon)
{
	int err = daemon->store ? store_close(take(daemon->store)) : 0;

	err = wall_history_close(&daemon->wall) ?: err;
	for (size_t i = 0; i < ARRAY_SIZE(daemon->sockets); i++) {
		if (daemon->sockets[i] && !err) /* or else the disk may hang */
			open_socket_remove(daemon->sockets[i]);
		open_socket_free(take(daemon->sockets[i]));
	}
	return err;
}

static void daemon_free(struct daemon *daemon)
{
	server_free(daemon->server);
	metrics_free(&daemon->metrics);
	sampler_free(daemon->sampler);
	close_histories(daemon);
	pushers_close(&daemon->pushers);
	command_free(&daemon->command);
	daemon_options_free(&daemon->options);
}

static struct interval_facts facts_of(const struct daemon *daemon, struct interval_stamp stamp)
{
	return (struct interval_facts){ stamp, daemon->host,
					daemon->options.settings.names.inlines };
}

/* When the last slot that has samples ends. 0 if there is none. */
static uint64_t sampled_until_ms(const struct times *times)
{
	uint64_t end_ns = 0;

	if (times)
		vec_for_each(count, &times->counts)
			end_ns = MAX(end_ns,
				     times->start_wall_ns + (count->slot + 1ULL) * times->step_ns);
	return end_ns / NS_PER_MS;
}

/*
 * A peek may wait seconds for a new program's files, and drains meanwhile. Were the interval to end
 * when the peek began, all those samples would be in its last second, and look like a spike.
 */
static struct moment end_of_peek(struct moment began, const struct times *times)
{
	uint64_t sampled_ms = sampled_until_ms(times);
	uint64_t took_ms = moment_now().monotonic_ms - began.monotonic_ms;
	uint64_t late_ms =
		sampled_ms > began.wall_ms ? MIN(sampled_ms - began.wall_ms, took_ms) : 0;

	return (struct moment){ began.wall_ms + late_ms, began.monotonic_ms + late_ms };
}

/* What the open interval's file would be, if it ended now. Its throttling is not known yet. */
static byte_vec encode_open(struct daemon *daemon, struct recording (*peek)(struct sampler *))
{
	struct schedule schedule = daemon->schedule;
	struct moment began = moment_now();
	struct recording so_far = peek(daemon->sampler);
	struct moment end = end_of_peek(began, so_far.profile->times);
	struct interval_facts facts = facts_of(daemon, schedule_cut(&schedule, end));
	byte_vec bytes;

	so_far.accounting.duration_ns = facts.stamp.duration_ms * NS_PER_MS;
	bytes = interval_encode(&so_far, &facts);
	accounting_free(&so_far.accounting);
	return bytes;
}

static byte_vec encode_open_cpu(void *daemon)
{
	return encode_open(daemon, sampler_peek);
}

static byte_vec encode_open_wall(void *daemon)
{
	return encode_open(daemon, sampler_peek_wall);
}

/* Takes the recording. */
static void keep(struct daemon *daemon, struct interval_stamp stamp, struct recording recording)
{
	struct interval_facts facts = facts_of(daemon, stamp);

	facts.has_files = push_plan_has_server(&daemon->options.push);
	metrics_add_interval(&daemon->metrics, &recording.accounting);
	store_submit(daemon->store, stamp, interval_encode(&recording, &facts),
		     recording.accounting.samples);
	recording_free(&recording);
	wall_history_keep(&daemon->wall, daemon->sampler, &facts);
	malloc_trim(0);
}

static void start(void *self)
{
	struct daemon *daemon = self;

	sampler_start(daemon->sampler);
	schedule_start(&daemon->schedule, moment_now());
	notify_service_manager("READY=1");
}

static uint64_t run(void *self)
{
	struct daemon *daemon = self;
	struct moment now = moment_now();
	uint64_t next_ns;

	if (!schedule_left_ms(&daemon->schedule, now)) {
		struct interval_stamp stamp = schedule_cut(&daemon->schedule, now);
		struct recording interval = sampler_cut(daemon->sampler);

		if (daemon->server)
			scrapes_add_interval(daemon->scrapes, &interval);
		keep(daemon, stamp, interval);
	}
	next_ns = sampler_run(daemon->sampler);
	if (daemon->server) {
		uint64_t scrapes_ns = scrapes_run(daemon->scrapes);

		next_ns = MIN(MIN(next_ns, scrapes_ns), wall_history_run(&daemon->wall));
	}
	for (size_t i = 0; i < ARRAY_SIZE(daemon->sockets) && daemon->sockets[i]; i++) {
		uint64_t socket_ns = open_socket_run(daemon->sockets[i]);

		next_ns = MIN(next_ns, socket_ns);
	}
	if (daemon->server && clock_now_ns() >= daemon->publish_ns) {
		metrics_publish(&daemon->metrics, daemon->sampler);
		daemon->publish_ns = clock_now_ns() + PUBLISH_INTERVAL_NS;
	}
	return MIN(next_ns,
		   clock_now_ns() + schedule_left_ms(&daemon->schedule, moment_now()) * NS_PER_MS);
}

static pid_vec followed(void *self)
{
	return sampler_followed(((struct daemon *)self)->sampler);
}

static int start_serving(struct daemon *daemon)
{
	const struct daemon_options *options = &daemon->options;
	struct server *server = daemon->server;
	int err = scrapes_add(server, daemon->sampler, options->settings.limits.profile_nodes,
			      &daemon->scrapes);

	err = err ?: wall_history_serve(&daemon->wall, server, daemon->sampler, options);
	if (err)
		return err;
	metrics_publish(&daemon->metrics, daemon->sampler);
	metrics_add_routes(&daemon->metrics, server);
	daemon->options.serve.page.store = daemon->store;
	daemon->options.serve.page.wall_store = daemon->wall.store;
	log_line("Listening on %s", server_url(server));
	history_page_add(server, options->store.directory, &options->serve.page);
	return server_start(server);
}

static void open_sockets(struct daemon *daemon)
{
	int epoll_fd = sampler_fd(daemon->sampler);

	daemon->sockets[0] = open_socket_new(
		&(struct open_socket_settings){ daemon->options.store.directory, daemon->store,
						epoll_fd, encode_open_cpu, daemon });
	if (daemon->wall.store)
		daemon->sockets[1] = open_socket_new(
			&(struct open_socket_settings){ daemon->wall.directory, daemon->wall.store,
							epoll_fd, encode_open_wall, daemon });
}

static int open_all(struct daemon *daemon)
{
	struct daemon_options *options = &daemon->options;
	struct sampler_settings *settings = &options->settings;
	struct page_settings *page = &options->serve.page;
	int err = capture_prepare(&daemon->capture, &settings->targets, &daemon->command,
				  options->target.command);

	if (!err)
		daemon->options.store.left_behind = wall_history_left_behind(options);
	/* Before any thread starts, since threads inherit which signals are blocked. */
	err = err ?: capture_catch_signals(&daemon->capture);
	err = err ?: store_open(&options->store, &daemon->store);
	if (!err && options->serve.listen.size)
		err = server_open(&options->serve.listen, &daemon->server)
			      ?: token_load(page->token_path, &page->token);
	if (!err && settings->targets.whole_host)
		host_warn_of_blind_spots(&settings->host);
	err = err ?: sampler_new(settings, &daemon->sampler);
	err = err
		      ?: pushers_start(&daemon->pushers, &options->push, daemon->store,
				       options->store.directory, options->interval_ms);
	err = err ?: wall_history_open(&daemon->wall, options);
	if (err)
		return err;
	open_sockets(daemon);
	metrics_init(&daemon->metrics, &settings->limits, daemon->store, &daemon->pushers,
		     &daemon->wall.pushers);
	return daemon->server ? start_serving(daemon) : 0;
}

static int sample(struct daemon *daemon)
{
	const struct daemon_options *options = &daemon->options;
	scoped(free_p) char *targets = target_options_describe(&options->target);
	scoped(free_p) char *rate = sampling_event_describe(&options->settings);
	scoped(free_p) char *announcement =
		mem_format("Sampling %s %s into %s, in intervals of %g s", targets, rate,
			   options->store.directory, (double)options->interval_ms / MS_PER_S);
	struct interval_stamp stamp;
	int err;

	gethostname(daemon->host, sizeof(daemon->host) - 1);
	daemon->schedule.interval_ms = options->interval_ms;
	daemon->capture.duration_ns = options->duration_ns;
	daemon->capture.is_quiet = true;
	daemon->capture.instrument = (struct instrument){
		daemon, sampler_fd(daemon->sampler), start, run, followed, NULL, NULL
	};
	err = capture_run(&daemon->capture, announcement);
	if (err)
		return err;
	notify_service_manager("STOPPING=1");
	stamp = schedule_cut(&daemon->schedule, moment_now());
	keep(daemon, stamp, sampler_finish(daemon->sampler));
	server_free(take(daemon->server));
	return close_histories(daemon);
}

int daemon_main(int argc, char **argv)
{
	scoped(daemon_free) struct daemon daemon = { 0 };
	int err, status = EXIT_SUCCESS;

	if (daemon_options_parse(argc, argv, &daemon.options))
		return EXIT_USAGE;
	if (daemon.options.wants_help)
		return arguments_show_help(daemon_help);
	/* So that what is freed goes back to the system, and the budget holds. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	if (target_options_find(&daemon.options.target) ||
	    sampling_options_check(&daemon.options.sampling) || open_all(&daemon))
		return EXIT_FAILURE;
	err = sample(&daemon);
	if (daemon.capture.command)
		status = capture_end_command(&daemon.capture);
	return err ? EXIT_FAILURE : status;
}
