#include "top/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "render/format.h"
#include "top/keeper.h"
#include "top/screen.h"

#define NOTICE_NS (8 * NS_PER_S)
#define BACKGROUND_CHECK_NS (250 * NS_PER_MS) /* `fg` sends no signal to a job that is running */
#define OUTPUT_PIPE_BYTES (1 << 20) /* so that a command seldom waits while frames are named */

int session_init(struct session *session, struct view *view)
{
	*session = (struct session){ view, { .signal_fd = -1 }, epoll_create1(EPOLL_CLOEXEC), -1 };
	return session->epoll_fd < 0
		       ? log_failure(-errno, "cannot wait for keys: %s; check `ulimit -n`",
				     strerror(errno))
		       : 0;
}

int session_lend_streams(struct session *session)
{
	int input[2], output[2];

	/* An empty pipe stands in for /dev/null, which a container may lack. */
	if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
		return log_failure(-errno, "cannot make a pipe: %s; check `ulimit -n`",
				   strerror(errno));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		session->own_streams[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
		if (session->own_streams[fd] >= 0)
			dup2(fd == STDIN_FILENO ? input[0] : output[1], fd);
	}
	close(input[0]);
	close(input[1]);
	close(output[1]);
	session->output_fd = output[0];
	fcntl(session->output_fd, F_SETFL, O_NONBLOCK);
	fcntl(session->output_fd, F_SETPIPE_SZ, OUTPUT_PIPE_BYTES);
	epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, session->output_fd,
		  &(struct epoll_event){ .events = EPOLLIN });
	session->view->output = session->output = mem_zalloc(sizeof(*session->output));
	return 0;
}

void session_take_streams_back(struct session *session)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (session->own_streams[fd] >= 0)
			dup2(session->own_streams[fd], fd);
		close_p(&session->own_streams[fd]);
	}
}

int session_open(struct session *session)
{
	return terminal_open(&session->terminal, session->epoll_fd);
}

static void read_output(struct session *session)
{
	if (session->output_fd < 0 || transcript_read(session->output, session->output_fd))
		return;
	epoll_ctl(session->epoll_fd, EPOLL_CTL_DEL, session->output_fd, NULL);
	close_p(&session->output_fd);
}

static void save(const struct view *view)
{
	scoped(recording_free) struct recording shown = view_shown(view);
	scoped(output_free_p) struct output *output = NULL;
	time_t now = time(NULL);
	struct tm local;
	char path[64];
	int err;

	if (!shown.profile->samples) {
		log_line("Nothing was saved, as no sample is shown");
		return;
	}
	strftime(path, sizeof(path), "profile-%Y%m%d-%H%M%S.html", localtime_r(&now, &local));
	err = output_open(path, OUTPUT_NEW, &output);
	if (!err) {
		format_write(FORMAT_HTML, &shown, NULL, output);
		err = output_commit(output);
	}
	if (err)
		log_error("cannot write %s: %s; start the agent in another directory", path,
			  strerror(-err));
	else
		log_line("Wrote %s", output_path(output));
}

static void read_keys(struct session *session)
{
	for (enum key key;
	     !session->wants_to_quit && (key = terminal_read_key(&session->terminal));) {
		enum request request = view_press(session->view, key);

		if (request == REQUEST_SAVE)
			save(session->view);
		session->wants_to_quit = request == REQUEST_QUIT;
		session->is_stale = true;
	}
	session->wants_to_quit |= session->terminal.has_hung_up;
}

/* The newest message is a notice for a while. */
static void read_messages(struct session *session)
{
	struct view *view = session->view;

	view->messages = keeper_read_messages();
	if (view->messages->nr_lines > session->nr_messages) {
		size_t offset = transcript_last_line(view->messages);

		view_set_notice(view, transcript_next_line(view->messages, &offset));
		session->nr_messages = view->messages->nr_lines;
		session->notice_end_ns = clock_now_ns() + NOTICE_NS;
		session->is_stale = true;
	} else if (view->notice && clock_now_ns() >= session->notice_end_ns) {
		view_set_notice(view, NULL);
		session->is_stale = true;
	}
}

uint64_t session_run(struct session *session)
{
	struct terminal *terminal = &session->terminal;

	terminal_run(terminal);
	read_output(session);
	read_keys(session);
	read_messages(session);
	if (!keeper_has_terminal())
		return clock_now_ns() + BACKGROUND_CHECK_NS;
	if (session->is_stale || terminal->needs_painting)
		terminal_paint(terminal,
			       screen_draw(session->view, terminal_settings(terminal->columns),
					   terminal->rows));
	session->is_stale = false;
	return MIN(terminal->input_due_ns, session->view->notice ? session->notice_end_ns : NEVER);
}

void session_leave_screen(struct session *session)
{
	terminal_close(&session->terminal);
	session->view->messages = NULL;
	read_output(session);
	if (session->output)
		transcript_print(session->output, STDOUT_FILENO);
}

void session_close(struct session *session)
{
	if (!session->view)
		return;
	session_leave_screen(session);
	close_p(&session->output_fd);
	close_p(&session->epoll_fd);
	free(take(session->output));
}
