#include "backend/wall/wall.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "backend/wall/ledger.h"
#include "backend/wall/visitor.h"
#include "base/blob.h"
#include "base/log.h"
#include "profile/thread_state.h"
#include "workers/worker.h"

/* A visitor whose round is overdue is checked this often. */
#define MAX_SILENCE_NS (250 * NS_PER_MS)
#define AVOID_NS (60 * NS_PER_S)
#define MAX_LAST_ROUND_NS NS_PER_S
#define FIRST_RESTART_NS (10 * NS_PER_MS)
#define LONGEST_RESTART_NS (5 * NS_PER_S)
#define LISTING_GAP_NS (20 * NS_PER_MS)
#define MAX_MESSAGES_AT_ONCE 64

struct wall {
	struct backend *backend;
	int epoll_fd;
	struct visit_fds fds; /* without BPF, only the board, which is then ours */
	volatile struct visit_board *board;
	struct worker visitor;
	struct backoff restart;
	struct ledger ledger;
	enum {
		NOT_STARTED,
		COUNTING,
		AWAITING_LAST_ROUND,
		STOPPED
	} stage;
	bool has_warned_of_rights;
	uint64_t check_ns; /* when the visitor will have been silent for too long */
	uint32_t nr_reads_at_check;
	uint64_t listing_ns;
	size_t nr_avoided;
	struct visit_facts facts;
	uint64_t message[MAX_VISIT_MESSAGE_BYTES / sizeof(uint64_t)];
};

static bool has_bpf(const struct wall *wall)
{
	return wall->backend->ops->open_visits;
}

static struct raw_samples *raw_of(const struct wall *wall)
{
	return backend_raw(wall->backend, wall->ledger.epoch);
}

static void add_samples(void *context, const struct count_key *key, uint64_t samples,
			uint64_t length_ns)
{
	const struct wall *wall = context;
	struct count_key kept = *key;

	if (!wall->backend->settings->time_step_ns)
		kept.time_ns = 0;
	raw_samples_add_spread(raw_of(wall), &kept, samples, length_ns);
}

static void warn_if_refused(struct wall *wall, int64_t error, uint32_t tid)
{
	if ((error != -EPERM && error != -EACCES) || wall->has_warned_of_rights)
		return;
	log_warning(
		"not permitted to read the stack of thread %u, so threads like it show how long they wait, but not where%s; run as root, or with CAP_SYS_PTRACE, or as their user with kernel.yama.ptrace_scope=0",
		tid, has_bpf(wall) ? " in their own code" : " or for what");
	wall->has_warned_of_rights = true;
}

/* These two fill *key, and return false if the record is of no use. */

static bool read_walked(struct wall *wall, struct cursor *record, uint32_t tid,
			struct count_key *key)
{
	const struct walked_thread *walked = (const void *)cursor_take(record, sizeof(*walked));
	struct cursor kernel =
		cursor_slice(record, walked ? walked->nr_kernel_callers * sizeof(uint64_t) : 0);
	struct cursor user = cursor_slice(record, cursor_left(record));

	if (!walked || cursor_failed(record) || walked->key.epoch != wall->ledger.epoch ||
	    walked->key.stop >= NR_STOPS || walked->key.state >= NR_THREAD_STATES)
		return false;
	warn_if_refused(wall, walked->error, tid);
	*key = walked->key;
	key->kernel_callers = raw_samples_add_callers(raw_of(wall), RECORD_KERNEL_STACK,
						      kernel.data, kernel.size);
	key->user_callers =
		raw_samples_add_callers(raw_of(wall), RECORD_USER_STACK, user.data, user.size);
	key->stop = backend_on_stop(wall->backend, key);
	return true;
}

static bool read_copied(struct wall *wall, struct cursor *record, uint32_t tid,
			struct count_key *key)
{
	const struct thread_copy *copy = (const void *)cursor_take(record, sizeof(*copy));
	struct cursor stack = cursor_slice(record, cursor_left(record));

	if (!copy || copy->state >= NR_THREAD_STATES || has_bpf(wall))
		return false;
	warn_if_refused(wall, copy->error, tid);
	wall->backend->ops->describe_thread(wall->backend,
					    &(struct copied_thread){ copy->pid, tid,
								     copy->state ? copy->pc : 0,
								     copy->sp, stack },
					    key);
	if (copy->error && !copy->pc)
		key->stop = STOP_UNREADABLE_STACK;
	key->state = copy->state;
	key->epoch = wall->ledger.epoch;
	return true;
}

static void on_glance(struct wall *wall, enum visit_record_kind kind, struct cursor record)
{
	const struct glance *glance = (const void *)cursor_take(&record, sizeof(*glance));
	struct count_key key;
	bool has_key;

	if (!glance)
		return;
	has_key = (kind == VISIT_WALKED && read_walked(wall, &record, glance->tid, &key)) ||
		  (kind == VISIT_COPIED && read_copied(wall, &record, glance->tid, &key));
	if (ledger_add_glance(&wall->ledger, glance, has_key ? &key : NULL))
		wall->board->stamps[glance->tid % NR_VISIT_STAMPS] = 0;
}

static void on_function(struct wall *wall, struct cursor record)
{
	const struct code_record *code = (const void *)record.data;

	if (record.size > offsetof(struct code_record, interpreter_kind) &&
	    code->epoch == wall->ledger.epoch)
		raw_samples_add_code(raw_of(wall), code, record.size);
}

static void close_ledger(struct wall *wall)
{
	wall->stage = STOPPED;
	wall->ledger.is_closed = true;
}

static void on_round(struct wall *wall, struct cursor record)
{
	const struct visit_round *round = (const void *)cursor_take(&record, sizeof(*round));

	if (!round)
		return;
	ledger_end_round(&wall->ledger, round->began_ns);
	wall->facts.nr_rounds += wall->stage != STOPPED;
	if (round->is_slowed && wall->stage == COUNTING)
		wall->facts.slowed_ns += round->next_ns - round->began_ns;
	wall->restart = (struct backoff){ 0 };
	wall->check_ns = round->next_ns + MAX_SILENCE_NS;
	if (round->was_asked_for)
		close_ledger(wall);
}

static void on_message(struct wall *wall, struct cursor message)
{
	while (cursor_left(&message)) {
		enum visit_record_kind kind = cursor_u32(&message);
		struct cursor record = cursor_slice(&message, cursor_u32(&message));

		cursor_take(&message, -record.size % sizeof(uint64_t));
		if (kind == VISIT_ROUND)
			on_round(wall, record);
		else if (kind == VISIT_FUNCTION)
			on_function(wall, record);
		else
			on_glance(wall, kind, record);
	}
}

static void drop_visitor(struct wall *wall)
{
	worker_stop(&wall->visitor);
	backoff_fail(&wall->restart, clock_now_ns(), FIRST_RESTART_NS, LONGEST_RESTART_NS);
}

/* Returns whether there may be more. */
static bool read_messages(struct wall *wall)
{
	wall->board->epoch = wall->ledger.epoch = wall->backend->state->epoch;
	for (int i = 0; i < MAX_MESSAGES_AT_ONCE; i++) {
		ssize_t size;

		if (!wall->visitor.pid)
			return false;
		size = recv(wall->visitor.socket, wall->message, sizeof(wall->message),
			    MSG_DONTWAIT);
		if (size < 0 && errno == EAGAIN)
			return false;
		if (size > 0)
			on_message(wall, cursor_new(wall->message, size));
		else
			drop_visitor(wall);
	}
	return true;
}

static int spawn_visitor(struct wall *wall)
{
	int err = worker_start(&wall->visitor, VISITOR_ROLE, wall->fds.board, NULL);

	wall->board->generation++;
	wall->board->reading_pid = 0;
	if (!err && epoll_ctl(wall->epoll_fd, EPOLL_CTL_ADD, wall->visitor.socket,
			      &(struct epoll_event){ .events = EPOLLIN }))
		err = -errno;
	if (err)
		drop_visitor(wall);
	return err;
}

static void order_rounds(struct wall *wall)
{
	const struct sampler_settings *settings = wall->backend->settings;
	struct visitor_order order = { settings->wall.period_ns, settings->targets.only_thread,
				       settings->names.lines };

	wall->check_ns = clock_now_ns() + MAX_SILENCE_NS;
	if (wall->visitor.pid &&
	    worker_send(wall->visitor.socket, &order, sizeof(order),
			(struct worker_fds){ { wall->fds.iterator, wall->fds.questions,
					       wall->fds.interpreters } }))
		drop_visitor(wall);
}

static void avoid(struct wall *wall, uint32_t pid)
{
	volatile struct avoided_process *slot =
		&wall->board->avoided[wall->nr_avoided++ % MAX_AVOIDED_PROCESSES];

	slot->until_ns = clock_now_ns() + AVOID_NS;
	slot->pid = pid;
	if (wall->nr_avoided == 1)
		log_warning(
			"reading the memory of process %u hangs, as it does when a file system does not answer; such a process shows where it waits in the kernel, but not in its own code",
			pid);
}

/* A visitor that merely waits for a CPU, or has much to do, is left to it. */
static void check_visitor(struct wall *wall)
{
	uint32_t pid = wall->board->reading_pid, nr_reads = wall->board->nr_reads;
	bool is_same_read = pid && nr_reads == wall->nr_reads_at_check;
	struct process visitor = { 0 };

	wall->check_ns = clock_now_ns() + MAX_SILENCE_NS;
	wall->nr_reads_at_check = nr_reads;
	if (process_read(wall->visitor.pid, &visitor) || visitor.is_running ||
	    (!is_same_read && !visitor.is_stopped))
		return;
	if (!visitor.is_stopped)
		avoid(wall, pid);
	drop_visitor(wall);
	wall->restart = (struct backoff){ 0 };
}

static uint64_t list_processes(struct wall *wall)
{
	uint64_t now_ns = clock_now_ns();
	scoped(vec_free) pid_vec pids = { 0 };

	if (has_bpf(wall))
		return NEVER;
	if (now_ns < wall->listing_ns)
		return wall->listing_ns;
	pids = backend_list_processes(wall->backend);
	if (pids.count > MAX_LISTED_PROCESSES && wall->board->nr_listed < MAX_LISTED_PROCESSES)
		log_warning(
			"without BPF, only the first %d processes have their waiting shown; choose a smaller target",
			MAX_LISTED_PROCESSES);
	pids.count = MIN(pids.count, (size_t)MAX_LISTED_PROCESSES);
	for (size_t i = 0; i < pids.count; i++)
		wall->board->listed[i] = pids.items[i];
	wall->board->nr_listed = pids.count;
	wall->listing_ns = now_ns + MAX(MAX(wall->ledger.period_ns, LISTING_GAP_NS),
					(clock_now_ns() - now_ns) * 10);
	return wall->listing_ns;
}

uint64_t wall_run(struct wall *wall)
{
	uint64_t listing_ns;

	if (wall->stage == NOT_STARTED)
		return NEVER;
	if (read_messages(wall))
		return 0;
	if (wall->stage == STOPPED)
		return NEVER;
	listing_ns = list_processes(wall);
	if (wall->visitor.pid && clock_now_ns() >= wall->check_ns)
		check_visitor(wall);
	if (!wall->visitor.pid && clock_now_ns() >= wall->restart.until_ns && !spawn_visitor(wall))
		order_rounds(wall);
	return MIN(listing_ns, wall->visitor.pid ? wall->check_ns : wall->restart.until_ns);
}

void wall_start(struct wall *wall)
{
	wall->stage = COUNTING;
	list_processes(wall);
	wall->ledger.round_ns = clock_now_ns();
	order_rounds(wall);
}

static void ask_for_round(const struct wall *wall)
{
	if (wall->visitor.pid)
		send(wall->visitor.socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void wall_stop(struct wall *wall)
{
	uint64_t deadline_ns = clock_now_ns() + MAX_LAST_ROUND_NS;

	wall->stage = AWAITING_LAST_ROUND;
	ask_for_round(wall);
	while (wall->stage != STOPPED && wall->visitor.pid && clock_now_ns() < deadline_ns) {
		poll(&(struct pollfd){ wall->visitor.socket, POLLIN, 0 }, 1,
		     clock_ms_until(deadline_ns));
		read_messages(wall);
	}
	close_ledger(wall);
}

bool wall_retry_stacks(struct wall *wall)
{
	if (!wall->visitor.pid || !ledger_awaits_tables(&wall->ledger)) {
		worker_stop(&wall->visitor);
		return false;
	}
	ask_for_round(wall);
	return true;
}

void wall_settle(struct wall *wall, bool is_taken)
{
	read_messages(wall);
	ledger_settle(&wall->ledger, is_taken && !wall->backend->settings->wall.drops_idle);
}

struct visit_facts wall_cut(struct wall *wall)
{
	struct thread_counts threads = ledger_cut(&wall->ledger);
	struct visit_facts facts = wall->facts;

	facts.nr_threads = threads.all;
	facts.nr_never_ran = threads.never_ran;
	facts.nr_lost = wall->ledger.unbooked_ns / wall->ledger.period_ns;
	wall->ledger.unbooked_ns %= wall->ledger.period_ns;
	wall->facts = (struct visit_facts){ 0 };
	return facts;
}

static int open_board(struct wall *wall)
{
	struct fault fault;
	int err;

	if (has_bpf(wall)) {
		err = wall->backend->ops->open_visits(wall->backend, &wall->fds, &fault);
		if (err)
			return fault_log(err, &fault);
	} else if (access("/proc/self/schedstat", R_OK)) {
		return log_failure(
			-ENOTSUP,
			"without BPF, a wall-clock profile needs /proc/PID/schedstat; use the BPF sampler, or a kernel with CONFIG_SCHED_INFO");
	} else {
		wall->fds.board = blob_open();
		if (ftruncate(wall->fds.board, sizeof(*wall->board)))
			close_p(&wall->fds.board);
	}
	wall->board = visit_board_map(wall->fds.board);
	return wall->board ? 0
			   : log_failure(-ENOMEM,
					 "cannot share memory with a worker; check `ulimit -a`");
}

DEFINE_CLEANUP(struct wall *, wall_free)

int wall_new(struct backend *backend, int epoll_fd, struct wall **ret)
{
	scoped(wall_free_p) struct wall *wall = mem_zalloc(sizeof(*wall));
	int err;

	wall->backend = backend;
	wall->epoll_fd = epoll_fd;
	wall->fds = (struct visit_fds){ -1, -1, -1, -1 };
	ledger_init(&wall->ledger);
	wall->ledger.period_ns = backend->settings->wall.period_ns;
	wall->ledger.context = wall;
	wall->ledger.add_samples = add_samples;
	err = open_board(wall);
	if (err)
		return err;
	err = spawn_visitor(wall);
	if (err)
		return log_failure(err,
				   "cannot start a worker: %s; check `ulimit -u` and `ulimit -n`",
				   strerror(-err));
	*ret = take(wall);
	return 0;
}

void wall_free(struct wall *wall)
{
	if (!wall)
		return;
	worker_stop(&wall->visitor);
	if (wall->board)
		munmap((void *)wall->board, sizeof(*wall->board));
	if (!has_bpf(wall))
		close_p(&wall->fds.board);
	ledger_free(&wall->ledger);
	free(wall);
}
