/*
 * The runtimes that take part in a walk, in BPF and on the host alike. A runtime can do so in two
 * ways, and may do both:
 *
 * - It steps out of its generated code, inside the native walk: see runtimes_step_generated().
 * - It names frames, after the native walk: see interpreter_frames.h.
 *
 * To add one, include its walker here. If it steps, list it below. If it names frames, list it in
 * interpreter_abi.h.
 */
#pragma once

#include "python_step.h"
#include "python_walk.h"
#if !BASIC_BUILD
#include "dotnet_walk.h"
#include "hotspot_walk.h"
#include "pcre_step.h"
#include "perl_walk.h"
#include "php_step.h"
#include "php_walk.h"
#include "ruby_step.h"
#include "ruby_walk.h"
#include "v8_step.h"
#include "v8_walk.h"
#endif

/*
 * The agent starts with a basic build of the BPF program, and loads the full one when it meets a
 * runtime that needs it. A new runtime belongs in the full build alone.
 */
#if BASIC_BUILD
#define FOR_EACH_WALKER FOR_EACH_BASIC_INTERPRETER
#else
#define FOR_EACH_WALKER FOR_EACH_INTERPRETER
#endif

/*
 * For a runtime that names a frame of generated code as it steps out of it, and so records it by
 * itself. Returns enum stop, and STOP_NO_RULE if it has done nothing.
 */
UNWIND_INLINE int runtimes_take_generated(__u64 code_id)
{
#if BASIC_BUILD
	return STOP_NO_RULE;
#else
	int stop;

	if (v8_note_generated(code_id))
		return STOP_NO_RULE;
	/* .NET comes first, as it declines without a read, and the others search for their files.
	 */
	stop = dotnet_take_method(code_id);
	if (stop == STOP_NO_RULE)
		stop = hotspot_take_frame(code_id);
	if (stop == STOP_NO_RULE)
		stop = php_take_frame(code_id);
	if (stop == STOP_NO_RULE)
		stop = dotnet_take_stub(code_id);
	return stop == STOP_NO_RULE ? ruby_take_frame() : stop;
#endif
}

#if !BASIC_BUILD
/* Whether a rule has led to the walk's pc, and a call lies before it. */
WALK_FUNCTION int runtimes_return_from_call(void)
{
	const struct walk *w = walk_current();

	return w && !w->unwind.interrupted && !w->unwind.guessed &&
	       unwind_may_return_to(0, w->unwind.pc) > 0;
}

/*
 * Likewise for a frame in memory that is not executable. PHP's and Ruby's generated code calls the
 * compiler, which takes that right away while it writes more.
 */
UNWIND_INLINE int runtimes_take_writable(__u64 code_id)
{
	int stop;

	if (!runtimes_return_from_call())
		return STOP_NO_RULE;
	stop = php_take_frame(code_id);
	return stop == STOP_NO_RULE ? ruby_take_frame() : stop;
}
#endif

/* Call after a native walk. Whether it has found out something with which another would do better.
 */
UNWIND_INLINE bool runtimes_want_second_walk(void)
{
#if BASIC_BUILD
	return false;
#else
	return dotnet_learn_from_walk();
#endif
}

/*
 * Steps from a frame of generated code, which has been recorded, to its caller. Returns enum stop.
 *
 * Each runtime is asked in turn. If the code is not its own, it returns STOP_NO_RULE and leaves the
 * walk's registers alone. Otherwise it moves them, as a rule by setting the walk's rule and
 * calling walk_step(). Every frame of every JIT comes through here, so a runtime should decline
 * without reading memory where it can. In the rest of a deferred sample, and in a copy of a stack,
 * most reads fail.
 */
UNWIND_INLINE int runtimes_step_generated(void)
{
	int stop = python_step_stub();

#if !BASIC_BUILD
	if (stop == STOP_NO_RULE)
		stop = pcre_step_match();
	if (stop == STOP_NO_RULE)
		stop = v8_step_frameless();
#endif
	if (stop == STOP_NO_RULE)
		stop = walk_step_by_frame_pointer();
	return stop;
}
