#include "runtime/stack_walk.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "interpreter_walk.h"

#define NR_MEMOS 8192

struct walk_cache {
	struct interpreter_walk interpreter;
	struct memo {
		__u64 key;
		__u64 value;
	} memos[NR_MEMOS];
};

/* The walkers take no pointers, as BPF allows none, so they find the walk in progress here. */
static _Thread_local struct current {
	struct walk *walk;
	const struct stack_source_ops *ops;
	void *source;
	struct interpreter_walk *interpreter;
	const struct interpreted_settings *settings;
} current;

/* What walk_platform.h asks for. */

static struct walk *walk_current(void)
{
	return current.walk;
}

static struct interpreter_walk *walk_current_interpreter(void)
{
	return current.interpreter;
}

static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	int err = current.ops->read(current.source, address, to, size);

	if (err)
		memset(to, 0, size);
	return err;
}

static __u64 walk_thread_pointer(void)
{
	return current.settings->thread_pointer;
}

static __u64 walk_now_ns(void)
{
	return clock_now_ns();
}

static __u64 walk_budget_ns(void)
{
	return current.settings->budget_ns;
}

static const struct interpreter *walk_find_interpreter(__u64 code_id)
{
	return current.ops->find_interpreter(current.source, code_id);
}

static bool walk_wants_lines(void)
{
	return current.settings->with_lines;
}

static __u64 walk_function_seed(const struct walk *w)
{
	return current.settings->seed;
}

static bool walk_function_is_sent(__u64 code_id)
{
	return current.ops->has_function(current.source, code_id);
}

static int walk_send_function(struct walk *w, struct code_record *record, __u64 size)
{
	return current.ops->add_function(current.source, record, size);
}

static struct memo *memo_for(__u64 key)
{
	struct walk_cache *cache = current.settings ? current.settings->cache : NULL;

	return cache ? &cache->memos[key % NR_MEMOS] : NULL;
}

static __u64 walk_recall(__u64 key)
{
	const struct memo *memo = memo_for(key);

	return memo && memo->key == key ? memo->value : 0;
}

static void walk_remember(__u64 key, __u64 value)
{
	struct memo *memo = memo_for(key);

	if (memo)
		*memo = (struct memo){ key, value };
}

/* A read from user space brings a page in by itself. */
static int walk_ask_for_page(__u64 address)
{
	return 0;
}

static void walk_note_code(__u64 address)
{
	struct found_code code = { 0 };

	if (!current.ops->find_code(current.source, address, &code) && code.has_interpreter)
		interpreters_note(current.walk, code.frame, address);
}

static struct mapped_file walk_find_file(__u64 address)
{
	return current.ops->find_file ? current.ops->find_file(current.source, address)
				      : (struct mapped_file){ 0 };
}

/* Records the current frame and steps to its caller. */
static enum stop walk_frame(struct walk *walk)
{
	uint64_t pc = unwind_lookup_pc(&walk->unwind);
	struct found_code code = { 0 };
	enum stop stop = current.ops->find_code(current.source, pc, &code);

	if (stop)
		return stop;
	if (code.is_generated) {
		stop = runtimes_take_generated(code.frame.code_id);
		if (stop != STOP_NO_RULE)
			return stop;
		walk_add_frame(walk, code.frame);
		return code.stop ?: (enum stop)runtimes_step_generated();
	}

	if (walk->unwind.guessed && !current.ops->calls_generated_code(current.source, code.frame))
		return STOP_BAD_FRAME;
	if (code.has_interpreter)
		interpreters_note(walk, code.frame, pc);
	/* The kernel, not a call, pushed the address of the signal trampoline. */
	if (code.rule.kind == UNWIND_SIGNAL)
		code.frame.offset += walk->unwind.pc - pc;
	walk_add_frame(walk, code.frame);
	walk->rule = code.rule;
	return code.stop ?: (enum stop)walk_step();
}

static enum stop walk_frames(struct walk *walk)
{
	enum stop stop = STOP_NOT_YET;

	/* A step may record several frames, or none. */
	for (int i = 0; i < MAX_USER_FRAMES && !stop && walk->depth < MAX_USER_FRAMES; i++)
		stop = walk_frame(walk);
	walk->stop = stop ?: STOP_TOO_DEEP;
	return walk->stop;
}

enum stop stack_walk(struct walk *walk, const struct stack_source_ops *ops, void *source)
{
	current = (struct current){ walk, ops, source };
	walk_frames(walk);
	current = (struct current){ 0 };
	return walk->stop;
}

struct walk_cache *walk_cache_new(void)
{
	return mem_zalloc(sizeof(struct walk_cache));
}

/* `spare` serves where there is no cache. */
static void begin_with_runtimes(struct current begun, struct interpreter_walk *spare)
{
	struct walk_cache *cache = begun.settings->cache;

	current = begun;
	current.interpreter = cache ? &cache->interpreter : memset(spare, 0, sizeof(*spare));
}

enum stop stack_walk_with_runtimes(struct walk *walk, const struct stack_source_ops *ops,
				   void *source, const struct interpreted_settings *settings)
{
	struct interpreter_walk spare;
	struct unwind_state registers = walk->unwind;
	uint64_t hash = walk->hash;

	begin_with_runtimes((struct current){ walk, ops, source, NULL, settings }, &spare);
	walk_frames(walk);
	if (runtimes_want_second_walk()) {
		walk_reset(walk, hash);
		walk->unwind = registers;
		walk_frames(walk);
	}
	current = (struct current){ 0 };
	return walk->stop;
}

int stack_walk_interpreters(struct walk *walk, const struct stack_source_ops *ops, void *source,
			    const struct interpreted_settings *settings)
{
	struct interpreter_walk spare;
	int err;

	begin_with_runtimes((struct current){ walk, ops, source, NULL, settings }, &spare);
	err = interpreters_walk(walk) ? -ENOBUFS : 0;
	current = (struct current){ 0 };
	return err;
}
