/* What walk_platform.h asks for, in BPF. The target is the current task. */
#pragma once

#include "count.h"
#include "interpreter_walk.h"
#include "registers.h"
#include "user_memory.h"

DEFINE_MAP(interpreters, BPF_MAP_TYPE_HASH, __u64, struct interpreter, MAX_INTERPRETERS, 0);
DEFINE_MAP(interpreter_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct interpreter_walk, 1, 0);

static __always_inline struct walk *walk_current(void)
{
	_Static_assert(offsetof(struct scratch, walk) == 0, "so NULL stays NULL");
	return map_at(&scratch, 0);
}

static __always_inline struct interpreter_walk *walk_current_interpreter(void)
{
	return map_at(&interpreter_scratch, 0);
}

static __always_inline int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	if (memory) /* only UNWIND_NEARBY() gives one */
		return walk_read_number(address, size, to);
	return user_read(address, to, size);
}

static __always_inline __u64 walk_thread_pointer(void)
{
	return registers_thread_pointer(current_task());
}

static __always_inline __u64 walk_now_ns(void)
{
	return bpf_ktime_get_ns();
}

static __always_inline __u64 walk_budget_ns(void)
{
	return config.walk_budget_ns;
}

static __always_inline const struct interpreter *walk_find_interpreter(__u64 code_id)
{
	return bpf_map_lookup_elem(&interpreters, &code_id);
}

static __always_inline bool walk_wants_lines(void)
{
	return config.with_lines;
}

static __always_inline __u64 walk_function_seed(const struct walk *w)
{
	return stack_hash_begin((const struct scratch *)w, RECORD_CODE);
}

static __always_inline bool walk_function_is_sent(__u64 code_id)
{
	return sent_ids_have(code_id);
}

static __always_inline int walk_send_function(struct walk *w, struct code_record *record,
					      __u64 size)
{
	struct scratch *s = (struct scratch *)w;

	record->epoch = s->key.epoch;
	return send_and_mark(s, record, size, record->code_id);
}

#if !BASIC_BUILD

#define NR_MEMOS 8192
#define MAX_PAGES_A_DRAIN 64

/* CPUs share these with no lock. One that is half written fails its check. */
struct memo {
	__u64 value;
	__u64 check; /* the key, xor the value */
};
DEFINE_MAP(memos, BPF_MAP_TYPE_ARRAY, __u32, struct memo[NR_MEMOS], 1, 0);

static __always_inline __u64 walk_recall(__u64 key)
{
	const volatile struct memo *all = map_at(&memos, 0);
	__u64 value;

	if (!all)
		return 0;
	value = all[key % NR_MEMOS].value;
	return (all[key % NR_MEMOS].check ^ value) == key ? value : 0;
}

static __always_inline void walk_remember(__u64 key, __u64 value)
{
	struct memo *all = map_at(&memos, 0);

	if (all)
		all[key % NR_MEMOS] = (struct memo){ value, key ^ value };
}

/* Asks once in a drain for each page. Each request wakes the agent, so their number is capped. */
__noinline int page_request(__u64 address)
{
	struct page_record record = { RECORD_PAGE, task_tid(current_task()), address };
	__u64 drain_key = hash_add(config.seed + RECORD_PAGE, state.drain);
	__u64 page_key = hash_add(drain_key + record.tid, address >> config.page_shift);
	__u64 nr_asked = walk_recall(drain_key);
	struct scratch *s = map_at(&scratch, 0);

	if (!s || !record.tid || nr_asked >= MAX_PAGES_A_DRAIN || walk_recall(page_key))
		return 0;
	walk_remember(drain_key, nr_asked + 1);
	walk_remember(page_key, 1);
	return ring_send(s, &record, sizeof(record), true);
}

static __always_inline int walk_ask_for_page(__u64 address)
{
	return page_request(address);
}

#endif
