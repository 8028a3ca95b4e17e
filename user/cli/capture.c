#include "cli/capture.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"

#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)
#define PROCESS_CHECK_INTERVAL_NS (100 * NS_PER_MS)
#define LIBRARIES_MAPPED_NS (2 * NS_PER_MS) /* after an exec, in most programs */
#define MAX_COMMAND_WAIT_NS (5 * NS_PER_S)

static void raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

int capture_prepare(struct capture *capture, struct targets *targets, struct command *command,
		    char *const *argv)
{
	int err;

	signal(SIGCHLD, SIG_DFL);
	if (argv) {
		err = command_fork(command, argv);
		if (err)
			return log_failure(err, "cannot start a process: %s", strerror(-err));
		capture->command = command;
	}
	if (targets->is_command)
		vec_push(&targets->processes, command->pid);
	capture->targets = targets;
	/* A closed pipe or a size limit should give an error that can be reported. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	raise_limit(RLIMIT_NOFILE);
	/* For perf's rings, and BPF's maps before Linux 5.11. Lifting it takes CAP_SYS_RESOURCE. */
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }))
		raise_limit(RLIMIT_MEMLOCK);
	return 0;
}

int capture_catch_signals(struct capture *capture)
{
	sigset_t signals = signals_for_exit();

	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	capture->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return capture->signal_fd < 0
		       ? log_failure(-errno, "cannot catch signals: %s", strerror(errno))
		       : 0;
}

static void read_signals(struct capture *capture)
{
	struct signalfd_siginfo info;

	while (read(capture->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		capture->signal = (int)info.ssi_signo;
		/* A terminal signals the whole foreground group. */
		capture->signal_reached_command = info.ssi_code == SI_KERNEL;
	}
}

void capture_allow_signals(struct capture *capture, bool allow)
{
	sigset_t signals = signals_for_exit();

	if (allow)
		read_signals(capture);
	sigprocmask(allow ? SIG_UNBLOCK : SIG_BLOCK, &signals, NULL);
}

static bool has_only_processes(const struct targets *targets)
{
	return !targets->whole_host && !targets->cgroups.count;
}

char *capture_describe_end(const struct capture *capture)
{
	if (capture->duration_ns)
		return mem_format("for %g s", (double)capture->duration_ns / NS_PER_S);
	if (capture->command || has_only_processes(capture->targets))
		return mem_format("until the %s ends", capture->command ? "command" : "process");
	return mem_strdup("until Ctrl-C");
}

static bool any_root_alive(const struct targets *targets)
{
	struct process process;

	if (targets->only_thread)
		return process_read(targets->only_thread, &process) == 0 && !process.is_exiting;
	vec_for_each(pid, &targets->processes)
		if (process_read(*pid, &process) == 0 && !process.has_exited)
			return true;
	return false;
}

/* With a duration, descendants that outlive the processes given are followed to its end. */
static bool processes_have_ended(const struct capture *capture)
{
	struct command *command = capture->command;
	const struct targets *targets = capture->targets;
	bool command_is_target = command && targets->is_command;
	scoped(vec_free) pid_vec descendants = { 0 };

	if (command && !command_has_ended(command))
		return false;
	if (command && !command_is_target)
		return true;
	if (!has_only_processes(targets) || (!command && any_root_alive(targets)))
		return false;
	if (capture->duration_ns && !targets->only_thread)
		descendants = capture->instrument.followed(capture->instrument.self);
	return !descendants.count;
}

static void show_progress(const struct capture *capture, uint64_t elapsed_ns)
{
	const struct instrument *instrument = &capture->instrument;
	scoped(free_p) char *news =
		instrument->progress ? instrument->progress(instrument->self) : NULL;
	char total[32] = "";

	if (capture->duration_ns)
		snprintf(total, sizeof(total), " of %g", (double)capture->duration_ns / NS_PER_S);
	log_progress("%.1f%s s%s%s (Ctrl-C ends it)", (double)elapsed_ns / NS_PER_S, total,
		     news ? ": " : "", news ?: "");
}

static bool is_due(uint64_t *due_ns, uint64_t now_ns, uint64_t next_ns)
{
	if (now_ns < *due_ns)
		return false;
	*due_ns = next_ns;
	return true;
}

static void run_until_end(struct capture *capture, uint64_t start_ns)
{
	const struct instrument *instrument = &capture->instrument;
	struct pollfd fds[] = { { instrument->fd, POLLIN, 0 }, { capture->signal_fd, POLLIN, 0 } };
	struct command *command = capture->command;
	uint64_t end_ns = capture->duration_ns ? start_ns + capture->duration_ns : NEVER;
	/* A command's own output would be mixed with a progress line. */
	uint64_t progress_ns =
		isatty(STDERR_FILENO) && !command && !capture->is_quiet ? start_ns : NEVER;
	uint64_t preload_ns =
		capture->targets->is_command ? clock_now_ns() + LIBRARIES_MAPPED_NS : NEVER;
	uint64_t check_ns = !command && has_only_processes(capture->targets) ? start_ns : NEVER;

	for (uint64_t now_ns = start_ns; now_ns < end_ns && !capture->signal && !capture->is_done;
	     now_ns = clock_now_ns()) {
		uint64_t next_ns;

		if (is_due(&preload_ns, now_ns, NEVER) && command && instrument->preload)
			instrument->preload(instrument->self, command->pid);
		if (command && command->pid && fds[1].revents && command_has_ended(command))
			check_ns = now_ns;
		if (is_due(&check_ns, now_ns, now_ns + PROCESS_CHECK_INTERVAL_NS) &&
		    processes_have_ended(capture)) {
			capture->has_outlived_processes = !capture->signal;
			return;
		}
		if (is_due(&progress_ns, now_ns, now_ns + PROGRESS_INTERVAL_NS))
			show_progress(capture, now_ns - start_ns);

		next_ns = instrument->run(instrument->self);
		next_ns = MIN(MIN(next_ns, end_ns), MIN(progress_ns, preload_ns));
		if (!capture->wakes_itself)
			next_ns = MIN(next_ns, check_ns);
		poll(fds, ARRAY_SIZE(fds), clock_ms_until(next_ns));
		if (fds[1].revents)
			read_signals(capture);
	}
}

int capture_run(struct capture *capture, const char *announcement)
{
	uint64_t start_ns;
	int err;

	capture->instrument.start(capture->instrument.self);
	start_ns = clock_now_ns();
	err = capture->command ? command_release(capture->command) : 0;
	if (err)
		return log_failure(err, "cannot run %s: %s", capture->command->argv[0],
				   strerror(-err));
	if (announcement)
		log_line("%s", announcement);
	run_until_end(capture, start_ns);
	return 0;
}

/* A shell that gets a signal does not pass it on, so its descendants get it too. */
static void signal_command(const struct capture *capture, int signal)
{
	scoped(vec_free) pid_vec descendants =
		capture->targets->is_command
			? capture->instrument.followed(capture->instrument.self)
			: (pid_vec){ 0 };

	kill(capture->command->pid, signal);
	vec_for_each(pid, &descendants)
		if (*pid != capture->command->pid)
			kill(*pid, signal);
}

int capture_end_command(struct capture *capture)
{
	struct command *command = capture->command;
	int signal = capture->signal;
	uint64_t deadline_ns = NEVER;

	if (command_has_ended(command))
		return command->status;
	/*
	 * A command that takes Ctrl-C and goes on, as an interpreter does, still owns the terminal.
	 */
	while (!command_has_ended(command) && clock_now_ns() < deadline_ns) {
		if (deadline_ns == NEVER && !capture->signal_reached_command) {
			signal_command(capture, capture->signal ?: SIGTERM);
			deadline_ns = clock_now_ns() + MAX_COMMAND_WAIT_NS;
		}
		poll(&(struct pollfd){ capture->signal_fd, POLLIN, 0 }, 1,
		     clock_ms_until(deadline_ns));
		read_signals(capture);
	}
	if (command->pid)
		log_warning("%s (PID %d) did not end when asked, and is left running",
			    command->argv[0], command->pid);
	if (!signal)
		return 0;
	return command->pid ? 128 + signal : command->status;
}
