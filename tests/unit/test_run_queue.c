#include "targets/run_queue.h"
#include "unit.h"

#define NO_SUCH_PID INT32_MAX

/* Looks until a new choice is due. Returns how often. */
static int look_at(struct run_queue *queue, pid_t pid, size_t copies)
{
	scoped(vec_free) pid_vec pids = { 0 };
	int nr_looks = 0;

	while (pids.count < copies)
		vec_push(&pids, pid);
	for (run_queue_choose(queue, &pids); queue->looks_left; nr_looks++)
		run_queue_look(queue, 0);
	return nr_looks;
}

TEST(run_queue_keeps_a_choice_from_many_for_a_few_looks_and_then_finds_newcomers)
{
	scoped(run_queue_free) struct run_queue queue = run_queue_new(false);

	assert_int_equal(look_at(&queue, NO_SUCH_PID, 1000), 4);
	assert_int_equal(queue.threads.count, 0);
	assert_int_equal(look_at(&queue, getpid(), 64), 1);
	assert_int_equal(queue.processes.count, 64);
	assert_non_null(map_find(&queue.threads, &(pid_t){ getpid() }));
}

TEST(run_queue_chooses_among_the_processes_of_a_command_at_each_look)
{
	scoped(run_queue_free) struct run_queue queue = run_queue_new(true);

	assert_int_equal(look_at(&queue, getpid(), 1000), 1);
}

TEST(run_queue_counts_a_thread_to_the_look_whose_stride_no_longer_meets_it)
{
	scoped(run_queue_free) struct run_queue queue = run_queue_new(false);
	scoped(vec_free) pid_vec pids = { 0 };

	while (pids.count < 100)
		vec_push(&pids, NO_SUCH_PID);
	for (size_t place = 2; place > 0; place--) {
		pids.items[place] = getpid();
		run_queue_choose(&queue, &pids);
		run_queue_look(&queue, 0);
		pids.items[place] = NO_SUCH_PID;
		usleep(1000); /* brings the kernel's count up to date */
	}
	assert_int_equal(queue.last_threads.count, 0);
	assert_true(queue.run_ns > 0);
}
