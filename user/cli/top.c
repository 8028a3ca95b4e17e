/* Each refresh is a cut of the sampler, as each of the daemon's intervals is. */
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "base/signals.h"
#include "cli/capture.h"
#include "cli/cli.h"
#include "cli/top_options.h"
#include "sampler/sampler.h"
#include "top/screen.h"
#include "top/session.h"

#define PLAIN_COLUMNS 1200	  /* room for the longest name */
#define LEAST_PART_OF_INTERVAL 10 /* a last table that covers less than one in so many is noise */
#define MIN_PATIENCE_NS (500 * NS_PER_MS) /* for a new program's tables and names */

struct top {
	struct top_options options;
	struct command command;
	struct capture capture;
	struct sampler *sampler;
	struct view view;
	struct session session; /* unused in a batch */
	char *subject;
	enum {
		WALL_OFF,
		WALL_BEGUN, /* within the open interval, whose waiting is therefore not whole */
		WALL_ON
	} wall;
	uint64_t refresh_ns;
	uint64_t nr_refreshes;
	int write_error;
};

static void top_free(struct top *top)
{
	session_close(&top->session);
	sampler_free(top->sampler);
	command_free(&top->command);
	view_free(&top->view);
	free(top->subject);
	top_options_free(&top->options);
}

static void print_tables(struct top *top)
{
	scoped(canvas_free) struct canvas canvas = screen_draw_plain(
		&top->view, terminal_settings(PLAIN_COLUMNS), top->options.nr_rows);
	scoped(vec_free) char_vec text = { 0 };

	vec_for_each(line, &canvas.lines) {
		vec_append(&text, line->items, line->count);
		vec_push(&text, '\n');
	}
	capture_allow_signals(&top->capture, true);
	top->write_error = io_write(STDOUT_FILENO, text.items, text.count);
	capture_allow_signals(&top->capture, false);
}

/* Takes the recording, and the wall-clock one that goes with it. */
static void add_interval(struct top *top, struct recording cpu)
{
	struct recording wall =
		top->wall ? sampler_take_wall(top->sampler) : (struct recording){ 0 };

	if (top->wall == WALL_BEGUN) {
		recording_free(&wall);
		top->wall = WALL_ON;
	}
	view_add(&top->view, cpu, wall);
	top->session.is_stale = true;
}

static void refresh(struct top *top)
{
	uint64_t interval_ns = top->options.settings.interval_ns;

	/* The next interval begins now. If this refresh is late, that one is still a whole one. */
	top->refresh_ns += interval_ns;
	if (top->refresh_ns < clock_now_ns() + interval_ns / 2)
		top->refresh_ns = clock_now_ns() + interval_ns;
	add_interval(top, sampler_cut(top->sampler));
	if (top->options.is_batch)
		print_tables(top);
	top->capture.is_done = ++top->nr_refreshes == top->options.nr_refreshes || top->write_error;
}

/* Waiting is sampled only while it is shown. Returns whether anything had to change. */
static bool follow_clock(struct top *top)
{
	const struct event *event = &top->options.settings.event;
	bool is_wanted = top->view.choice.clock == CLOCK_WALL;

	if (is_wanted == (top->wall != WALL_OFF))
		return false;
	if (!is_wanted) {
		sampler_stop_wall(top->sampler);
		top->wall = WALL_OFF;
	} else if (wall_options_check_event(event, "wall time") ||
		   sampler_start_wall(top->sampler)) {
		top->view.choice.clock = CLOCK_CPU;
		view_update(&top->view);
		top->session.is_stale = true;
	} else {
		top->wall = WALL_BEGUN;
		top->refresh_ns = clock_now_ns() + top->options.settings.interval_ns;
		add_interval(top, sampler_cut(top->sampler));
	}
	return true;
}

/* The sampler's bystander, so that keys are answered while a refresh waits for names. */
static uint64_t answer_keys(void *self)
{
	struct top *top = self;
	uint64_t next_ns = session_run(&top->session);

	if (!top->session.wants_to_quit)
		return next_ns;
	sampler_set_bystander(top->sampler, (struct bystander){ 0 });
	raise(SIGINT); /* for which the wait gives up; run() takes it back */
	return 0;
}

static void start(void *self)
{
	struct top *top = self;
	uint64_t interval_ns = top->options.settings.interval_ns;

	if (!top->options.is_batch)
		sampler_set_bystander(top->sampler,
				      (struct bystander){ top, answer_keys, top->session.epoll_fd,
							  MAX(interval_ns / 2, MIN_PATIENCE_NS) });
	sampler_start(top->sampler);
	top->refresh_ns = clock_now_ns() + interval_ns;
}

static uint64_t run(void *self)
{
	struct top *top = self;
	uint64_t next_ns;

	if (clock_now_ns() >= top->refresh_ns)
		refresh(top);
	next_ns = sampler_run(top->sampler);
	if (!top->options.is_batch) {
		uint64_t session_ns = session_run(&top->session);

		next_ns = follow_clock(top) ? 0 : MIN(next_ns, session_ns);
	}
	if (top->session.wants_to_quit) {
		signals_take_interrupt();
		top->capture.is_done = true;
	}
	return top->capture.is_done ? 0 : MIN(next_ns, top->refresh_ns);
}

static pid_vec followed(void *self)
{
	return sampler_followed(((struct top *)self)->sampler);
}

static void preload(void *self, pid_t command)
{
	sampler_preload(((struct top *)self)->sampler, command);
}

static void set_up_view(struct top *top)
{
	struct top_options *options = &top->options;
	bool is_wall = wall_options_are_given(&options->wall);

	top->view.subject = top->subject = target_options_describe(&options->target);
	top->view.sorts_by_total = options->sorts_by_total;
	top->view.choice = (struct recent_choice){ is_wall ? CLOCK_WALL : CLOCK_CPU, 1,
						   .hides_idle = options->wall.drops_idle,
						   .hides_running = options->wall.wants_off_cpu };
	view_update(&top->view);
	if (is_wall) {
		options->settings.wall.mode = WALL_BESIDE;
		top->wall = WALL_ON;
	}
}

static int prepare_command(struct top *top)
{
	char **command = top->options.target.command;
	bool lends_streams = command && !top->options.is_batch;
	int err = lends_streams ? session_lend_streams(&top->session) : 0;

	if (err)
		return err;
	err = capture_prepare(&top->capture, &top->options.settings.targets, &top->command,
			      command);
	if (lends_streams)
		session_take_streams_back(&top->session);
	return err;
}

static int prepare(struct top *top)
{
	struct sampler_settings *settings = &top->options.settings;
	bool is_batch = top->options.is_batch |= !terminal_is_usable();
	int err = is_batch ? 0 : session_init(&top->session, &top->view);

	set_up_view(top);
	err = err ?: prepare_command(top) ?: is_batch ? 0 : session_open(&top->session);
	if (!err && settings->targets.whole_host)
		host_warn_of_blind_spots(&settings->host);
	/* Before any thread starts, since threads inherit which signals are blocked. */
	err = err ?: capture_catch_signals(&top->capture) ?: sampler_new(settings, &top->sampler);
	if (err)
		return err;
	top->capture.duration_ns = top->options.duration_ns;
	top->capture.is_quiet = top->capture.wakes_itself = true;
	top->capture.instrument = (struct instrument){
		top,	  is_batch ? sampler_fd(top->sampler) : top->session.epoll_fd,
		start,	  run,
		followed, preload
	};
	if (!is_batch && epoll_ctl(top->session.epoll_fd, EPOLL_CTL_ADD, sampler_fd(top->sampler),
				   &(struct epoll_event){ .events = EPOLLIN }))
		return log_failure(-errno, "cannot wait for samples: %s", strerror(errno));
	return 0;
}

/* The target or the time has ended. A screen vanishes, so all that it had is left as tables. */
static void print_last_tables(struct top *top)
{
	struct recording rest = sampler_finish(top->sampler);
	bool is_worth_a_table = !top->nr_refreshes ||
				rest.accounting.duration_ns >=
					top->options.settings.interval_ns / LEAST_PART_OF_INTERVAL;

	if (!top->options.is_batch)
		top->view.choice.nr_intervals = MAX_RECENT;
	add_interval(top, rest);
	if (is_worth_a_table || !top->options.is_batch)
		print_tables(top);
}

int top_main(int argc, char **argv)
{
	scoped(top_free) struct top top = { 0 };
	int status = EXIT_SUCCESS;

	if (top_options_parse(argc, argv, &top.options))
		return EXIT_USAGE;
	if (top.options.wants_help)
		return arguments_show_help(top_help);
	if (target_options_find(&top.options.target) ||
	    sampling_options_check(&top.options.sampling) || prepare(&top) ||
	    capture_run(&top.capture, NULL))
		return EXIT_FAILURE;
	sampler_set_bystander(top.sampler, (struct bystander){ 0 });
	if (!top.options.is_batch)
		session_leave_screen(&top.session);
	if (!top.capture.is_done && !top.capture.signal)
		print_last_tables(&top);
	if (top.capture.command)
		status = capture_end_command(&top.capture);
	/* A reader that has had enough, as `head` does, is no failure. */
	if (top.write_error && top.write_error != -EPIPE)
		return log_failure(EXIT_FAILURE, "cannot write to stdout: %s",
				   strerror(-top.write_error));
	return status;
}
