/* The programs. docs/architecture.md follows one sample through them. */
#include <linux/bpf_perf_event.h>

#include "cgroup.h"
#include "count.h"
#include "defer.h"
#include "target.h"
#include "walk.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* An idle CPU runs softirqs on the interrupt stack, and does nothing else worth a sample. */
static __always_inline bool is_truly_idle(struct task_struct *task, __u64 sp)
{
	return !bpf_get_current_pid_tgid() &&
	       sp - (__u64)BPF_CORE_READ(task, stack) <= state.user_regs_off;
}

#if BASIC_BUILD
/* Whether the nth noted file is an interpreter with no walker here, and is running its language. */
WALK_FUNCTION int is_in_unwalked_loop(__u32 nth, int met_generated_code)
{
	const struct interpreter_walk *iw = walk_current_interpreter();

	/* From a JIT's code, the frame pointer may have led past the loop. */
	return iw && interpreter_begin(nth) && !interpreter_is_basic(iw->file.kind) &&
	       iw->file.loop[0].size && (met_generated_code || interpreter_find_loop() >= 0);
}
#endif

/* Whether the full build, which is on its way, might have found more frames. */
static __always_inline bool lacks_walker(const struct scratch *s)
{
#if BASIC_BUILD
	if (state.full_build != FULL_BUILD_LOADING || s->awaits_table ||
	    s->walk.stop == STOP_TOO_DEEP)
		return false;
	if (s->walk.stop != STOP_WHOLE)
		return s->met_generated_code;
	for (__u32 i = 0; i < MAX_STACK_INTERPRETERS && i < s->walk.nr_interpreters; i++)
		if (is_in_unwalked_loop(i, s->met_generated_code))
			return true;
#endif
	return false;
}

/*
 * Attached to the events. An event's program cannot be replaced, but the one in a map can, between
 * one sample and the next. This must call no function: before Linux 6.0, arm64 allows a program
 * either those calls or tail calls.
 */
SEC("perf_event")
int on_event(struct bpf_perf_event_data *ctx)
{
	bpf_tail_call(ctx, &current_build, 0);
	return 0;
}

/* Walks the native frames. Returns whether the task is a target, or may be. */
static __always_inline bool begin_sample(struct bpf_perf_event_data *ctx, struct scratch *s)
{
	struct task_struct *task = current_task();
	int chosen, cgroup_set;

	if (is_truly_idle(task, sampled_sp(ctx)))
		return false;
	s->key = (struct count_key){ .epoch = state.epoch };
	s->sent = s->awaits_table = s->met_generated_code = false;
	chosen = is_chosen(task);
	cgroup_set = cgroup_set_classify(chosen);
	if (!chosen && !(cgroup_set & (CGROUP_SET_IN_TARGET | CGROUP_SET_UNDECIDED)))
		return false;

	s->is_lost = !(cgroup_set & CGROUP_SET_SENT);
	s->key.undecided = !chosen && cgroup_set & CGROUP_SET_UNDECIDED;
	s->key.time_ns = count_time_ns();
	describe_task(&s->key, task);
	walk_reset(&s->walk, stack_hash_begin(s, RECORD_USER_STACK));
	s->walk.stop = walk_user_stack();
	if (lacks_walker(s))
		s->walk.stop = STOP_WALKER_PENDING;
	return true;
}

static __always_inline void finish_sample(struct bpf_perf_event_data *ctx, struct scratch *s)
{
	struct cpu_totals *total = map_at(&totals, s->key.epoch % 2);
	long kernel_bytes = 0;

	if (!total)
		return;
	s->key.user_leaf = s->walk.leaf;
	s->key.stop = s->walk.stop;
	if (sampled_in_kernel(ctx))
		kernel_bytes = bpf_get_stack(ctx, s->kernel.callers, sizeof(s->kernel.callers), 0);

	if (s->is_lost || count_send_user_stack() ||
	    (kernel_bytes > 0 && count_send_kernel_stack((__u64)kernel_bytes / sizeof(__u64))))
		total->lost[LOSS_RING_FULL]++;
	else if (!(s->awaits_table && defer_sample()) && count_sample())
		total->lost[LOSS_COUNTS_FULL]++;
	else if (s->key.undecided) /* user space adds it to the totals, if it accepts it */
		return;
	total->samples++;
	total->whole += s->key.stop == STOP_WHOLE;
	total->kernel_only += s->key.stop == STOP_KERNEL_ONLY;
	total->silent += !s->sent;
}

/*
 * Every kernel that can read directly also lets a program make both calls and tail calls. There
 * Python's walker is loaded apart, when it is needed: see user/backend/bpf/python_stage.h.
 */
#if BASIC_BUILD && DIRECT_READS

DEFINE_MAP(python_stage, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, NR_PYTHON_SLOTS, 0);

/* The question mark keeps libbpf from loading it with the rest. */
SEC("?perf_event")
int walk_python(struct bpf_perf_event_data *ctx)
{
	struct scratch *s = map_at(&scratch, 0);

	if (!s)
		return 0;
	s->is_lost = interpreters_walk(&s->walk);
	s->is_back_from_python = true;
	bpf_tail_call(ctx, &python_stage, SLOT_BACK_FROM_PYTHON);
	return 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	struct scratch *s = map_at(&scratch, 0);

	if (!s)
		return 0;
	if (!s->is_back_from_python) {
		if (!begin_sample(ctx, s))
			return 0;
		/* This returns only if the walker has not been loaded. */
		if (!s->is_lost && s->walk.nr_interpreters)
			bpf_tail_call(ctx, &python_stage, SLOT_TO_PYTHON);
	}
	s->is_back_from_python = false;
	finish_sample(ctx, s);
	return 0;
}

#else

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	struct scratch *s = map_at(&scratch, 0);

	if (!s || !begin_sample(ctx, s))
		return 0;
	s->is_lost = s->is_lost || interpreters_walk(&s->walk);
	finish_sample(ctx, s);
	return 0;
}

#endif

/* Attached to sched_process_fork. */
SEC("raw_tp")
int on_fork(struct bpf_raw_tracepoint_args *ctx)
{
	process_inherit((void *)ctx->args[0], (void *)ctx->args[1]);
	return 0;
}

/* Attached to sys_enter for one call at start-up, to learn where a task's user registers are. */
SEC("raw_tp")
int locate_user_regs(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = current_task();

	if (!state.user_regs_off)
		state.user_regs_off = ctx->args[0] - (__u64)BPF_CORE_READ(task, stack);
	return 0;
}

/* Run once by the agent, to learn its PID namespace. */
SEC("raw_tp")
int locate_agent(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid;

	state.pid_level = BPF_CORE_READ(pid, level);
	upid = pid_at_level(pid, state.pid_level);
	state.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	return 0;
}

/* Run by user space, to ask about one of its own mappings. See workers/probe.c. */
SEC("raw_tp")
int probe_mapping(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = current_task();
	__u64 mm = (__u64)BPF_CORE_READ(task, mm), question = ctx->args[1];
	struct vm_area_struct *vma = (void *)vma_find(mm, ctx->args[0]);
	__u64 answer;

	if (!vma)
		return 0;
	if (question == PROBE_START_PAGE)
		return (int)(BPF_CORE_READ(vma, vm_start) >> config.page_shift);
	answer = file_identity((__u64)BPF_CORE_READ(vma, vm_file),
			       inode_hash_times((__u64)BPF_CORE_READ(vma, vm_file, f_inode)));
	return (int)(question == PROBE_CODE_ID_HIGH ? answer >> 32 : answer);
}

char kernel_name[MAX_NAME_BYTES] = {};

/* Run by user space, to name one address without reading all of /proc/kallsyms. */
SEC("raw_tp")
int name_kernel_address(struct bpf_raw_tracepoint_args *ctx)
{
	static const char format[] = "%ps";
	__u64 address = ctx->args[0];

	if (!bpf_core_enum_value_exists(enum bpf_func_id___5_13, BPF_FUNC_snprintf___5_13))
		return 0;
	return bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address)) >
	       0;
}
