/* Giving stacks their IDs, and counting samples. */
#pragma once

#include "ring.h"
#include "sent_ids.h"

static __always_inline __u64 stack_hash_begin(const struct scratch *s, enum record_kind kind)
{
	return hash_add(config.seed, (__u64)s->key.epoch << 8 | kind);
}

/* Sends first and marks afterwards, so user space has the record of every ID that is counted. */
static __always_inline int send_and_mark(struct scratch *s, void *record, __u64 size, __u64 id)
{
	if (ring_send(s, record, size, false))
		return -1;
	sent_ids_add(id, s->key.epoch);
	return 0;
}

static __always_inline int stack_send_once(struct scratch *s, struct stack_record *record,
					   enum record_kind kind, __u64 id, __u64 frame_bytes)
{
	if (sent_ids_have(id))
		return 0;
	*record = (struct stack_record){ .kind = kind, .epoch = s->key.epoch, .id = id };
	return send_and_mark(s, record, sizeof(*record) + frame_bytes, id);
}

__noinline int count_send_user_stack(void)
{
	struct scratch *s = map_at(&scratch, 0);
	__u64 nr_callers;

	if (!s || s->walk.depth + s->walk.nr_interpreted < 2)
		return 0;
	nr_callers = (s->walk.depth - 1 + s->walk.nr_interpreted) % MAX_STACK_ENTRIES;
	s->key.user_callers = s->walk.hash | 1;
	return stack_send_once(s, &s->walk.record, RECORD_USER_STACK, s->key.user_callers,
			       nr_callers * sizeof(struct frame));
}

/* Drops the leaf from s->kernel.callers, moves the rest into their calls, and returns the ID. */
__noinline __u64 count_hash_kernel_stack(__u64 nr_callers)
{
	struct scratch *s = map_at(&scratch, 0);
	__u64 hash;

	if (!s)
		return 0;
	hash = stack_hash_begin(s, RECORD_KERNEL_STACK);
	for (__u64 i = 0; i < nr_callers && i < MAX_KERNEL_FRAMES - 1; i++) {
		s->kernel.callers[i] = s->kernel.callers[i + 1] - 1;
		hash = hash_add(hash, s->kernel.callers[i]);
	}
	return hash | 1;
}

__noinline int count_send_kernel_stack(__u64 nr_frames)
{
	struct scratch *s = map_at(&scratch, 0);
	__u64 nr_callers = nr_frames - 1;

	if (!s || !nr_frames)
		return 0;
	s->key.kernel_leaf = s->kernel.callers[0];
	if (!nr_callers)
		return 0;
	s->key.kernel_callers = count_hash_kernel_stack(nr_callers);
	return stack_send_once(s, &s->kernel.record, RECORD_KERNEL_STACK, s->key.kernel_callers,
			       (nr_callers & MAX_KERNEL_FRAMES) * sizeof(__u64));
}

/* The samples of one slot share a time, so that they can share a count. */
static __always_inline __u64 count_time_ns(void)
{
	__u64 step_ns = config.time_step_ns, now_ns;

	if (!step_ns)
		return 0;
	now_ns = bpf_ktime_get_ns();
	return now_ns - (now_ns + step_ns - state.time_phase_ns) % step_ns + step_ns / 2;
}

/* Non-zero if the count map is full. */
__noinline int count_sample(void)
{
	struct scratch *s = map_at(&scratch, 0);
	void *active = map_at(&counts, 0);
	__u64 *count, one = 1;

	if (!s || !active)
		return -1;
	count = bpf_map_lookup_elem(active, &s->key);
	if (!count) {
		if (s->drain != state.drain) {
			s->drain = state.drain;
			s->new_keys = 0;
		}
		if (++s->new_keys >= config.wake_after_keys)
			ring_request_drain(s);
		if (!bpf_map_update_elem(active, &s->key, &one, BPF_NOEXIST))
			return 0;
		/* Another CPU may have added the same key. */
		count = bpf_map_lookup_elem(active, &s->key);
		if (!count)
			return -1;
	}
	__sync_fetch_and_add(count, 1);
	return 0;
}
