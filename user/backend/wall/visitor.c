#include "backend/wall/visitor.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "backend/wall/rounds.h"
#include "base/hash.h"
#include "workers/worker.h"

#define LATE_NS (NS_PER_MS / 3)
#define HURRIED_ROUNDS 200
#define MAX_HURRY_NS NS_PER_MS
#define MAX_HURRIED_COST_NS (5 * NS_PER_MS)

struct visit_board *visit_board_map(int fd)
{
	void *board =
		mmap(NULL, sizeof(struct visit_board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return board == MAP_FAILED ? NULL : board;
}

/*
 * On a busy machine, a visitor that waited for a CPU would get one just as a thread fell asleep,
 * and so see too much of whatever wait follows work. So once it has woken late, it begins the next
 * HURRIED_ROUNDS with the lowest real-time priority, where it may, and keeps that for MAX_HURRY_NS.
 * It does not from the start, since the kernel finds an idle CPU only for a task of usual priority.
 *
 * It can give the priority back only between two reads of the iterator, and one read may pass over
 * all the threads of the host. So it does not hurry after a round that cost MAX_HURRIED_COST_NS.
 */
static bool set_hurry(bool hurries)
{
	return sched_setscheduler(0, hurries ? SCHED_FIFO : SCHED_OTHER,
				  &(struct sched_param){ .sched_priority = hurries }) == 0;
}

/* Whoever has started the agent with `nice` or `chrt` has chosen for its workers too. */
static bool has_usual_priority(void)
{
	return sched_getscheduler(0) == SCHED_OTHER && getpriority(PRIO_PROCESS, 0) <= 0;
}

static void on_progress(struct visitor *visitor)
{
	if (!visitor->hurry_until_ns || clock_now_ns() < visitor->hurry_until_ns)
		return;
	set_hurry(false);
	visitor->hurry_until_ns = 0;
}

/* At random, so that rounds cannot keep step with a thread that has a rhythm. */
static uint64_t choose_gap(uint64_t mean_ns)
{
	return mean_ns / 2 + hash_random() % mean_ns;
}

/* Returns whether the agent has asked for a round. */
static bool sleep_until(struct visitor *visitor, uint64_t until_ns)
{
	bool hurries = visitor->nr_rounds_to_hurry && visitor->cost_ns < MAX_HURRIED_COST_NS;
	bool is_asked;
	uint64_t now_ns = clock_now_ns();
	struct timespec left;

	if (hurries != (visitor->hurry_until_ns != 0) && !set_hurry(hurries))
		hurries = false;
	until_ns = MAX(until_ns, now_ns);
	left = clock_timespec(until_ns - now_ns);
	is_asked = ppoll(&(struct pollfd){ WORKER_SOCKET_FD, POLLIN, 0 }, 1, &left, NULL) > 0;
	if (is_asked && read(WORKER_SOCKET_FD, &(char){ 0 }, 1) <= 0)
		_exit(EXIT_SUCCESS);

	now_ns = clock_now_ns();
	visitor->hurry_until_ns = hurries ? now_ns + MAX_HURRY_NS : 0;
	if (visitor->nr_rounds_to_hurry)
		visitor->nr_rounds_to_hurry--;
	else if (now_ns > until_ns + LATE_NS && has_usual_priority())
		visitor->nr_rounds_to_hurry = HURRIED_ROUNDS;
	return is_asked;
}

static void go_round(struct visitor *visitor, struct visit_round *round)
{
	uint64_t before_ns = clock_thread_cpu_ns(), period_ns = visitor->order.period_ns, least_ns;
	bool is_whole;

	round->began_ns = clock_now_ns();
	is_whole = (visitor->walker ? round_with_bpf : round_with_proc)(visitor);
	if (!is_whole) /* the agent starts another visitor */
		_exit(EXIT_SUCCESS);
	visitor->cost_ns = clock_thread_cpu_ns() - before_ns;
	least_ns = visitor->cost_ns * VISITOR_BUDGET_PARTS;
	round->is_slowed = least_ns > period_ns;
	round->next_ns = round->began_ns + choose_gap(MAX(period_ns, least_ns));
	outbox_add(&visitor->outbox, VISIT_ROUND, &(struct iovec){ round, sizeof(*round) }, 1);
	if (round->was_asked_for ||
	    round->next_ns >= visitor->outbox.sent_ns + VISITOR_MESSAGE_GAP_NS)
		outbox_send(&visitor->outbox);
}

int visitor_main(void)
{
	static struct visitor visitor = { .on_progress = on_progress };
	struct visit_round round = { 0 };
	struct worker_fds fds;

	worker_confine();
	visitor.board = visit_board_map(WORKER_GIVEN_FD);
	if (!visitor.board ||
	    worker_receive(WORKER_SOCKET_FD, &visitor.order, sizeof(visitor.order), &fds))
		return EXIT_FAILURE;
	if (fds.fd[0] >= 0) {
		iterators_init(&visitor.iterators, fds.fd[0]);
		visitor.walker = thread_walker_new(visitor.board, fds.fd[1], fds.fd[2],
						   &visitor.outbox, visitor.order.with_lines);
	}
	for (;;) {
		round.was_asked_for = sleep_until(&visitor, round.next_ns);
		go_round(&visitor, &round);
	}
}
