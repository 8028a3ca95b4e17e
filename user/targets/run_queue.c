#include "targets/run_queue.h"

#define MAX_LOOKED_AT 64 /* processes, and threads, in one look */
#define LOOKS_AT_ONE_CHOICE 4

struct counted_thread {
	pid_t tid;
	unsigned int last_look;
	struct thread_times times;
};

struct run_queue run_queue_new(bool threads_are_new)
{
	return (struct run_queue){ .threads = MAP_OF(struct counted_thread, tid),
				   .are_new = threads_are_new };
}

void run_queue_free(struct run_queue *queue)
{
	vec_free(&queue->processes);
	vec_free(&queue->last_threads);
	map_free(&queue->threads);
}

/* Whether all that the thread has counted is within the capture. */
static bool is_newcomer(const struct run_queue *queue, pid_t tid)
{
	struct process thread;

	return queue->are_new || (queue->first_look_ticks && process_read(tid, &thread) == 0 &&
				  thread.started_ticks > queue->first_look_ticks);
}

static void look_at(struct run_queue *queue, pid_t tid)
{
	struct counted_thread *thread = map_find(&queue->threads, &tid);
	struct thread_times now;
	bool is_new;

	if ((thread && thread->last_look == queue->nr_looks) || process_read_times(tid, &now))
		return;
	thread = map_insert(&queue->threads, &tid, &is_new);
	if ((!is_new || is_newcomer(queue, tid)) && now.run_ns >= thread->times.run_ns &&
	    now.queued_ns >= thread->times.queued_ns) {
		queue->run_ns += now.run_ns - thread->times.run_ns;
		queue->queued_ns += now.queued_ns - thread->times.queued_ns;
	}
	thread->times = now;
	thread->last_look = queue->nr_looks;
}

static size_t step_through(const pid_vec *pids)
{
	return (pids->count + MAX_LOOKED_AT - 1) / MAX_LOOKED_AT;
}

void run_queue_choose(struct run_queue *queue, const pid_vec *processes)
{
	bool has_many = processes->count > MAX_LOOKED_AT;

	queue->processes.count = 0;
	for (size_t i = 0; i < processes->count; i += step_through(processes))
		vec_push(&queue->processes, processes->items[i]);
	queue->looks_left = has_many && !queue->are_new ? LOOKS_AT_ONE_CHOICE : 1;
}

void run_queue_end_choice(struct run_queue *queue)
{
	queue->looks_left = 0;
}

void run_queue_look(struct run_queue *queue, pid_t only_thread)
{
	scoped(vec_free) pid_vec threads = { 0 };

	queue->looks_left--;
	queue->nr_looks++;
	/* One birth or exit shifts the stride onto other threads, of which nothing is known yet. */
	vec_for_each(tid, &queue->last_threads)
		look_at(queue, *tid);
	queue->last_threads.count = 0;

	if (only_thread)
		vec_push(&threads, only_thread);
	for (size_t i = 0; !only_thread && i < queue->processes.count; i++)
		process_add_threads(queue->processes.items[i], &threads);
	for (size_t i = 0; i < threads.count; i += step_through(&threads)) {
		vec_push(&queue->last_threads, threads.items[i]);
		look_at(queue, threads.items[i]);
	}
	queue->first_look_ticks = queue->first_look_ticks ?: process_now_ticks();
}
