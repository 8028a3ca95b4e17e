#include "top/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "base/variable.h"
#include "top/keeper.h"

#define USUAL_COLUMNS 80 /* for a serial line, which tells no size */
#define USUAL_ROWS 24
#define MAX_CELLS_ACROSS 1000
#define SEQUENCE_WAIT_NS (50 * NS_PER_MS) /* which tells the Escape key from a sequence */

bool terminal_is_usable(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

struct canvas_settings terminal_settings(int columns)
{
	const char *locale = variable_get("LC_ALL") ?: variable_get("LC_CTYPE") ?: variable_get("LANG") ?: "";

	/* To a terminal of 8 bits, some bytes of UTF-8 are controls. */
	return (struct canvas_settings){ columns, terminal_is_usable(), !variable_get("NO_COLOR"),
					 !isatty(STDOUT_FILENO) || strcasestr(locale, "UTF-8") ||
						 strcasestr(locale, "UTF8") };
}

static int watch(const struct terminal *terminal, int fd)
{
	return epoll_ctl(terminal->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN })
		       ? -errno
		       : 0;
}

int terminal_open(struct terminal *terminal, int epoll_fd)
{
	sigset_t signals;
	int messages_fd, err;

	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	/* Blocked, these two cannot stop an agent that finds itself in the background. */
	sigaddset(&signals, SIGTTIN);
	sigaddset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	*terminal = (struct terminal){ epoll_fd, signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
				       .input_due_ns = NEVER };
	messages_fd = terminal->signal_fd < 0 ? -errno : keeper_start();
	err = messages_fd < 0 ? messages_fd
			      : watch(terminal, messages_fd) ?: watch(terminal, terminal->signal_fd);
	return err ? log_failure(
			     err,
			     "cannot set up the terminal: %s; check `ulimit -u` and `ulimit -n`",
			     strerror(-err))
		   : 0;
}

static void allow_suspending(bool allow)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	sigprocmask(allow ? SIG_UNBLOCK : SIG_BLOCK, &stop, NULL);
}

void terminal_close(struct terminal *terminal)
{
	keeper_stop();
	allow_suspending(true);
	close_p(&terminal->signal_fd);
	canvas_free(&terminal->shown);
}

static void start_over(struct terminal *terminal)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	terminal->columns = MIN(size.ws_col ?: USUAL_COLUMNS, MAX_CELLS_ACROSS);
	terminal->rows = MIN(size.ws_row ?: USUAL_ROWS, MAX_CELLS_ACROSS);
	terminal->needs_painting = true;
}

static void give_back(struct terminal *terminal)
{
	keeper_give_terminal_back();
	epoll_ctl(terminal->epoll_fd, EPOLL_CTL_DEL, STDIN_FILENO, NULL);
}

/* Returns when the agent is continued. */
static void suspend(void)
{
	raise(SIGTSTP);
	allow_suspending(true);
	allow_suspending(false);
}

/* A terminal that is not the agent's controlling one has no background. */
static bool is_in_foreground(void)
{
	pid_t group = tcgetpgrp(STDIN_FILENO);

	return group < 0 || group == getpgrp();
}

void terminal_run(struct terminal *terminal)
{
	struct signalfd_siginfo info;

	while (read(terminal->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGWINCH)
			start_over(terminal);
		else /* SIGCONT too, as it may follow a SIGSTOP, and a shell's use of the screen */
			give_back(terminal);
		if (info.ssi_signo == SIGTSTP)
			suspend();
	}
	if (keeper_has_terminal() || !is_in_foreground())
		return;
	keeper_take_terminal();
	terminal->has_hung_up = !keeper_has_terminal();
	watch(terminal, STDIN_FILENO);
	start_over(terminal);
}

static void read_input(struct terminal *terminal)
{
	struct pollfd input = { STDIN_FILENO, POLLIN };
	ssize_t size;

	if (!keeper_has_terminal() || poll(&input, 1, 0) <= 0)
		return;
	terminal->has_hung_up = input.revents & ~POLLIN;
	size = read(STDIN_FILENO, terminal->input + terminal->nr_input,
		    sizeof(terminal->input) - terminal->nr_input);
	if (size < 0 && errno == EIO) /* another job has the terminal */
		give_back(terminal);
	if (size <= 0)
		return;
	terminal->nr_input += size;
	terminal->input_due_ns = clock_now_ns() + SEQUENCE_WAIT_NS;
}

enum key terminal_read_key(struct terminal *terminal)
{
	enum key key = KEY_NONE;

	read_input(terminal);
	while (terminal->nr_input && key == KEY_NONE) {
		bool is_all = clock_now_ns() >= terminal->input_due_ns ||
			      terminal->nr_input == sizeof(terminal->input);
		size_t used = key_decode(terminal->input, terminal->nr_input, is_all, &key);

		if (!used)
			return KEY_NONE;
		terminal->nr_input -= used;
		memmove(terminal->input, terminal->input + used, terminal->nr_input);
	}
	if (!terminal->nr_input)
		terminal->input_due_ns = NEVER;
	if (key == KEY_CONTROL('L'))
		start_over(terminal);
	return key;
}

static char_vec line_of(const struct canvas *canvas, size_t row)
{
	return row < canvas->lines.count ? canvas->lines.items[row] : (char_vec){ 0 };
}

void terminal_paint(struct terminal *terminal, struct canvas canvas)
{
	scoped(vec_free) char_vec bytes = { 0 };

	for (int row = 0; row < terminal->rows; row++) {
		char_vec line = line_of(&canvas, row), old = line_of(&terminal->shown, row);
		char start[32];

		if (!terminal->needs_painting && line.count == old.count &&
		    (!line.count || memcmp(line.items, old.items, line.count) == 0))
			continue;
		/* Erasing after a full line would take its last character. */
		vec_append(&bytes, start,
			   snprintf(start, sizeof(start), "\033[%dH\033[K", row + 1));
		vec_append(&bytes, line.items, line.count);
	}
	if (keeper_has_terminal())
		io_write(STDOUT_FILENO, bytes.items, bytes.count);
	canvas_free(&terminal->shown);
	terminal->shown = canvas;
	terminal->needs_painting = false;
}
