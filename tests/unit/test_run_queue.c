#include "targets/run_queue.h"
#include "unit.h"

#define NO_SUCH_PID INT32_MAX

static bool keeps_processes(size_t nr_alive, size_t nr_ended)
{
	scoped(run_queue_free) struct run_queue queue = run_queue_new(true);
	scoped(vec_free) pid_vec pids = { 0 };

	while (pids.count < nr_alive + nr_ended)
		vec_push(&pids, pids.count < nr_alive ? getpid() : NO_SUCH_PID);
	run_queue_choose(&queue, &pids);
	run_queue_look(&queue, 0);
	assert_int_equal(queue.threads.count > 0, nr_alive > 0);
	return queue.keeps_processes;
}

TEST(run_queue_lists_many_processes_again_only_when_most_have_ended)
{
	assert_false(keeps_processes(0, 0));
	assert_false(keeps_processes(64, 0));
	assert_true(keeps_processes(65, 0));
	assert_true(keeps_processes(600, 400));
	assert_false(keeps_processes(400, 600));
}
