/*
 * All that a walker may ask of its platform. Code that uses nothing else compiles both for BPF
 * (bpf/platform.h defines these) and for the host (user/runtime/stack_walk.c does).
 *
 * The verifier shapes such code in three ways:
 *
 * - A WALK_FUNCTION is verified once, by itself, however often it is called. On Linux 5.10 it takes
 *   and returns only numbers, so it fetches its state with walk_current(), and checks it for NULL.
 * - Each turn of a loop is verified anew. So a long loop is two nested ones in separate functions,
 *   and its body is one call.
 * - Calls nest at most eight deep. tests/guest/test_budgets.py says how much room is left.
 */
#pragma once

#include "interpreter_abi.h"
#include "walk_state.h"

#ifdef __bpf__
#define WALK_FUNCTION __attribute__((noinline))
#else
#define WALK_FUNCTION static
#endif

/* Keeps the compiler from moving or dropping a check of this variable that the verifier needs. */
#define walk_pin(variable) __asm__ volatile("" : "+r"(variable))

struct interpreter_walk;

static struct walk *walk_current(void);
static struct interpreter_walk *walk_current_interpreter(void);

/* The target's memory is read by unwind_read(NULL, ...), which fills `to` with zeros if it fails.
 */

/* Of the target thread. 0 if it is not known. */
static __u64 walk_thread_pointer(void);

static __u64 walk_now_ns(void);
static __u64 walk_budget_ns(void);

/* NULL if the file holds no interpreter that can be read. */
static const struct interpreter *walk_find_interpreter(__u64 code_id);

static bool walk_wants_lines(void);

/* Mixed into the IDs of functions. It changes when those that were sent are forgotten. */
static __u64 walk_function_seed(const struct walk *w);

static bool walk_function_is_sent(__u64 code_id);

/* Passes on the first `size` bytes. Non-zero if there is no room for them. */
static int walk_send_function(struct walk *w, struct code_record *record, __u64 size);

/*
 * A cache of what is costly to work out, which may forget at any time. A key is a hash of all that
 * its value depends on. 0 is no value.
 */
static inline __u64 walk_recall(__u64 key);
static inline void walk_remember(__u64 key, __u64 value);

/* BPF cannot wait for a page that is not in memory. This has it brought in, for later walks. */
static inline int walk_ask_for_page(__u64 address);

/* If the address is code of a file that holds an interpreter, notes that as a frame there would. */
static void walk_note_code(__u64 address);

/*
 * The file that is mapped at the address. It is reported as if it had been sampled, so that frames
 * with its code ID can be named from it.
 */
static inline struct mapped_file walk_find_file(__u64 address);

/* What follows is built on the above. */

UNWIND_INLINE int walk_read(__u64 address, void *to, __u32 size)
{
	return unwind_read(0, address, to, size);
}

/* 0 if it cannot be read. */
UNWIND_INLINE __u64 walk_read_lone_word(__u64 address)
{
	__u64 word;

	walk_read(address, &word, sizeof(word));
	return word;
}

/*
 * The next three are for what may lie near something else that the walk reads, such as the fields
 * of one structure. In BPF they are then far cheaper, but give the memory as it was at any time
 * since the sample began. So they cannot follow another thread that writes in a certain order.
 */
#define MAX_NEARBY_BYTES 128

#ifdef __bpf__

static int walk_read_nearby(__u64 address, void *to, __u32 size);
static int walk_read_number(__u64 address, __u64 size, __u64 *number);

#else

/* `size` is a constant, and `to` is aligned as a word is. */
UNWIND_INLINE int walk_read_nearby(__u64 address, void *to, __u32 size)
{
	return walk_read(address, to, size);
}

/* Of one to eight bytes. */
UNWIND_INLINE int walk_read_number(__u64 address, __u64 size, __u64 *number)
{
	*number = 0;
	return walk_read(address, number, size);
}

#endif

/* 0 if it cannot be read. */
WALK_FUNCTION __u64 walk_read_word(__u64 address)
{
	__u64 word;

	walk_read_number(address, sizeof(word), &word);
	return word;
}

/* Call between batches of steps. The first call starts the budget, so a short walk reads no clock.
 */
WALK_FUNCTION int walk_is_out_of_time(void)
{
	struct walk *w = walk_current();
	__u64 now_ns = walk_now_ns();

	if (!w)
		return true;
	if (!w->deadline_ns)
		w->deadline_ns = now_ns + walk_budget_ns();
	return now_ns > w->deadline_ns;
}
