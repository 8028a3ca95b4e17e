#include "backend/perf/perf_walk.h"

#include <sys/auxv.h>
#include <sys/uio.h>

#include "unwind_perf_regs.h"

/* What the walk of one sample reads from. */
struct copy {
	struct perf_walker *walker;
	const struct perf_sample *sample;
	const struct space *space;
	uint64_t generated_code_id;
};

static bool read_live(uint32_t tid, uint64_t address, void *to, size_t size)
{
	return process_vm_readv((pid_t)tid, &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

/* Tries the main thread and then the sampled one, since either may have exited. */
static bool read_code(void *context, const struct code_mapping *mapping, uint64_t address, void *to,
		      size_t size)
{
	const struct perf_sample *sample = ((const struct copy *)context)->sample;

	return read_live(sample->pid, address, to, size) ||
	       read_live(sample->tid, address, to, size);
}

/* An exec just before a snapshot was read would make it another program's. */
static enum stop await_snapshot(const struct copy *copy)
{
	struct snapshot *snapshot = copy->space->snapshot;

	if (!snapshot)
		return STOP_NOT_YET;
	if (!inquiries_read_snapshot(copy->walker->inquiries, snapshot, copy->sample->pid,
				     copy->sample->tid) ||
	    snapshot->read_ns > copy->walker->horizon_ns)
		return STOP_TABLE_PENDING;
	return STOP_NOT_YET;
}

/* NULL until the mapping has been identified. */
static const struct code_file *find_file(void *context, struct code_mapping *mapping)
{
	const struct copy *copy = context;
	const struct perf_walker *walker = copy->walker;
	const struct perf_sample *sample = copy->sample;
	bool is_vdso_32 = mapping->kind == MAPPING_VDSO && sample->is_32_bit;
	const struct code_file *file;
	struct location location;

	/* The 32-bit image is read from the process, so only its own container may trust it. */
	if (mapping->kind == MAPPING_VDSO && !mapping->code_id)
		mapping->code_id =
			CODE_VDSO | (is_vdso_32 ? inquiries_locate(walker->inquiries, mapping,
								   sample->pid, sample->tid)
								  .mount_namespace
							  ?: 1
						: 0);
	if (!inquiries_identify(walker->inquiries, mapping, sample->pid, sample->tid))
		return NULL;
	file = code_files_look_up(walker->files, mapping->code_id);
	if (file)
		return file;
	location = inquiries_locate(walker->inquiries, mapping, sample->pid, sample->tid);
	if (mapping->kind == MAPPING_VDSO)
		location.origin = is_vdso_32 ? ORIGIN_VDSO_32 : ORIGIN_VDSO;
	code_files_on_report(walker->files, &location);
	return code_files_find(walker->files, mapping->code_id);
}

static void report_generated_code(void *context)
{
	const struct copy *copy = context;
	struct code_mapping all = { .code_id = copy->generated_code_id, .path = GENERATED_CODE };
	struct location location;

	if (code_files_look_up(copy->walker->files, all.code_id))
		return;
	location = inquiries_locate(copy->walker->inquiries, &all, copy->sample->pid,
				    copy->sample->pid);
	location.origin = ORIGIN_GENERATED;
	code_files_on_report(copy->walker->files, &location);
}

uint64_t perf_walk_regs_mask(void)
{
	return UNWIND_PERF_REGS_MASK;
}

static enum stop walk_from(struct perf_walker *walker, const struct perf_sample *sample,
			   uint64_t regs_mask, const struct walked_process *process,
			   struct walked_stack *ret)
{
	static const struct copy_ops ops = { find_file, read_code, report_generated_code };
	struct copy copy = { walker, sample, process->space, process->generated_code_id };
	struct cursor regs =
		cursor_new(sample->regs, __builtin_popcountll(regs_mask) * sizeof(uint64_t));
	/* Addresses are as wide in every process, and our first stack lies at the top of ours. */
	struct stack_copy copied = { &ops,
				     &copy,
				     process->space,
				     process->generated_code_id,
				     walker->call_sites,
				     sample->stack,
				     regs,
				     regs_mask,
				     getauxval(AT_RANDOM),
				     sample->is_in_kernel,
				     sample->is_32_bit };
	enum stop stop = (process->space ? await_snapshot(&copy) : STOP_NO_MAPPINGS)
				 ?: copy_walk(&copied, ret);

	return code_files_on_stop(walker->files,
				  ret->depth > 1 ? ret->callers[ret->depth - 2] : ret->leaf, stop);
}

enum stop perf_walk(struct perf_walker *walker, const struct perf_sample *sample,
		    const struct walked_process *process, struct walked_stack *ret)
{
	ret->leaf = (struct frame){ CODE_NONE, 0 };
	ret->depth = 0;
	/* A task that is exiting has given up its memory, and an io worker never had a stack. */
	if (!sample->regs || (sample->is_in_kernel && !sample->stack.size))
		return STOP_KERNEL_ONLY;
	return walk_from(walker, sample, UNWIND_PERF_REGS_MASK, process, ret);
}

enum stop perf_walk_copied(struct perf_walker *walker, const struct copied_thread *thread,
			   const struct walked_process *process, struct walked_stack *ret)
{
	uint64_t regs[] = { thread->sp, thread->pc }; /* in perf's order, on both machines */
	struct perf_sample sample = { thread->pid, thread->tid, .regs = regs,
				      .stack = thread->stack };

	ret->leaf = (struct frame){ CODE_NONE, 0 };
	ret->depth = 0;
	if (!thread->pc)
		return STOP_KERNEL_ONLY;
	return walk_from(walker, &sample, 1ULL << UNWIND_PERF_SP | 1ULL << UNWIND_PERF_PC, process,
			 ret);
}
