#include "backend/wall/thread_walk.h"

#include <bpf/bpf.h>

#include "backend/wall/target_memory.h"
#include "base/hash.h"
#include "base/map.h"
#include "runtime/stack_walk.h"
#include "unwind_step.h"

#define WALK_BUDGET_NS (20 * NS_PER_MS)
#define MAX_MAPPINGS 16 /* that one walk keeps */
#define NR_KEPT_RULES 4096
#define MAX_FUNCTIONS 65536 /* beyond which they are sent anew */

struct kept_rule {
	struct frame frame;
	struct unwind_rule rule;
};

struct kept_interpreter {
	uint64_t code_id;
	struct interpreter interpreter;
};

struct thread_walker {
	struct visit_board *board;
	int questions_fd;
	int interpreters_fd;
	struct outbox *outbox;
	struct interpreted_settings settings;
	struct kept_rule rules[NR_KEPT_RULES]; /* by hash */

	/* Of one epoch. */
	uint32_t epoch;
	struct map sent_functions;
	struct map interpreters;

	/* Of one walk. */
	size_t nr_mappings;
	struct visited_code mappings[MAX_MAPPINGS];
	struct walk walk;
	struct target_memory memory;
};

static int ask(const struct thread_walker *walker, enum visit_question question, uint64_t address,
	       int on_failure)
{
	uint64_t arguments[] = { question, address };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return bpf_prog_test_run_opts(walker->questions_fd, &run) ? on_failure : (int)run.retval;
}

static bool is_still(const struct thread_walker *walker)
{
	return ask(walker, VISIT_IS_STILL, 0, false);
}

static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	return target_memory_read(&((struct thread_walker *)memory)->memory, address, to, size);
}

static struct kept_rule *rule_slot(struct thread_walker *walker, struct frame frame)
{
	return &walker->rules[(hash_add(frame.code_id, frame.offset) >> 32) % NR_KEPT_RULES];
}

static struct found_code code_in(const struct visited_code *mapping, uint64_t pc)
{
	uint64_t offset = mapping->is_generated ? pc : pc - mapping->start + mapping->file_off;

	return (struct found_code){ { mapping->code_id, offset },
				    mapping->is_generated,
				    mapping->has_interpreter,
				    mapping->rule,
				    mapping->stop };
}

/* Each walk asks about each of its mappings, since they may have changed. Rules never do. */
static enum stop find_code(void *source, uint64_t pc, struct found_code *ret)
{
	struct thread_walker *walker = source;
	const struct visited_code *mapping = walker->mappings, *end = mapping + walker->nr_mappings;
	enum stop stop;

	while (mapping < end && (pc < mapping->start || pc >= mapping->end))
		mapping++;
	if (mapping < end) {
		const struct kept_rule *kept;

		*ret = code_in(mapping, pc);
		kept = rule_slot(walker, ret->frame);
		ret->rule = kept->rule;
		if (ret->is_generated || memcmp(&kept->frame, &ret->frame, sizeof(ret->frame)) == 0)
			return STOP_NOT_YET;
	}

	stop = ask(walker, VISIT_FIND_CODE, pc, STOP_BAD_ADDRESS);
	if (stop)
		return stop;
	if (mapping == end && walker->nr_mappings < MAX_MAPPINGS)
		walker->mappings[walker->nr_mappings++] = walker->board->code;
	*ret = code_in(&walker->board->code, pc);
	if (!ret->is_generated && !ret->stop)
		*rule_slot(walker, ret->frame) = (struct kept_rule){ ret->frame, ret->rule };
	return STOP_NOT_YET;
}

static bool calls_generated_code(void *source, struct frame frame)
{
	return unwind_guess_is_sound(&((struct thread_walker *)source)->walk.unwind, source);
}

static const struct interpreter *find_interpreter(void *source, uint64_t code_id)
{
	struct thread_walker *walker = source;
	struct kept_interpreter *kept = map_insert(&walker->interpreters, &code_id, NULL);

	if (!kept->interpreter.kind)
		bpf_map_lookup_elem(walker->interpreters_fd, &code_id, &kept->interpreter);
	return kept->interpreter.kind ? &kept->interpreter : NULL;
}

static bool has_function(void *source, uint64_t code_id)
{
	return map_find(&((struct thread_walker *)source)->sent_functions, &code_id);
}

static int add_function(void *source, const struct code_record *record, size_t size)
{
	struct thread_walker *walker = source;
	size_t head = offsetof(struct code_record, code_id);
	struct iovec parts[] = { { (uint32_t[]){ record->kind, walker->epoch }, head },
				 { (uint8_t *)record + head, size - head } };

	outbox_add(walker->outbox, VISIT_FUNCTION, parts, ARRAY_SIZE(parts));
	map_insert(&walker->sent_functions, &record->code_id, NULL);
	return 0;
}

static struct mapped_file find_file(void *source, uint64_t address)
{
	const struct thread_walker *walker = source;

	return ask(walker, VISIT_FIND_FILE, address, STOP_BAD_ADDRESS) ? (struct mapped_file){ 0 }
								       : walker->board->file;
}

static const struct stack_source_ops ops = {
	.read = unwind_read,
	.find_code = find_code,
	.calls_generated_code = calls_generated_code,
	.find_interpreter = find_interpreter,
	.has_function = has_function,
	.add_function = add_function,
	.find_file = find_file,
};

static void begin_epoch(struct thread_walker *walker, uint32_t epoch)
{
	walker->epoch = epoch;
	walker->settings.seed = hash_random();
	map_free(&walker->sent_functions);
	map_free(&walker->interpreters);
}

static void begin_walk(struct thread_walker *walker, const struct task_detail *detail)
{
	walk_reset(&walker->walk, 0);
	walker->walk.unwind = detail->registers;
	walker->walk.is_32_bit = detail->task.is_32_bit;
}

/* Walks again, by only those pages that were read before the thread woke. */
static void keep_what_is_sure(struct thread_walker *walker, const struct task_detail *detail,
			      size_t nr_sure_pages)
{
	target_memory_seal(&walker->memory, nr_sure_pages);
	begin_walk(walker, detail);
	stack_walk_with_runtimes(&walker->walk, &ops, walker, &walker->settings);
	walker->walk.stop = STOP_THREAD_WOKE;
}

static void walk_if_still(struct thread_walker *walker, const struct task_detail *detail)
{
	if (!is_still(walker)) {
		keep_what_is_sure(walker, detail, 0);
		return;
	}
	begin_walk(walker, detail);
	stack_walk_with_runtimes(&walker->walk, &ops, walker, &walker->settings);
	stack_walk_interpreters(&walker->walk, &ops, walker, &walker->settings);
	if (walker->memory.nr_later_pages && !is_still(walker))
		keep_what_is_sure(walker, detail, walker->memory.nr_stack_pages);
}

struct thread_stack thread_walker_walk(struct thread_walker *walker, uint32_t tid,
				       const struct task_detail *detail)
{
	const struct walk *walk = &walker->walk;

	if (detail->key.epoch != walker->epoch || walker->sent_functions.count > MAX_FUNCTIONS)
		begin_epoch(walker, detail->key.epoch);
	walker->board->task = detail->task;
	walker->settings.thread_pointer = detail->thread_pointer;
	walker->nr_mappings = 0;
	target_memory_begin(&walker->memory, detail->task.pid, tid,
			    detail->registers.regs[UNWIND_SP]);
	walk_if_still(walker, detail);
	return (struct thread_stack){ walk->stop, walker->memory.error, walk->leaf, walk->callers,
				      MAX(walk->depth + walk->nr_interpreted, 1U) - 1 };
}

struct thread_walker *thread_walker_new(struct visit_board *board, int questions_fd,
					int interpreters_fd, struct outbox *outbox, bool with_lines)
{
	struct thread_walker *walker = mem_zalloc(sizeof(*walker));

	walker->memory.board = walker->board = board;
	walker->questions_fd = questions_fd;
	walker->interpreters_fd = interpreters_fd;
	walker->outbox = outbox;
	walker->settings = (struct interpreted_settings){ .budget_ns = WALK_BUDGET_NS,
							  .with_lines = with_lines,
							  .cache = walk_cache_new() };
	walker->sent_functions = MAP_OF(struct frame, code_id);
	walker->interpreters = MAP_OF(struct kept_interpreter, code_id);
	begin_epoch(walker, 0);
	return walker;
}
