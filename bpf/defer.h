/* Handing a walk that waits for a table to user space. deferred_abi.h says what is sent. */
#pragma once

#include "walk.h"

#define RED_ZONE_BYTES 128 /* below sp, where a leaf may save fp */
#define PIECE_BYTES 4096
#define WORDS_PER_PIECE (PIECE_BYTES / sizeof(__u64))
#define WORDS_PER_STRETCH 32
#define STRETCHES_PER_ROUND 64
#define MAX_ROUNDS (2 * MAX_DEFERRED_STACK_BYTES / PIECE_BYTES)
#define LOWEST_CODE 0x10000
#define USUAL_RECORD_BYTES 2048
#define UNCHECKED_WORDS 512 /* of a record, which are taken without a look at their code */
#define USELESS_BITS 13
#define MAX_SEARCH_NS 2000000ULL
#define MIN_BUDGET_TO_STRETCH_NS 100000 /* below it, one piece could overrun the period */
#define SMALL_STACK_BYTES (128 << 10)

/* The page of the stack that is being searched. */
DEFINE_MAP(stack_piece, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64[WORDS_PER_PIECE], 1, 0);

/*
 * Hashes of words that are no return addresses, two to a bucket. A large frame may hold thousands
 * of pointers, much the same at each sample, and there is no time to look into them all each time.
 */
DEFINE_MAP(useless_words, BPF_MAP_TYPE_ARRAY, __u32, __u64[1 << USELESS_BITS], 1, 0);

static __always_inline __u64 useless_hash(const struct scratch *s, __u64 value)
{
	return (value ^ s->search.layout) * 0x9e3779b97f4a7c15;
}

static __always_inline bool useless_has(const __u64 *set, __u64 hash)
{
	__u64 bucket = set[hash >> (64 - USELESS_BITS)];
	__u32 tag = hash >> 16;

	return (__u32)bucket == tag || bucket >> 32 == tag;
}

static __always_inline void useless_add(__u64 hash)
{
	__u64 *set = map_at(&useless_words, 0), at = hash >> (64 - USELESS_BITS);

	if (set)
		set[at] = set[at] << 32 | (__u32)(hash >> 16);
}

/* The record's mapping that holds address, or -1. */
__noinline int defer_find_mapping(__u64 address)
{
	struct scratch *s = map_at(&scratch, 0);

	for (int i = 0; s && i < MAX_DEFERRED_MAPPINGS && i < s->deferred.nr_mappings; i++)
		if (address - s->search.mappings[i].start < s->search.mappings[i].size)
			return i;
	return -1;
}

/*
 * Whether address is in an executable mapping that the record lacks and has room for. Most other
 * words on a stack point into a few mappings of data, or into the gaps between mappings, so the
 * last such ranges are remembered.
 */
__noinline int defer_is_new_code(__u64 address)
{
	struct scratch *s = map_at(&scratch, 0);
	struct vm_area_struct *vma;
	struct data_range range;

	if (!s || s->deferred.nr_mappings >= MAX_DEFERRED_MAPPINGS ||
	    defer_find_mapping(address) >= 0)
		return false;
	for (int i = 0; i < NR_DATA_RANGES; i++)
		if (address - s->search.data[i].start < s->search.data[i].size)
			goto data;
	if (bpf_ktime_get_ns() > s->search.deadline_ns)
		return false;
	s->gap.size = 0;
	vma = (void *)vma_find(s->mm, address);
	range = s->gap;
	if (vma) {
		if (BPF_CORE_READ(vma, vm_flags) & VM_EXEC)
			return true;
		range.start = BPF_CORE_READ(vma, vm_start);
		range.size = BPF_CORE_READ(vma, vm_end) - range.start;
	}
	s->search.data[s->search.nr_data++ % NR_DATA_RANGES] = range;
data:
	useless_add(useless_hash(s, address + 1));
	return false;
}

/* Adds the mapping in a slot, or nothing for a negative one, to the record. */
__noinline int defer_add_mapping(int slot)
{
	struct scratch *s = map_at(&scratch, 0);
	const struct mapping *mapping;

	if (!s || slot < 0 || s->deferred.nr_mappings >= MAX_DEFERRED_MAPPINGS)
		return 0;
	mapping = mapping_in_slot(s, slot);
	s->search.has_generated_code |= mapping->is_generated;
	if (!((mapping->end - mapping->start) >> 32))
		s->search.mappings[s->deferred.nr_mappings++ % MAX_DEFERRED_MAPPINGS] =
			(struct deferred_mapping){ mapping->start, mapping->file.code_id,
						   mapping->file_off, mapping->end - mapping->start,
						   mapping->is_generated };
	return 0;
}

/* If address is code, sees that the record has its mapping. Its file is reported as if sampled. */
static __always_inline void defer_note_mapping(__u64 address)
{
	if (defer_is_new_code(address))
		defer_add_mapping(mapping_find(address));
}

static __always_inline __u64 without_signature(const struct scratch *s, __u64 pointer)
{
#if UNWIND_ARM64
	pointer &= s->walk.unwind.address_mask;
#endif
	return pointer;
}

/*
 * Code that a thread is to return to has run, and so is mapped, unless that was before a fork. Much
 * other code is not, and each try to read it costs a page fault, so a search remembers such pages.
 */
__noinline int defer_may_return_to(__u64 value)
{
	struct scratch *s = map_at(&scratch, 0);
	const __u64 *useless = map_at(&useless_words, 0);
	__u64 page_hash;
	int verdict = -1;

	if (!s || !useless)
		return false;
	page_hash = useless_hash(s, (value - 1) / PIECE_BYTES ^ s->search.deadline_ns << 32);
	if (!useless_has(useless, page_hash) && (verdict = unwind_may_return_to(NULL, value)) < 0)
		useless_add(page_hash);
	if (verdict > 0 || (verdict < 0 ? s->search.is_fork : unwind_resumes_v8_frame(NULL, value)))
		return true;
	useless_add(useless_hash(s, value));
	return false;
}

/* User space cannot read the code, so what a step would learn from that is settled here. */
__noinline int defer_code_word(__u64 index, __u64 value)
{
	struct scratch *s = map_at(&scratch, 0);
	const struct deferred_mapping *mapping;
	struct deferred_word word;
	__u64 count;
	int slot;

	if (!s || (slot = defer_find_mapping(value - 1)) < 0)
		return 0;
	if (s->deferred.nr_words >= UNCHECKED_WORDS && !defer_may_return_to(value))
		return 0;
	mapping = &s->search.mappings[slot & (MAX_DEFERRED_MAPPINGS - 1)];
	word = (struct deferred_word){ value - mapping->start, index, slot, false };
	s->walk.unwind.pc = value;
	if (mapping->is_generated) {
		unwind_guess_rule(&s->walk.unwind, NULL, false, &s->walk.rule);
		if (s->walk.rule.cfa_reg != UNWIND_FP)
			return 0;
	} else if (s->search.has_generated_code) { /* only its callers are guessed */
		word.is_sound_guess = walk_guess_is_sound();
	}
	count = s->deferred.nr_words;
	if (count < MAX_DEFERRED_WORDS) {
		s->deferred.words[count] = word;
		s->deferred.nr_words++;
	}
	return 0;
}

/* Keeps a word that points up the stack. Returns the value of one that may be code, or 0. */
__noinline __u64 defer_sort_word(__u64 index, __u64 value)
{
	struct scratch *s = map_at(&scratch, 0);
	__u64 above, count;

	if (!s || index >= s->search.size / sizeof(value))
		return 0;
	above = value - s->deferred.stack_start;
	if (above >= s->search.size) {
		value = without_signature(s, value);
		/* A stack may be executable, but what lies in it, such as the environment, is no
		 * code. */
		if (value - s->search.stack.start < s->search.stack.size)
			return 0;
		return value;
	}
	count = s->deferred.nr_words;
	if (above > index * sizeof(value) && count < MAX_DEFERRED_WORDS) {
		s->deferred.words[count] =
			(struct deferred_word){ above, index, DEFERRED_IN_STACK, false };
		s->deferred.nr_words++;
	}
	return 0;
}

/* Most of a large frame has never been written to. */
static __always_inline bool defer_is_blank(const __u64 *words)
{
	__u64 bits = 0;

#pragma unroll 16
	for (__u64 i = 0; i < WORDS_PER_PIECE; i++)
		bits |= words[i];
	return !bits;
}

/* Returns false at the end of the search. */
__noinline int defer_read_piece(void)
{
	struct scratch *s = map_at(&scratch, 0);
	__u64 *words = map_at(&stack_piece, 0), start;

	if (!s || !words)
		return false;
	start = (s->deferred.stack_start & -PIECE_BYTES) + s->search.nr_pieces++ * PIECE_BYTES;
	if (start >= s->deferred.stack_start + s->search.size ||
	    s->deferred.nr_words >= MAX_DEFERRED_WORDS ||
	    bpf_ktime_get_ns() > s->search.deadline_ns)
		return false;
	/* The first piece begins below stack_start, and those words' indexes are out of range. */
	s->search.piece_index = start / sizeof(*words) - s->deferred.stack_start / sizeof(*words);
	/* A page that was never touched cannot be read, and holds no frame. */
	if (!bpf_probe_read_user(words, PIECE_BYTES, (void *)start) && !defer_is_blank(words))
		s->search.next = 0;
	return true;
}

/*
 * Searches on in the piece, and stops after a word that may point to code, whose value it returns.
 * It also stops, with 0, after a few words, which spares the verifier a long loop.
 */
__noinline __u64 defer_next_code_word(void)
{
	struct scratch *s = map_at(&scratch, 0);
	const __u64 *words = map_at(&stack_piece, 0), *useless = map_at(&useless_words, 0);
	__u64 at;

	if (!s || !words || !useless)
		return 0;
	at = s->search.next;
	for (int i = 0; i < WORDS_PER_STRETCH; i++, at++) {
		__u64 word, value;

		barrier_var(at); /* or the verifier would not see the test of it */
		if (at >= WORDS_PER_PIECE)
			break;
		word = words[at];
		value = without_signature(s, word);
		/* A frame's address is useless to another thread, but not to this one. */
		if (value - LOWEST_CODE < s->search.task_size - LOWEST_CODE &&
		    (value - s->deferred.stack_start < s->search.size ||
		     !useless_has(useless, useless_hash(s, value)))) {
			s->search.next = at + 1;
			return defer_sort_word(s->search.piece_index + at, word);
		}
	}
	s->search.next = at;
	return 0;
}

/* Searches a piece, or a part of one that has many addresses. Returns whether to go on. */
__noinline int defer_search_round(void)
{
	struct scratch *s = map_at(&scratch, 0);

	if (!s || (s->search.next >= WORDS_PER_PIECE && !defer_read_piece()))
		return false;
	for (__u32 i = 0; i < STRETCHES_PER_ROUND && s->search.next < WORDS_PER_PIECE; i++) {
		__u64 value = defer_next_code_word();

		if (!value)
			continue;
		defer_note_mapping(value - 1);
		defer_code_word(s->search.piece_index + s->search.next - 1, value);
	}
	return true;
}

/* Where the frames of the thread's own stack end, or 0 if sp is elsewhere, as in a coroutine. */
static __always_inline __u64 defer_find_top(struct task_struct *task, __u64 sp, __u64 mapping_end)
{
	/* Arguments lie above the main thread's frames, and its own data above another's. */
	__u64 top = BPF_CORE_READ(task, mm, start_stack);

	if (top < sp || top >= mapping_end)
		top = registers_thread_pointer(task);
	return top >= sp && top < mapping_end ? top : 0;
}

/* Only a large stack needs more time than a walk has. It may take most of the sampling period. */
static __always_inline __u64 defer_budget_ns(__u64 bytes)
{
	__u64 long_ns = config.walk_budget_ns * 4;

	if (bytes <= SMALL_STACK_BYTES || config.walk_budget_ns < MIN_BUDGET_TO_STRETCH_NS)
		return config.walk_budget_ns;
	return long_ns < MAX_SEARCH_NS ? long_ns : MAX_SEARCH_NS;
}

__noinline int defer_begin(void)
{
	struct scratch *s = map_at(&scratch, 0);
	struct task_struct *task = current_task();
	struct vm_area_struct *vma;
	struct mm_struct *mm;
	__u64 sp, start, end, top, most;

	if (!s)
		return 0;
	mm = (void *)s->mm;
	sp = s->walk.unwind.regs[UNWIND_SP];
	s->deferred.kind = RECORD_DEFERRED;
	s->deferred.nr_mappings = s->deferred.nr_words = 0;
	walk_assign(&s->deferred.key, &s->key);
	walk_assign(&s->deferred.state, &s->walk.unwind);
	s->deferred.stack_start = (sp - RED_ZONE_BYTES) & -sizeof(sp);
	s->walk.unwind.interrupted = false;

	vma = (void *)vma_find(s->mm, sp);
	start = BPF_CORE_READ(vma, vm_start);
	end = BPF_CORE_READ(vma, vm_end);
	s->search.stack = (struct data_range){ start, end - start };
	top = defer_find_top(task, sp, end);
	most = top ? MAX_DEFERRED_STACK_BYTES : SMALL_STACK_BYTES;
	s->search.size = end > sp ? (top ?: end) - s->deferred.stack_start : 0;
	if (s->search.size > most)
		s->search.size = most;
	s->search.task_size = BPF_CORE_READ(mm, task_size);
	s->search.layout = hash_add(config.seed ^ BPF_CORE_READ(mm, start_stack),
				    (__u64)BPF_CORE_READ(mm, exe_file));
	s->search.is_fork = BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC;
	s->search.deadline_ns = bpf_ktime_get_ns() + defer_budget_ns(s->search.size);
	s->search.nr_pieces = 0;
	s->search.next = WORDS_PER_PIECE;
	s->search.has_generated_code = false;
	__builtin_memset(s->search.data, 0, sizeof(s->search.data));
	return 0;
}

/* The other half of the ring is for the records without which a sample is lost. */
static __always_inline bool defer_has_room(__u64 bytes)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + bytes <=
	       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2;
}

/* Returns whether it was sent. */
__noinline int defer_send(void)
{
	struct scratch *s = map_at(&scratch, 0);
	__u64 nr_words, mapping_bytes, size;
	bool is_urgent;

	if (!s)
		return false;
	nr_words = s->deferred.nr_words;
	mapping_bytes = s->deferred.nr_mappings * sizeof(struct deferred_mapping);
	barrier_var(nr_words);
	barrier_var(mapping_bytes);
	if (nr_words > MAX_DEFERRED_WORDS || mapping_bytes > sizeof(s->search.mappings))
		return false;
	bpf_probe_read_kernel(&s->deferred.words[nr_words], mapping_bytes, s->search.mappings);
	size = offsetof(struct deferred_record, words) + nr_words * sizeof(struct deferred_word) +
	       mapping_bytes;
	/* These records are large and have only half the ring, so they wake the agent sooner. */
	is_urgent = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.wake_after_bytes / 4;
	return defer_has_room(size) && !ring_send(s, &s->deferred, size, is_urgent);
}

/*
 * Call once the sample's stacks have been sent, as it overwrites them. Returns whether user space
 * will count the sample.
 */
__noinline int defer_sample(void)
{
	struct scratch *s = map_at(&scratch, 0);

	/* An interpreter's frames cannot be placed later, and are worth more than the rest. */
	if (!s || s->walk.is_32_bit || s->walk.nr_interpreted ||
	    !defer_has_room(USUAL_RECORD_BYTES))
		return false;
	defer_begin();
#if UNWIND_ARM64
	defer_note_mapping(without_signature(s, s->walk.unwind.regs[UNWIND_LR]) - 1);
#endif
	for (int i = 0; i < MAX_ROUNDS && defer_search_round();)
		i++;
	return defer_send();
}
