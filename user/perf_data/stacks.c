#include "perf_data/stacks.h"

#include "base/text.h"

#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* from Linux 6.19 */
#define MAX_RECORDED_KERNEL_FRAMES 1024
#define USUAL_MAX_STACK 127U /* kernel.perf_event_max_stack */
#define ARM64_LR_BIT 30
#define CALL_GRAPHS (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)
#define UNKNOWN_FRAME ((struct frame){ CODE_IS_FILE | 1 }) /* no file has that code ID */

enum machine {
	MACHINE_X86,
	MACHINE_ARM64,
	MACHINE_UNKNOWN
};

/* The kernel's walk, taken apart. Each part has its innermost address first. */
struct chain {
	struct cursor kernel;
	struct cursor user;
	bool is_full; /* so the outermost frames may be missing */
};

/* An unfinished recording names no machine, but its choice of registers shows it. */
static enum machine machine_of(const struct header *header, const struct perf_event_attr *attr)
{
	const char *name = header->machine;

	if (!*name)
		return attr->sample_regs_user >> ARM64_LR_BIT ? MACHINE_ARM64 : MACHINE_X86;
	if (strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0)
		return MACHINE_ARM64;
	return text_after(name, "x86") || (name[0] == 'i' && text_ends_with(name, "86"))
		       ? MACHINE_X86
		       : MACHINE_UNKNOWN;
}

bool stacks_need_tables(const struct header *header)
{
	vec_for_each(event, &header->events)
		if (event->attr.sample_type & CALL_GRAPHS)
			return true;
	return false;
}

static struct chain split_chain(struct stacks *stacks, const struct recorded_sample *sample,
				const struct perf_event_attr *attr)
{
	struct cursor c = sample->chain;
	struct chain chain = { 0 };
	struct cursor *part = NULL;
	size_t depth = 0;

	while (cursor_left(&c)) {
		uint64_t word = cursor_u64(&c);

		if (word < (uint64_t)PERF_CONTEXT_MAX) {
			depth++;
			if (part)
				part->size += sizeof(word);
			continue;
		}
		stacks->has_deferred_chains |= word == CONTEXT_USER_DEFERRED;
		part = word == (uint64_t)PERF_CONTEXT_KERNEL ? &chain.kernel
		       : word == (uint64_t)PERF_CONTEXT_USER ? &chain.user
							     : NULL;
		if (part)
			*part = cursor_new(c.data + c.at, 0);
	}
	chain.is_full = depth == (attr->sample_max_stack ?: USUAL_MAX_STACK);
	return chain;
}

static void add_kernel_frames(struct stacks *stacks, struct cursor addresses,
			      struct raw_samples *raw, struct count_key *key)
{
	uint64_t frames[MAX_RECORDED_KERNEL_FRAMES];
	size_t depth = 0;

	for (bool is_caller = false; cursor_left(&addresses) && depth < ARRAY_SIZE(frames);
	     is_caller = true) {
		uint64_t frame =
			kernel_code_frame(stacks->kernel, cursor_u64(&addresses) - is_caller);

		if (!depth || frame != frames[depth - 1] || !kernel_code_is_label(frame))
			frames[depth++] = frame;
	}
	if (!depth)
		return;
	key->kernel_leaf = frames[0];
	key->kernel_callers = raw_samples_add_callers(raw, RECORD_KERNEL_STACK, frames + 1,
						      (depth - 1) * sizeof(*frames));
}

static uint64_t identify(struct stacks *stacks, struct code_mapping *mapping)
{
	uint32_t number = mapping->file.inode;

	if (mapping->code_id)
		return mapping->code_id;
	if (mapped_files_is_unknown_vdso(stacks->files, number) &&
	    kernel_code_is_running(stacks->kernel))
		mapped_files_take_own_vdso(stacks->files, number);
	mapping->code_id = mapped_files_code_id(stacks->files, number);
	return mapping->code_id;
}

static const struct code_file *find_file(void *context, struct code_mapping *mapping)
{
	struct stacks *stacks = context;

	return recorded_files_load(stacks->files->recorded, identify(stacks, mapping));
}

/* The process is long gone, so only code that lies in a file can be read. */
static bool read_code(void *context, const struct code_mapping *mapping, uint64_t address, void *to,
		      size_t size)
{
	const struct stacks *stacks = context;

	return recorded_files_read(stacks->files->recorded, mapping->code_id,
				   address - mapping->start + mapping->file_off, to, size);
}

static void on_generated_code(void *context)
{
	const struct stacks *stacks = context;

	generated_code_on_frame(stacks->generated, stacks->process);
}

static struct code_mapping *mapping_at(const struct stacks *stacks, uint64_t address)
{
	return stacks->process->space ? space_find(stacks->process->space, address) : NULL;
}

static struct frame frame_at(struct stacks *stacks, uint64_t address)
{
	struct code_mapping *mapping = mapping_at(stacks, address);

	if (!mapping)
		return UNKNOWN_FRAME;
	if (mapping->kind == MAPPING_FILE)
		return (struct frame){ identify(stacks, mapping),
				       address - mapping->start + mapping->file_off };
	on_generated_code(stacks);
	return (struct frame){ generated_code_id(stacks->process), address };
}

/* False if there is no room. */
static bool add_user_frame(struct stacks *stacks, struct frame frame)
{
	struct walked_stack *user = &stacks->user;

	if (user->depth == MAX_USER_FRAMES)
		return false;
	*(user->depth ? &user->callers[user->depth - 1] : &user->leaf) = frame;
	user->depth++;
	return true;
}

static struct unwind_rule rule_of(const struct stacks *stacks, struct frame frame)
{
	const struct code_file *file = recorded_files_load(stacks->files->recorded, frame.code_id);

	/* A caller seldom lacks a frame, and a chain has too many to derive the rules of each. */
	if (stacks->user.depth == 1)
		recorded_files_derive_rule(stacks->files->recorded, frame);
	return file && file->table ? stored_table_find_rule(file->table, frame.offset)
				   : (struct unwind_rule){ .kind = UNWIND_NONE };
}

/* If a frame has not saved the frame pointer, that is still its caller's, and leads past it. */
static bool hides_caller(const struct unwind_rule *rule)
{
	return (rule->kind == UNWIND_OFFSET || rule->kind == UNWIND_PLT) &&
	       rule->cfa_reg == UNWIND_SP && !(rule->flags & UNWIND_FP_ELSEWHERE) &&
	       (rule->fp_off == UNWIND_SAME || (int64_t)rule->cfa_off + rule->fp_off < 0);
}

/* On arm64, perf records the register in which such a leaf has its caller. 0 if it has not. */
static uint64_t caller_in_register(const struct stacks *stacks,
				   const struct recorded_sample *sample,
				   const struct perf_event_attr *attr,
				   const struct unwind_rule *rule)
{
	uint64_t lower = attr->sample_regs_user & ((1ULL << ARM64_LR_BIT) - 1);
	struct cursor regs =
		cursor_at(&sample->regs, __builtin_popcountll(lower) * sizeof(uint64_t));

	if (stacks->user.depth != 1 || !(attr->sample_regs_user >> ARM64_LR_BIT & 1) ||
	    !(rule->flags & UNWIND_RA_IN_REG) || rule->ra_off != UNWIND_LR)
		return 0;
	return cursor_u64(&regs);
}

/*
 * A caller is looked up at its return address less one, which lies within its call. One that the
 * chain has skipped is shown as unknown.
 */
static enum stop follow_chain(struct stacks *stacks, const struct recorded_sample *sample,
			      const struct perf_event_attr *attr, struct chain chain)
{
	struct frame frame = frame_at(stacks, cursor_u64(&chain.user));

	while (add_user_frame(stacks, frame)) {
		struct unwind_rule rule = rule_of(stacks, frame);
		uint64_t next = cursor_u64(&chain.user);
		uint64_t link = caller_in_register(stacks, sample, attr, &rule);

		if (hides_caller(&rule) && (link || (next && mapping_at(stacks, next - 1))))
			add_user_frame(stacks, link ? frame_at(stacks, link - 1) : UNKNOWN_FRAME);
		if (!next)
			return chain.is_full ? STOP_TOO_DEEP : STOP_WHOLE;
		frame = frame_at(stacks, next - 1);
	}
	return STOP_TOO_DEEP;
}

/* The processor keeps the address of each call that has not returned, the last first. */
static enum stop follow_calls(struct stacks *stacks, uint64_t pc, struct cursor calls)
{
	while (add_user_frame(stacks, frame_at(stacks, pc))) {
		struct cursor branch = cursor_slice(&calls, sizeof(struct perf_branch_entry));

		if (cursor_failed(&branch))
			return STOP_WHOLE;
		pc = cursor_u64(&branch);
	}
	return STOP_TOO_DEEP;
}

static struct frame outermost_frame(const struct walked_stack *stack)
{
	return stack->depth > 1 ? stack->callers[stack->depth - 2] : stack->leaf;
}

static enum stop walk_copy(struct stacks *stacks, const struct recorded_sample *sample,
			   const struct perf_event_attr *attr, enum machine machine)
{
	static const struct copy_ops ops = { find_file, read_code, on_generated_code };
	const struct space *space = stacks->process->space;
	struct stack_copy copy = { &ops,
				   stacks,
				   space,
				   generated_code_id(stacks->process),
				   stacks->call_sites,
				   sample->stack,
				   sample->regs,
				   attr->sample_regs_user,
				   .is_in_kernel = sample->mode != PERF_RECORD_MISC_USER,
				   .is_32_bit = sample->is_32_bit };
	enum stop stop;

	if (!space || !space->newer.count)
		return copy.is_in_kernel ? STOP_KERNEL_ONLY : STOP_NO_MAPPINGS;
	copy.high_address = vec_last(&space->newer)->end - 1;
	do
		stop = (machine == MACHINE_ARM64) == UNWIND_ARM64
			       ? copy_walk(&copy, &stacks->user)
			       : copy_walk_other_machine(&copy, &stacks->user);
	while (stop == STOP_NO_RULE &&
	       recorded_files_derive_rule(stacks->files->recorded, outermost_frame(&stacks->user)));
	return stop == STOP_TABLE_PENDING ? STOP_NO_TABLE : stop; /* nothing more will come */
}

static enum stop find_user_frames(struct stacks *stacks, const struct recorded_sample *sample,
				  const struct perf_event_attr *attr, struct chain chain)
{
	bool is_in_user = sample->mode == PERF_RECORD_MISC_USER;
	enum machine machine = machine_of(stacks->header, attr);
	enum stop stop = STOP_WHOLE;

	if (sample->regs.size && attr->sample_type & PERF_SAMPLE_STACK_USER &&
	    (is_in_user || sample->stack.size)) {
		stacks->has_unknown_machine |= machine == MACHINE_UNKNOWN;
		stop = machine == MACHINE_UNKNOWN ? STOP_UNSUPPORTED_RULE
						  : walk_copy(stacks, sample, attr, machine);
		if (stacks->user.depth || stop == STOP_KERNEL_ONLY)
			return stop;
	}
	if (sample->calls.size && (is_in_user || chain.user.size))
		return follow_calls(stacks, is_in_user ? sample->ip : cursor_u64(&chain.user),
				    sample->calls);
	if (chain.user.size)
		return follow_chain(stacks, sample, attr, chain);
	if (is_in_user)
		add_user_frame(stacks, frame_at(stacks, sample->ip));
	return is_in_user || stop != STOP_WHOLE ? stop : STOP_KERNEL_ONLY;
}

void stacks_read(struct stacks *stacks, const struct recorded_sample *sample,
		 const struct task *process, struct raw_samples *raw, struct count_key *key)
{
	const struct perf_event_attr *attr = &stacks->header->events.items[sample->event].attr;
	struct chain chain = split_chain(stacks, sample, attr);
	struct walked_stack *user = &stacks->user;

	stacks->has_call_graphs |= attr->sample_type & CALL_GRAPHS;
	stacks->process = process;
	user->leaf = (struct frame){ CODE_NONE };
	user->depth = 0;
	key->stop = find_user_frames(stacks, sample, attr, chain);
	key->user_leaf = user->leaf;
	key->user_callers =
		raw_samples_add_callers(raw, RECORD_USER_STACK, user->callers,
					(MAX(user->depth, 1) - 1) * sizeof(*user->callers));
	if (sample->mode == PERF_RECORD_MISC_KERNEL && !chain.kernel.size)
		chain.kernel = cursor_new(&sample->ip, sizeof(sample->ip));
	if (sample->mode > PERF_RECORD_MISC_USER)
		key->kernel_leaf = kernel_code_label(
			stacks->kernel,
			sample->mode == PERF_RECORD_MISC_HYPERVISOR ? "[hypervisor]" : "[guest]");
	else
		add_kernel_frames(stacks, chain.kernel, raw, key);
}
