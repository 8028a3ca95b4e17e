#include "backend/perf/tasks.h"

#include <errno.h>
#include <signal.h>

#include "workload/process.h"

#define MAX_ANCESTORS 16

void tasks_init(struct tasks *tasks)
{
	tasks->by_tid = MAP_OF(struct task, tid);
}

void tasks_free(struct tasks *tasks)
{
	map_for_each(struct task, task, &tasks->by_tid)
		space_release(task->space);
	map_free(&tasks->by_tid);
}

struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct task *task = map_insert(&tasks->by_tid, &tid, NULL);

	task->pid = pid;
	return task;
}

struct space *tasks_space(struct tasks *tasks, uint32_t pid)
{
	struct task *process = tasks_get(tasks, pid, pid);
	const struct snapshot *snapshot = process->space ? process->space->snapshot : NULL;

	/*
	 * The process shared a snapshot with its parent or a sibling, which exited before /proc was
	 * read. Take a snapshot of this process instead.
	 */
	if (snapshot && snapshot->state == SNAPSHOT_FAILED && snapshot->pid != (pid_t)pid)
		space_release(take(process->space));
	if (!process->space)
		process->space = space_new(tasks->are_recorded ? 0 : (pid_t)pid);
	return process->space;
}

static void set_name(struct task *task, const char *name, size_t length)
{
	memset(task->name, 0, sizeof(task->name));
	memcpy(task->name, name, MIN(length, sizeof(task->name) - 1));
}

const char *tasks_name(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct task *task = tasks_get(tasks, pid, tid);
	scoped(vec_free) char_vec text = { 0 };

	if (!task->name[0] && !tasks->are_recorded &&
	    process_read_file((pid_t)tid, "comm", &text) == 0 && text.count)
		set_name(task, text.items, text.count - 1);
	return task->name;
}

static void on_fork(struct tasks *tasks, const struct perf_change *change)
{
	struct task child = { change->tid, change->pid, .began_ns = change->time_ns }, *slot;

	/* A parent outside the agent's PID namespace is 0, and passes nothing on. */
	if (change->parent_tid) {
		memcpy(child.name, tasks_name(tasks, change->parent_pid, change->parent_tid),
		       sizeof(child.name));
		child.cgroup_set =
			tasks_get(tasks, change->parent_pid, change->parent_tid)->cgroup_set;
		child.cgroup_set.read_ns = 0;
	}
	if (change->parent_tid && change->tid == change->pid) {
		child.parent_pid = change->parent_pid;
		child.space = space_hold(tasks_space(tasks, change->parent_pid));
	}
	slot = tasks_get(tasks, change->pid, change->tid);
	space_release(slot->space);
	*slot = child;
}

static void on_exec(struct tasks *tasks, const struct perf_change *change)
{
	struct task *process = tasks_get(tasks, change->pid, change->pid);
	struct snapshot *snapshot = process->space ? process->space->snapshot : NULL;

	/* What /proc says from now on is of another program. */
	if (snapshot && snapshot->pid == (pid_t)change->pid) {
		if (snapshot->state == SNAPSHOT_READING || snapshot->read_ns > change->time_ns)
			snapshot_fail(snapshot);
		snapshot->pid = 0;
	}
	space_release(process->space);
	process->space = space_new(0);
	process->has_exited = process->is_old = false;
	process->began_ns = change->time_ns;
	process->cgroup_set.read_ns = 0;
	set_name(process, change->name, strlen(change->name));
}

static void on_exit_of_task(struct tasks *tasks, const struct perf_change *change)
{
	struct task *task = map_find(&tasks->by_tid, &change->tid);
	struct snapshot *snapshot = task && task->space ? task->space->snapshot : NULL;

	if (task)
		task->has_exited = true;
	/* By the time that a fork of it needs the mappings, a stranger may have its PID. */
	if (snapshot && snapshot->state == SNAPSHOT_UNREAD && snapshot->pid == (pid_t)change->pid)
		snapshot->pid = 0;
}

void tasks_apply(struct tasks *tasks, const struct perf_change *change)
{
	if (!change->pid)
		return;
	switch (change->kind) {
	case CHANGE_FORK:
		on_fork(tasks, change);
		break;
	case CHANGE_EXEC:
		on_exec(tasks, change);
		break;
	case CHANGE_NAME:
		set_name(tasks_get(tasks, change->pid, change->tid), change->name,
			 strlen(change->name));
		break;
	case CHANGE_MAP:
		tasks_space(tasks, change->pid);
		space_map(&tasks_get(tasks, change->pid, change->pid)->space, &change->mapping,
			  change->generation, change->time_ns);
		break;
	case CHANGE_EXIT:
		on_exit_of_task(tasks, change);
		break;
	default:
		break;
	}
}

uint64_t tasks_mount_namespace(const struct tasks *tasks, uint32_t pid)
{
	uint64_t namespace = 0;

	for (int i = 0; i < MAX_ANCESTORS && pid && !namespace; i++) {
		const struct task *process = map_find(&tasks->by_tid, &pid);

		namespace = process_namespace((pid_t)pid, "mnt");
		pid = process ? process->parent_pid : 0;
	}
	return namespace;
}

/* A main thread that has exited still holds what the other threads need. */
static bool keep_if_alive(void *entry, void *context)
{
	const struct tasks *tasks = context;
	struct task *task = entry;
	bool is_needed = task->is_old && task->tid == task->pid &&
			 (tasks->are_recorded ? task->has_threads
					      : kill((pid_t)task->pid, 0) == 0 || errno != ESRCH);

	task->has_threads = false;
	if (task->is_old && !is_needed) {
		space_release(task->space);
		return false;
	}
	task->is_old = task->has_exited;
	return true;
}

void tasks_prune(struct tasks *tasks)
{
	map_for_each(const struct task, task, &tasks->by_tid) {
		struct task *process = tasks->are_recorded && !task->is_old
					       ? map_find(&tasks->by_tid, &task->pid)
					       : NULL;

		if (process)
			process->has_threads = true;
	}
	map_filter(&tasks->by_tid, keep_if_alive, tasks);
}
