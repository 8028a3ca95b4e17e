/*
 * The programs of a wall-clock profile. They are attached to nothing: the visitor runs them (see
 * user/backend/wall/wall.h). They share the sampler's maps, and its code for cgroups and mappings,
 * to which the task on the board is the current one.
 */
#define BASIC_BUILD 1 /* no runtime is walked here */
#define VISITING 1

#include "cgroup.h"
#include "scheduler.h"
#include "target.h"
#include "visit_abi.h"
#include "walk.h"

#define RESULT_DURING_CALL (-38) /* -ENOSYS, which x86-64 saves until a call returns */

char LICENSE[] SEC("license") = "Dual MIT/GPL";

DEFINE_MAP(board, BPF_MAP_TYPE_ARRAY, __u32, struct visit_board, 1, BPF_F_MMAPABLE);
DEFINE_MAP(details, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct task_detail, 1, 0);

static __always_inline struct task_struct *current_task(void)
{
	const volatile struct visit_board *b = map_at(&board, 0);

	return b ? (void *)b->task.address : NULL;
}

static __always_inline struct task_struct___scheduled *scheduled(struct task_struct *task)
{
	return (void *)task;
}

static __always_inline __u32 task_state(const struct task_struct___scheduled *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return task->state;
}

/*
 * Whether the task is in the queue only because the visitor has taken its CPU. The scheduler then
 * stamped its queueing and the visitor's arrival with the same time.
 */
static __always_inline bool is_displaced(const struct task_struct___scheduled *task)
{
	struct task_struct___scheduled *visitor = (void *)bpf_get_current_task();

	return bpf_core_field_exists(task->sched_info.last_queued) &&
	       task->sched_info.last_queued == BPF_CORE_READ(visitor, sched_info.last_arrival);
}

/* Newer kernels hold back each task as it returns to user space, older ones the whole cgroup. */
static __always_inline bool is_throttled(const struct task_struct___scheduled *task)
{
	if (bpf_core_field_exists(task->throttled))
		return task->throttled;
	return bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
	       bpf_core_field_exists(task->se.cfs_rq) && task->se.cfs_rq->throttle_count;
}

static __always_inline enum activity activity_of(const struct task_struct___scheduled *task)
{
	__u32 now = task_state(task);

	if (bpf_core_field_exists(task->on_cpu) && task->on_cpu)
		return ACTIVITY_RUNNING;
	if (now != TASK_RUNNING && now != TASK_WAKING)
		return ACTIVITY_ASLEEP;
	if (is_throttled(task))
		return ACTIVITY_THROTTLED;
	return is_displaced(task) ? ACTIVITY_RUNNING : ACTIVITY_QUEUED;
}

/*
 * Whether the task has stayed off the CPUs since its glance. One that runs is marked as on a CPU
 * until its count of switches has risen, so reading the mark before the count misses no run.
 */
__noinline int visit_is_still(void)
{
	struct task_struct___scheduled *task = scheduled(current_task());
	struct visit_board *b = map_at(&board, 0);

	if (!b ||
	    (bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu)))
		return false;
	return (__u32)(BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw)) ==
		       b->task.switches &&
	       (__u32)BPF_CORE_READ(current_task(), pid) == b->task.kernel_tid;
}

/* Fills the board's cgroup_set. Each set is judged once in a round, however many tasks it has. */
__noinline int visit_is_target(void)
{
	struct task_struct *task = current_task();
	__u64 set = (__u64)BPF_CORE_READ(task, cgroups);
	struct visit_board *b = map_at(&board, 0);
	struct scratch *s = map_at(&scratch, 0);
	__u32 chosen = is_chosen(task);
	struct judged_set *judged;

	if (!b || !s)
		return false;
	judged = &b->judged_sets[(hash_add(chosen, set) >> 32) % NR_JUDGED_SETS];
	if (set != judged->address || chosen != judged->is_chosen) {
		__u32 flags = cgroup_set_classify((int)chosen);

		*judged = (struct judged_set){ set, s->key.cgroup_set, flags, chosen };
	}
	b->cgroup_set = *judged;
	return chosen || judged->flags & (CGROUP_SET_IN_TARGET | CGROUP_SET_UNDECIDED);
}

static __always_inline __u16 mode_of_descriptor(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(scheduled(task), files, fdt);
	struct inode___mode *inode;
	struct file *file;

	if (fd >= BPF_CORE_READ(table, max_fds))
		return 0;
	file = (void *)kernel_word(BPF_CORE_READ(table, fd) + fd);
	inode = (void *)BPF_CORE_READ(file, f_inode);
	return BPF_CORE_READ(inode, i_mode);
}

static __always_inline void read_system_call(struct task_struct *task, struct wait_facts *wait)
{
#if UNWIND_ARM64
	struct pt_regs___arm64 *saved = BPF_CORE_READ(task, stack) + state.user_regs_off;

	wait->call = BPF_CORE_READ(saved, syscallno);
	wait->first_argument = BPF_CORE_READ(saved, orig_x0);
#else
	struct pt_regs *saved = BPF_CORE_READ(task, stack) + state.user_regs_off;

	/* The number outlasts the call, as in a thread that a signal has stopped on its way out. */
	if ((long)kernel_word(&saved->rax) == RESULT_DURING_CALL)
		wait->call = (__s32)kernel_word(&saved->orig_rax);
	wait->first_argument = kernel_word(&saved->rdi);
#endif
	wait->file_mode = mode_of_descriptor(task, wait->first_argument);
}

/* Fills all of the detail that does not need the iterator's own pointer to the task. */
__noinline int visit_describe(void)
{
	struct task_detail *detail = map_at(&details, 0);
	struct visit_board *b = map_at(&board, 0);
	struct scratch *s = map_at(&scratch, 0);
	struct task_struct *task = current_task();

	if (!detail || !b || !s)
		return 0;
	describe_task(&detail->key, task);
	detail->key.cgroup_set = b->cgroup_set.id;
	detail->key.undecided =
		!b->cgroup_set.is_chosen && b->cgroup_set.flags & CGROUP_SET_UNDECIDED;
	detail->key.stop = walk_begin();
	detail->registers = s->walk.unwind;
	detail->thread_pointer = registers_thread_pointer(task);
	detail->task = b->task;
	detail->task.process = process_identity(task);
	detail->task.is_32_bit = s->walk.is_32_bit;
	detail->task.pid = task_pid(task);
	detail->wait = (struct wait_facts){ .call = NO_SYSTEM_CALL,
					    .in_iowait = BPF_CORE_READ_BITFIELD_PROBED(
						    scheduled(task), in_iowait) };
	if (!detail->key.stop && !s->walk.is_32_bit) /* whose calls have other numbers */
		read_system_call(task, &detail->wait);
	return 0;
}

/* Returns the size of the detail. */
static __always_inline __u64 read_detail(struct task_struct *task, struct glance *glance,
					 struct task_detail *detail)
{
	long kernel_bytes = 0;

	visit_describe();
	detail->wait.is_uninterruptible =
		(task_state(scheduled(task)) & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) ==
		TASK_UNINTERRUPTIBLE;
	if (glance->activity != ACTIVITY_RUNNING) {
		kernel_bytes = bpf_get_task_stack(task, detail->kernel_frames,
						  sizeof(detail->kernel_frames), 0);
		if (!visit_is_still())
			glance->activity = ACTIVITY_RUNNABLE;
	}
	detail->nr_kernel_frames = kernel_bytes > 0 ? (__u64)kernel_bytes / sizeof(__u64) : 0;
	return offsetof(struct task_detail, kernel_frames) +
	       detail->nr_kernel_frames * sizeof(__u64);
}

static __always_inline __u32 stamp_of(const struct glance *glance, const struct visit_board *b,
				      __u32 epoch)
{
	__u64 hash = hash_add(b->cgroup_set.id, (__u64)b->generation << 32 | epoch);

	hash = hash_add(hash, (__u64)glance->tid << 32 | glance->switches);
	return hash_add(hash + glance->activity, glance->run_ns) >> 32 | 1;
}

/*
 * Writes a glance of each thread of the targets, and its detail if it has moved. Most threads have
 * not, so that path reads through the iterator's pointer, with no calls of helpers.
 */
SEC("iter/task")
int visit_task(struct bpf_iter__task *ctx)
{
	struct task_struct___scheduled *task = scheduled(ctx->task);
	struct task_detail *detail = map_at(&details, 0);
	struct visit_board *b = map_at(&board, 0);
	__u32 epoch = state.epoch;
	struct glance glance = {};
	__u64 size = 0;

	if (!task || !b || !detail || task->exit_state)
		return 0;
	b->task.address = (__u64)task;
	if (!visit_is_target())
		return 0;
	b->task.kernel_tid = ((struct task_struct *)task)->pid;
	glance.tid = state.pid_level ? task_tid(current_task()) : b->task.kernel_tid;
	glance.sleeps = task->nvcsw;
	glance.switches = b->task.switches = glance.sleeps + task->nivcsw;
	glance.activity = activity_of(task);
	glance.run_ns = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		glance.queued_ns = task->sched_info.run_delay;
	glance.time_ns = bpf_ktime_get_ns();

	detail->stamp = stamp_of(&glance, b, epoch);
	if (detail->stamp != b->stamps[glance.tid % NR_VISIT_STAMPS]) {
		detail->key = (struct count_key){ .epoch = epoch };
		size = read_detail((struct task_struct *)task, &glance, detail);
	}
	glance.detail_bytes = size;
	bpf_seq_write(ctx->meta->seq, &glance, sizeof(glance));
	if (!size)
		return 0;
	walk_pin(size); /* or the compiler checks a copy, and the verifier sees no bound */
	if (size <= sizeof(*detail))
		bpf_seq_write(ctx->meta->seq, detail, size);
	return 0;
}

/* As in a sample, a file that is new is reported, and any other is noted as in use. */
static __always_inline int find_code(struct visit_board *b, struct scratch *s, __u64 address)
{
	const struct mapping *mapping;
	int slot;

	s->walk.is_32_bit = b->task.is_32_bit;
	s->nr_mappings = 0;
	s->mappings_stamp = 1;
	slot = mapping_find(address);
	if (slot < 0)
		return -slot;
	mapping = mapping_in_slot(s, slot);
	b->code.start = mapping->start;
	b->code.end = s->mappings_stamp ? mapping->end : 0;
	b->code.file_off = mapping->file_off;
	b->code.code_id = mapping->file.code_id;
	b->code.is_generated = mapping->is_generated;
	b->code.has_interpreter = mapping->file.has_interpreter;
	b->code.stop = mapping->is_generated
			       ? STOP_NOT_YET
			       : walk_find_rule(slot, address - mapping->start + mapping->file_off);
	b->code.rule = s->walk.rule;
	return STOP_NOT_YET;
}

/* Takes enum visit_question and an address, about the task on the board. */
SEC("raw_tp")
int ask_about_task(struct bpf_raw_tracepoint_args *ctx)
{
	struct visit_board *b = map_at(&board, 0);
	struct scratch *s = map_at(&scratch, 0);
	struct task_struct *task = current_task();
	__u64 inode;

	if (!b || !s)
		return 0;
	if (ctx->args[0] == VISIT_IS_STILL)
		return visit_is_still();
	s->mm = (__u64)BPF_CORE_READ(task, mm);
	if (!s->mm || process_identity(task) != b->task.process)
		return STOP_THREAD_WOKE;
	if (ctx->args[0] == VISIT_FIND_CODE)
		return find_code(b, s, ctx->args[1]);
	inode = mapping_find_file(ctx->args[1]);
	if (!inode)
		return STOP_BAD_ADDRESS;
	b->file = (struct mapped_file){ s->file.code_id, inode_changed_after_ms(inode) };
	return STOP_NOT_YET;
}
