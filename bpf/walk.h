/* The walk up the user stack of the current task. */
#pragma once

#include "mapping.h"
#include "platform.h"
#include "unwind_table.h"

#define FRAMES_PER_BATCH 32 /* between two looks at the clock */

struct table_view {
	void *chunk;
	__u32 first_word;
};

static __always_inline const __u32 *unwind_table_at(const void *table, __u32 position)
{
	const struct table_view *view = table;
	__u64 word = view->first_word + position;
	const __u32 *block = map_at(view->chunk, word / TABLE_BLOCK_WORDS);

	return block ? block + word % TABLE_BLOCK_WORDS : NULL;
}

/* Sets s->walk.rule from a table that is ready. */
__noinline int walk_search_table(__u32 slot, __u64 file_off)
{
	struct scratch *s = map_at(&scratch, 0);
	const struct file_entry *file;
	struct table_view view;
	const __u32 *row, *block;
	__u64 word;

	if (!s)
		return 0;
	file = &mapping_in_slot(s, slot)->file;
	view.chunk = map_at(&table_chunks, file->chunk);
	view.first_word = file->first_word;
	s->walk.rule = (struct unwind_rule){ .kind = UNWIND_NONE };
	/* The table has moved during this sample. User space finishes the walk. */
	if (!view.chunk) {
		s->walk.rule.flags = UNWIND_UNDERIVED;
		return 0;
	}
	row = unwind_table_find_row(&view, &file->header, file_off);
	if (!row)
		return 0;
	/* Not through unwind_table_at(), as the verifier must see that all four words fit. */
	word = view.first_word + unwind_table_rule_at(&file->header, *row);
	block = map_at(view.chunk, word / TABLE_BLOCK_WORDS);
	if (block)
		s->walk.rule =
			*(const struct unwind_rule *)(block + (word & (TABLE_BLOCK_WORDS - 4)));
	return 0;
}

/* Sets s->walk.rule for a file's code. Returns enum stop. */
__noinline int walk_find_rule(__u32 slot, __u64 file_off)
{
	struct scratch *s = map_at(&scratch, 0);
	const struct file_entry *file;
	struct cached_rule *cached;

	if (!s)
		return STOP_NO_RULE;
	file = &mapping_in_slot(s, slot)->file;
	/* A frame pointer is no way past a missing table: a stale one skips callers in silence. */
	if (file->status != TABLE_READY)
		return file->status == TABLE_PENDING ? STOP_TABLE_PENDING : STOP_NO_TABLE;
	cached = map_at(&rule_cache, 0);
	if (!cached)
		return STOP_NO_RULE;
	cached += (file->code_id ^ file_off ^ file_off >> 10) % NR_CACHED_RULES;
	if (cached->frame.code_id == file->code_id && cached->frame.offset == file_off) {
		s->walk.rule = cached->rule;
		return STOP_NOT_YET;
	}
	walk_search_table(slot, file_off);
	if (unwind_rule_is_underived(&s->walk.rule))
		return STOP_TABLE_PENDING;
	*cached = (struct cached_rule){ { file->code_id, file_off }, s->walk.rule };
	return STOP_NOT_YET;
}

__noinline int walk_guess_is_sound(void)
{
	struct scratch *s = map_at(&scratch, 0);

	return s && unwind_guess_is_sound(&s->walk.unwind, NULL);
}

static __always_inline void walk_note_code(__u64 address)
{
	struct scratch *s = map_at(&scratch, 0);
	int slot = address ? mapping_find(address) : -1;
	const struct mapping *mapping;

	if (!s || slot < 0)
		return;
	mapping = mapping_in_slot(s, slot);
	if (mapping->file.has_interpreter)
		interpreters_note_file(mapping->file.code_id,
				       address - mapping->start + mapping->file_off, address);
}

#if !BASIC_BUILD
static __always_inline struct mapped_file walk_find_file(__u64 address)
{
	__u64 inode = mapping_find_file(address);
	const struct scratch *s = map_at(&scratch, 0);

	if (!s || !inode)
		return (struct mapped_file){ 0 };
	return (struct mapped_file){ s->file.code_id, inode_changed_after_ms(inode) };
}
#endif

#if !BASIC_BUILD
__noinline __u64 walk_generated_id(void)
{
	return process_identity(current_task()) | CODE_IS_FILE;
}
#endif

/* For a frame whose mapping_find() has failed with `stop`. Returns enum stop. */
static __always_inline int walk_leave_no_code(int stop)
{
#if !BASIC_BUILD
	int step = stop == STOP_BAD_ADDRESS ? runtimes_take_writable(walk_generated_id())
					    : STOP_NO_RULE;

	if (step != STOP_NO_RULE)
		return step;
#endif
	return stop;
}

/* Records the current frame and steps to its caller. Returns enum stop. */
__noinline int walk_frame(void)
{
	struct scratch *s = map_at(&scratch, 0);
	struct frame frame;
	struct mapping *mapping;
	int slot, stop;
	__u64 pc;

	if (!s)
		return STOP_NO_RULE;
	if (s->walk.depth >= MAX_USER_FRAMES) /* a step may record several */
		return STOP_TOO_DEEP;
	pc = unwind_lookup_pc(&s->walk.unwind);
	slot = mapping_find(pc);
	if (slot < 0)
		return walk_leave_no_code(-slot);
	mapping = mapping_in_slot(s, slot);
	frame = (struct frame){ mapping->file.code_id, pc };
	if (mapping->is_generated) {
		s->met_generated_code = true;
		stop = runtimes_take_generated(frame.code_id);
		if (stop != STOP_NO_RULE)
			return stop;
		walk_add_frame(&s->walk, frame);
		return runtimes_step_generated();
	}

	if (s->walk.unwind.guessed && !walk_guess_is_sound())
		return STOP_BAD_FRAME;
	frame.offset = pc - mapping->start + mapping->file_off;
	if (mapping->file.has_interpreter)
		interpreters_note(&s->walk, frame, pc);
	stop = walk_find_rule(slot, frame.offset);
	s->awaits_table = stop == STOP_TABLE_PENDING;
	/* The kernel, not a call, pushed the address of the signal trampoline. */
	if (!stop && s->walk.rule.kind == UNWIND_SIGNAL)
		frame.offset += s->walk.unwind.pc - pc;
	walk_add_frame(&s->walk, frame);
	return stop ? stop : walk_step();
}

__noinline int walk_batch(void)
{
	int stop = STOP_NOT_YET;

	for (int i = 0; i < FRAMES_PER_BATCH && !stop; i++)
		stop = walk_frame();
	return stop;
}

/*
 * Whether the saved registers may be of one program and the memory of another. An exec clears the
 * flag just after it has replaced the memory, and long before that gets its start_code. With no
 * flag to go by, as in a process's second exec, all of the call counts.
 */
static __always_inline bool is_between_programs(struct task_struct *task, struct mm_struct *mm)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) &&
	       !(BPF_CORE_READ(task, flags) & PF_FORKNOEXEC && BPF_CORE_READ(mm, start_code));
}

/* The registers that the task entered the kernel with, for this interrupt or before it. */
__noinline int walk_begin(void)
{
	struct scratch *s = map_at(&scratch, 0);
	struct task_struct *task = current_task();

	if (!s)
		return STOP_KERNEL_ONLY;
	user_blocks_forget();
	s->mm = (__u64)BPF_CORE_READ(task, mm);
	if (!s->mm || BPF_CORE_READ(task, flags) & kernel_only_flags() ||
	    is_between_programs(task, (void *)s->mm))
		return STOP_KERNEL_ONLY;
	if (!registers_load(s, BPF_CORE_READ(task, stack) + state.user_regs_off))
		return STOP_KERNEL_ONLY;
	return STOP_NOT_YET;
}

static __always_inline int walk_once(void)
{
	int stop = walk_begin();

	if (!stop) /* not from walk_begin(), whose stack is large */
		mappings_begin();
	for (int i = 0; i < MAX_USER_FRAMES / FRAMES_PER_BATCH && !stop; i++)
		stop = i && walk_is_out_of_time() ? STOP_TIME_BUDGET : walk_batch();
	return stop ? stop : STOP_TOO_DEEP;
}

/* Adds the native frames to the current walk. Returns enum stop. */
static __always_inline int walk_user_stack(void)
{
	struct scratch *s = map_at(&scratch, 0);
	int stop = walk_once();

	if (!s || !runtimes_want_second_walk())
		return stop;
	walk_reset(&s->walk, stack_hash_begin(s, RECORD_USER_STACK));
	return walk_once();
}
