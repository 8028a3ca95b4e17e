/*
 * .NET's walker, for the code that the runtime generates. Precompiled code lies in the assemblies'
 * files, and is walked by their tables like any other.
 *
 * It works inside the native walk, and records a method as its assembly's file and its row in that
 * file's metadata. So no name is read from the process, but for methods that were made at run time.
 *
 * Each function here returns enum stop, unless it says otherwise.
 */
#pragma once

#include "dotnet_site.h"
#include "walk_step.h"

/* The keys under which a process's runtime is remembered. */
#define DOTNET_FILE_KEY(process) hash_add(process, INTERPRETER_DOTNET)
#define DOTNET_BIAS_KEY(process) (DOTNET_FILE_KEY(process) + 1)

/* Returns whether the file is a runtime that has started, and if so makes that the current. */
WALK_FUNCTION int dotnet_adopt(__u64 process, __u64 code_id, __u64 load_bias)
{
	DOTNET_BEGIN(false);
	const struct interpreter *file = walk_find_interpreter(code_id);
	__u64 code_map;

	if (!file || file->kind != INTERPRETER_DOTNET)
		return false;
	code_map = walk_read_word(load_bias + file->dotnet.globals_vaddr);
	if (!code_map)
		return false;
	clr->process = process;
	clr->code_map = code_map;
	clr->layout = file->dotnet.layout;
	walk_remember(DOTNET_FILE_KEY(process), code_id);
	walk_remember(DOTNET_BIAS_KEY(process), load_bias);
	return true;
}

/* Returns whether the process is known to run .NET, and if so makes its runtime the current. */
WALK_FUNCTION int dotnet_find_runtime(__u64 process)
{
	DOTNET_BEGIN(false);
	__u64 code_id, load_bias;

	if (clr->process == process)
		return true;
	code_id = walk_recall(DOTNET_FILE_KEY(process));
	load_bias = walk_recall(DOTNET_BIAS_KEY(process)); /* either may have been forgotten */
	return code_id && load_bias && dotnet_adopt(process, code_id, load_bias);
}

/*
 * Nothing in a process's registers leads to its runtime. So its first walk goes by frame pointers,
 * which come to the runtime's file in the end. Call this after a walk: it returns whether that has
 * happened, and a second walk would therefore name the frames.
 */
WALK_FUNCTION int dotnet_learn_from_walk(void)
{
	DOTNET_BEGIN(false);

	if (!w->generated_id || clr->process == w->generated_id)
		return false;
	for (__u32 i = 0; i < MAX_STACK_INTERPRETERS && i < w->nr_interpreters; i++)
		if (dotnet_adopt(w->generated_id, w->interpreters[i].code_id,
				 w->interpreters[i].load_bias))
			return true;
	return false;
}

/* Copies a word of a name, with zeros after its end. Returns whether the name goes on. */
WALK_FUNCTION int dotnet_copy_word(__u64 name, __u32 nth)
{
	DOTNET_BEGIN(false);
	const __u64 ones = 0x0101010101010101;
	__u64 word = walk_read_word(name + nth * sizeof(word));
	__u64 zero_bytes = (word - ones) & ~word & ones << 7;

	iw->code.dotnet.name[nth % (DOTNET_NAME_BYTES / 8)] =
		word & (zero_bytes ^ (zero_bytes - 1));
	return !zero_bytes;
}

/* Adds a frame that is known by the text at `name`, or with 0 that of a stub. */
WALK_FUNCTION int dotnet_add_named(__u64 name)
{
	DOTNET_BEGIN(STOP_BAD_FRAME);
	__u64 hash = walk_function_seed(w) + INTERPRETER_DOTNET;
	int goes_on = name != 0;

	iw->code.dotnet = (struct dotnet_code){ 0 };
	for (__u32 i = 0; i < DOTNET_NAME_BYTES / 8 && goes_on; i++) {
		goes_on = dotnet_copy_word(name, i);
		hash = hash_add(hash, iw->code.dotnet.name[i]);
	}
	iw->code.kind = RECORD_CODE;
	iw->code.code_id = hash >> 2 | CODE_IS_FUNCTION;
	iw->code.interpreter_kind = INTERPRETER_DOTNET;
	if (!walk_function_is_sent(iw->code.code_id) &&
	    walk_send_function(w, &iw->code,
			       offsetof(struct code_record, dotnet) + sizeof(iw->code.dotnet)))
		return STOP_NAMES_NOT_SENT;
	walk_add_frame(w, (struct frame){ iw->code.code_id, 0 });
	return STOP_NOT_YET;
}

/* Records the frame of clr->site. */
WALK_FUNCTION int dotnet_add_method(void)
{
	DOTNET_BEGIN(STOP_BAD_FRAME);
	struct frame frame = { 0, clr->site.position };
	struct frame callee = walk_native_frame(w, w->depth - 1);

	/* A method calls its `finally` block like a function, and the two make one frame. */
	if (w->depth && !w->unwind.interrupted && w->unwind.pc == clr->handler_return &&
	    dotnet_row_of(frame.offset) == dotnet_row_of(callee.offset))
		return STOP_NOT_YET;
	if (!frame.offset)
		return dotnet_add_named(walk_read_word(clr->method + clr->layout.dynamic_name));
	if (w->depth && callee.offset & DOTNET_IS_POSITION && clr->site.image == clr->last_image) {
		frame.code_id = callee.code_id;
		frame.offset |= dotnet_age_of(callee.offset) << DOTNET_AGE_SHIFT;
	} else if (clr->site.image) {
		struct mapped_file file = walk_find_file(clr->site.image);

		frame.code_id = file.code_id;
		frame.offset |= dotnet_process_age(file.changed_after_ms);
	}
	clr->last_image = clr->site.image;
	if (!frame.code_id) /* it may have a name in a perf map */
		frame = (struct frame){ clr->process, unwind_lookup_pc(&w->unwind) };
	walk_add_frame(w, frame);
	return STOP_NOT_YET;
}

WALK_FUNCTION int dotnet_leave(__u64 shape)
{
	DOTNET_BEGIN(STOP_BAD_FRAME);
	int stop;

	dotnet_frame_rule(shape, &w->rule);
	stop = walk_step();
	clr->handler_return = shape & DOTNET_SHAPE_IS_HANDLER ? w->unwind.pc : 0;
	return stop;
}

/*
 * Records a frame of generated code, whose code ID is `process`, and steps to its caller. Returns
 * STOP_NO_RULE, and does neither, if the code is no .NET method's.
 */
UNWIND_INLINE int dotnet_take_method(__u64 process)
{
	DOTNET_BEGIN(STOP_NO_RULE);

	if (!dotnet_find_runtime(process) || !dotnet_find_site())
		return STOP_NO_RULE;
	return dotnet_add_method() ?: dotnet_leave(clr->site.shape);
}

/* Likewise for a stub. Call it last, for a frame that no runtime has taken for a method's. */
UNWIND_INLINE int dotnet_take_stub(__u64 process)
{
	DOTNET_BEGIN(STOP_NO_RULE);
	__u64 shape;

	if (clr->process != process || clr->is_in_method)
		return STOP_NO_RULE;
	shape = dotnet_find_stub_shape();
	return shape ? dotnet_add_named(0) ?: dotnet_leave(shape) : STOP_NO_RULE;
}

/* What interpreter_frames.h asks for. Nothing is left to do after the native walk. */

UNWIND_INLINE int dotnet_resume(int why)
{
	return why;
}

UNWIND_INLINE int dotnet_step(void)
{
	return STEP_END;
}
