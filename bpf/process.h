/* PIDs as the agent sees them, and the set of processes that it follows. */
#pragma once

#include "maps.h"

static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* 0 if the agent cannot see it. */
__noinline __u32 pid_for_agent(__u64 address)
{
	struct pid *pid = (void *)address;
	struct upid *upid = pid_at_level(pid, state.pid_level);

	if (BPF_CORE_READ(pid, level) < state.pid_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != state.pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	struct pid **pids;

	if (!state.pid_level)
		return BPF_CORE_READ(task, tgid);
	pids = (void *)BPF_CORE_READ(task, signal) +
	       bpf_core_field_offset(struct signal_struct, pids);
	return pid_for_agent(kernel_word(pids + bpf_core_enum_value(enum pid_type, PIDTYPE_TGID)));
}

static __always_inline __u32 task_tid(struct task_struct *task)
{
	return pid_for_agent((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline bool is_rhel_8(void)
{
	return bpf_core_field_exists(struct task_struct_rh, self_exec_id);
}

/* The flags of a task that runs no user code, or will run no more. Macros are not in BTF. */
static __always_inline __u32 kernel_only_flags(void)
{
	return PF_KTHREAD | PF_EXITING | (is_rhel_8() ? PF_IO_WORKER_RHEL_8 : PF_IO_WORKER);
}

static __always_inline __u64 task_exec_count(struct task_struct *task)
{
	if (is_rhel_8())
		return BPF_CORE_READ((struct task_struct___rhel_8 *)task, task_struct_rh,
				     self_exec_id);
	return BPF_CORE_READ(task, self_exec_id);
}

/* Another after each fork and exec. */
static __always_inline __u64 process_identity(struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	__u64 hash = hash_add(config.seed, BPF_CORE_READ(leader, start_time));

	return hash_add(hash, task_exec_count(leader) << 32 | (__u32)BPF_CORE_READ(leader, tgid));
}

static __always_inline bool process_is_followed(struct task_struct *task)
{
	__u32 pid = task_pid(task);
	__u64 *word = map_at(&followed, pid / PIDS_PER_WORD);

	return word && *word >> FOLLOWED_SHIFT(pid) & FOLLOWED_MASK;
}

/* Every new process overwrites what an earlier owner of its PID left, so exits need no hook. */
static __always_inline void process_inherit(struct task_struct *parent, struct task_struct *child)
{
	__u64 bits = process_is_followed(parent) ? FOLLOWED_BY_FORK : 0;
	__u32 pid = task_pid(child);
	__u64 *word = map_at(&followed, pid / PIDS_PER_WORD);
	__u64 old;

	if (!pid || !word || BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return;
	old = *word >> FOLLOWED_SHIFT(pid) & FOLLOWED_MASK;
	if (old != bits)
		__sync_fetch_and_add(word, (bits - old) << FOLLOWED_SHIFT(pid));
}
