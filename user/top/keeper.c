#include "top/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/io.h"

/* The alternate screen, the cursor, and wrapping at the right margin. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[0m\033[?7h\033[?25h\033[?1049l"

#define KEEPER_NAME "top-keeper" /* so that `killall -9 agent` spares it */
#define HANDLER_STACK_BYTES (64 << 10)

static struct shared {
	bool has_terminal;
	struct termios found;
	struct termios ours;
	struct transcript messages;
} * shared;

static pid_t keeper;
static int messages_fd = -1;
static int real_stderr = -1;

void keeper_take_terminal(void)
{
	if (tcgetattr(STDIN_FILENO, &shared->found))
		return;
	shared->ours = shared->found;
	shared->ours.c_lflag &= ~(ICANON | ECHO | IEXTEN);
	shared->ours.c_iflag &= ~IXON; /* after Ctrl-S a write would block, and samples be lost */
	/*
	 * With a VMIN of 0, a shell that reads before the keeper has restored the terminal would
	 * see an end of file, and exit.
	 */
	shared->ours.c_cc[VMIN] = 1;
	shared->ours.c_cc[VTIME] = 0;
	shared->has_terminal = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &shared->ours);
	io_write(STDOUT_FILENO, ENTER_SCREEN, strlen(ENTER_SCREEN));
}

void keeper_give_terminal_back(void)
{
	struct termios now;

	if (!shared->has_terminal)
		return;
	io_write(STDOUT_FILENO, LEAVE_SCREEN, strlen(LEAVE_SCREEN));
	/* After SIGKILL or SIGSTOP, a shell may already have set the modes that it wants. */
	if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == shared->ours.c_lflag &&
	    now.c_iflag == shared->ours.c_iflag)
		tcsetattr(STDIN_FILENO, TCSANOW, &shared->found);
	shared->has_terminal = false;
}

bool keeper_has_terminal(void)
{
	return shared->has_terminal;
}

const struct transcript *keeper_read_messages(void)
{
	transcript_read(&shared->messages, messages_fd);
	if (!isatty(real_stderr))
		transcript_print(&shared->messages, real_stderr);
	return &shared->messages;
}

static void clean_up(void)
{
	keeper_give_terminal_back();
	transcript_read(&shared->messages, messages_fd);
	transcript_print(&shared->messages, real_stderr);
}

static void on_fatal_signal(int number)
{
	if (keeper)
		clean_up();
	raise(number); /* which now has its default action */
}

static void catch_fatal_signals(void)
{
	static const int numbers[] = { SIGHUP,	SIGINT,	 SIGQUIT, SIGILL,  SIGTRAP,
				       SIGABRT, SIGBUS,	 SIGFPE,  SIGUSR1, SIGSEGV,
				       SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGSYS };
	static char stack[HANDLER_STACK_BYTES]; /* the fault may be an overflow of the usual one */
	struct sigaction action = { .sa_handler = on_fatal_signal,
				    .sa_flags = SA_RESETHAND | SA_ONSTACK },
			 old;

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
}

/* The agent's stderr is the pipe's only writer, so the pipe hangs up when the agent is gone. */
static __attribute__((noreturn)) void keep(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid(); /* out of reach of job control, and of what is sent to the agent's group */
	prctl(PR_SET_NAME, KEEPER_NAME);
	real_stderr = STDERR_FILENO;
	messages_fd = dup2(messages_fd, STDERR_FILENO + 1);
	closefrom(messages_fd + 1);
	while (poll(&(struct pollfd){ .fd = messages_fd }, 1, -1) < 0 && errno == EINTR)
		continue;
	clean_up();
	_exit(EXIT_SUCCESS);
}

int keeper_start(void)
{
	int ends[2], error;
	pid_t pid;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (shared == MAP_FAILED || real_stderr < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -errno;
	messages_fd = ends[0];
	fcntl(messages_fd, F_SETPIPE_SZ, TRANSCRIPT_BYTES);
	pid = fork();
	error = errno;
	if (pid == 0)
		keep();
	if (pid > 0) {
		keeper = pid;
		dup2(ends[1], STDERR_FILENO);
		catch_fatal_signals();
	}
	close(ends[1]);
	return pid < 0 ? -error : messages_fd;
}

void keeper_stop(void)
{
	if (!keeper)
		return;
	clean_up();
	kill(keeper, SIGKILL);
	waitpid(keeper, NULL, 0);
	keeper = 0;
	dup2(real_stderr, STDERR_FILENO);
	close_p(&real_stderr);
	close_p(&messages_fd);
}
