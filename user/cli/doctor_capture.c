#include "cli/doctor_capture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/options/arguments.h"
#include "elf/elf_file.h"
#include "kernel/event.h"
#include "profile/frame.h"

#define SELF "/proc/self/exe"
#define FREQUENCY_HZ 199U
#define PATIENCE_S 60
#define MAX_OUTPUT_BYTES (16 << 20)
/* The compiler must keep each of these as a function of its own, under its own name. */
#define KEPT __attribute__((noinline, used))
#define CHAIN ";doctor_spin;doctor_spin_middle;doctor_spin_leaf"

static volatile uint64_t spins;

static KEPT void doctor_spin_leaf(void)
{
	for (int i = 0; i < 1000000; i++)
		spins++;
}

static KEPT void doctor_spin_middle(void)
{
	for (int i = 0; i < 1000; i++)
		doctor_spin_leaf();
	spins = 0;
}

static KEPT void doctor_spin(pid_t parent)
{
	while (getppid() == parent)
		doctor_spin_middle();
	_exit(EXIT_SUCCESS);
}

static pid_t fork_bound(void)
{
	pid_t child = fork();

	if (child == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child < 0 ? -errno : child;
}

static void end_p(const pid_t *child)
{
	if (*child > 0) {
		kill(*child, SIGKILL);
		waitpid(*child, NULL, 0);
	}
}

static void add_option(word_vec *words, const char *option, const char *value)
{
	if (value) {
		vec_push(words, option);
		vec_push(words, value);
	}
}

/* Returns the status of wait(), or a negative errno. */
static int run_agent(const word_vec *words, int out_fd, int log_fd)
{
	pid_t child = fork_bound();
	int status;

	if (child < 0)
		return child;
	if (child == 0) {
		dup2(out_fd, STDOUT_FILENO);
		dup2(log_fd, STDERR_FILENO);
		alarm(PATIENCE_S);
		execv(SELF, (char *const *)words->items);
		dprintf(STDERR_FILENO, "agent: cannot run " SELF ": %s\n", strerror(errno));
		_exit(EXIT_FAILURE);
	}
	return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 ? -errno : status;
}

static char *read_back(int fd)
{
	scoped(vec_free) char_vec text = { 0 };

	lseek(fd, 0, SEEK_SET);
	return io_read_all(fd, MAX_OUTPUT_BYTES, &text) ? mem_strdup("") : take(text.items);
}

/* The agent's last line is "agent: CAUSE; REMEDY". */
static int explain_failure(int status, int log_fd, struct fault *fault)
{
	scoped(free_p) char *log = read_back(log_fd);
	const char *message = "the capture failed in silence", *remedy;

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return fault_set(-ETIMEDOUT, fault, "", "the capture did not end within %d s",
				 PATIENCE_S);
	if (WIFSIGNALED(status))
		return fault_set(-EINTR, fault, "", "the capture was killed by SIG%s",
				 sigabbrev_np(WTERMSIG(status)) ?: "RT");
	for (char *rest = log, *line; (line = strsep(&rest, "\n"));)
		message = text_after(line, "agent: ") ?: message;
	remedy = strstr(message, "; ");
	return fault_set(-EIO, fault, remedy ? remedy + 2 : "", "%.*s",
			 (int)(remedy ? (size_t)(remedy - message) : strlen(message)), message);
}

static bool is_stripped(void)
{
	scoped(elf_file_free_p) struct elf_file *elf = NULL;
	int fd = open(SELF, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && elf_file_open(fd, &elf) == 0 && !elf_find_section(elf, ".symtab");
}

static struct trial count_stacks(int folded_fd)
{
	scoped(free_p) char *folded = read_back(folded_fd);
	struct trial trial = { .is_stripped = is_stripped() };

	for (char *rest = folded, *line; (line = strsep(&rest, "\n"));) {
		const char *space = strrchr(line, ' ');
		uint64_t count = space ? strtoull(space, NULL, 10) : 0;

		trial.samples += count;
		trial.whole += strstr(line, FRAME_INCOMPLETE) ? 0 : count;
		trial.named += text_after(line, "_start;") && strstr(line, CHAIN) ? count : 0;
	}
	return trial;
}

static int blame_start(int err, struct fault *fault)
{
	return fault_set(err, fault, "check `ulimit -u`, `ulimit -n` and the cgroup's pids.max",
			 "cannot start a process (%s)", strerror(-err));
}

int doctor_capture(const char *sampler, const char *btf_path, const char *host_root,
		   struct trial *ret, struct fault *fault)
{
	scoped(close_p) int out_fd = memfd_create("folded", MFD_CLOEXEC);
	scoped(close_p) int log_fd = memfd_create("log", MFD_CLOEXEC);
	scoped(vec_free) word_vec words = { 0 };
	scoped(end_p) pid_t spinner = 0;
	pid_t self = getpid();
	char pid[16], frequency[16];
	int status;

	if (out_fd < 0 || log_fd < 0)
		return blame_start(-errno, fault);
	signal(SIGCHLD, SIG_DFL);
	spinner = fork_bound();
	if (spinner < 0)
		return blame_start(spinner, fault);
	if (spinner == 0)
		doctor_spin(self);

	snprintf(pid, sizeof(pid), "%d", spinner);
	snprintf(frequency, sizeof(frequency), "%u", MIN(FREQUENCY_HZ, event_max_frequency_hz()));
	vec_push(&words, "agent");
	vec_push(&words, "--no-inlines");
	add_option(&words, "--sampler", sampler);
	add_option(&words, "--pid", pid);
	add_option(&words, "--duration", "1");
	add_option(&words, "--frequency", frequency);
	add_option(&words, "--group-by", "none");
	add_option(&words, "--btf", btf_path);
	add_option(&words, "--host-root", host_root);
	vec_push(&words, NULL);
	status = run_agent(&words, out_fd, log_fd);
	if (status)
		return status < 0 ? blame_start(status, fault)
				  : explain_failure(status, log_fd, fault);
	*ret = count_stacks(out_fd);
	return 0;
}
