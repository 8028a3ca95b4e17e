/* The steps out of HotSpot's stubs, which are written by hand and have frames of many kinds. */
#pragma once

#include "hotspot_step.h"

#define HOTSPOT_MAX_ARGUMENT_BYTES 4096
#define HOTSPOT_MAX_STUB_WORDS 16 /* that one with no frame pointer pushes */

/* The first eight bytes of blobs' names. */
#define HOTSPOT_DEOPTIMIZATION 0x696d6974706f6544  /* "Deoptimi" */
#define HOTSPOT_UNCOMMON_TRAP 0x6e6f6d6d6f636e55   /* "Uncommon" */
#define HOTSPOT_ADAPTERS 0x204932432f433249	   /* "I2C/C2I " */
#define HOTSPOT_HANDLE_ADAPTERS 0x6148646f6874654d /* "MethodHa" */
#define HOTSPOT_FLUSH_CACHE 0x63695f6873756c66	   /* "flush_ic" */
#define HOTSPOT_FIELD_GETTER 0x747361665f696e6a	   /* "jni_fast" */
#define HOTSPOT_ROUTINES 0x74756f5262757453	   /* "StubRout" */
#define HOTSPOT_UNWINDER 0x655f646e69776e75	   /* "unwind_e" */

UNWIND_INLINE bool hotspot_is_deoptimizer(__u64 name)
{
	return name == HOTSPOT_DEOPTIMIZATION || name == HOTSPOT_UNCOMMON_TRAP;
}

/* Returns whether the slot holds the return address of a direct call into the current blob. */
WALK_FUNCTION int hotspot_returns_from_blob(__u64 slot)
{
	HOTSPOT_BEGIN(false);
	__u64 pc = hotspot_word(slot);

	return hotspot_heap_at(jvm, pc) && hotspot_find_blob(hotspot_call_target(pc)) == jvm->blob;
}

/* Returns whether a frame that stands at this pc and sp has generated code as its caller. */
WALK_FUNCTION int hotspot_frame_fits(__u64 pc, __u64 sp)
{
	HOTSPOT_BEGIN(false);
	__u64 blob = hotspot_find_blob(pc);
	__s64 words = hotspot_int(blob + at->blob_frame_words);

	/* The interpreter and the stub that calls Java have no size, and go by fp. */
	return blob && (words <= 0 || hotspot_heap_at(jvm, hotspot_word(sp + 8 * words - 8)));
}

/*
 * For an interrupted adapter, which moves arguments between interpreted and compiled code.
 * Meanwhile the caller's sp may be in a register, and on x86 the return address in rax.
 */
WALK_FUNCTION int hotspot_leave_adapter(void)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	const __u64 *regs = w->unwind.regs;
	__u64 sp = regs[UNWIND_SP], pc = hotspot_fresh_return(w),
	      sender_sp = hotspot_sender_sp(w, jvm);
	bool has_moved = !UNWIND_ARM64 && pc == regs[UNWIND_AX];

	if (!hotspot_is_return(pc)) {
		pc = regs[UNWIND_AX];
		has_moved = true;
		if (UNWIND_ARM64 || !hotspot_is_return(pc))
			return STOP_BAD_FRAME;
	}
	if (sender_sp - sp > HOTSPOT_MAX_ARGUMENT_BYTES || !hotspot_frame_fits(pc, sender_sp) ||
	    (!has_moved && hotspot_frame_fits(pc, sp + HOTSPOT_CALL_BYTES)))
		sender_sp = sp + HOTSPOT_CALL_BYTES;
	return hotspot_leave_java(pc, sender_sp, 0);
}

/* The barrier at a compiled method's entry pushes -1 before it makes its frame. */
UNWIND_INLINE __u64 hotspot_stub_frame_end(__u64 fp)
{
	return hotspot_word(fp + 8) == ~0ULL ? fp + 24 : fp + 16;
}

/* For an interrupted stub. It may have no frame, a frame pointer, or a frame of the blob's size. */
WALK_FUNCTION int hotspot_leave_stub_by_search(__u64 name, __u64 fp)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	__u64 sp = w->unwind.regs[UNWIND_SP], top = hotspot_fresh_return(w);
	__u64 end = hotspot_stub_frame_end(fp);

	/* Native code calls these, and they push nothing. */
	if (name == HOTSPOT_FLUSH_CACHE || (!UNWIND_ARM64 && name == HOTSPOT_FIELD_GETTER)) {
		w->is_in_doubt = false;
		return hotspot_move(top, sp + HOTSPOT_CALL_BYTES, 0);
	}
#if !UNWIND_ARM64
	/* C2's stub that rethrows copies its return address by a push, inside its frame. */
	if (hotspot_read(w->unwind.pc, 2) == X86_POP_TO_MEMORY)
		return STOP_BAD_FRAME;
	if ((sp % 16 || hotspot_is_interpreter(jvm, top)) && hotspot_is_return(top))
		return hotspot_leave_java(top, sp + 8, 0);
#endif
	if (fp && hotspot_returns_from_blob(end - 8))
		return hotspot_move(hotspot_word(end - 8), end, fp);
	for (__u64 i = 0; !UNWIND_ARM64 && i < HOTSPOT_MAX_STUB_WORDS; i++)
		if (hotspot_returns_from_blob(sp + 8 * i))
			return hotspot_move(hotspot_word(sp + 8 * i), sp + 8 * i + 8, 0);
	end = sp + hotspot_frame_bytes(jvm);
	if (end != sp && fp == end - 16 && hotspot_is_return(hotspot_word(end - 8)))
		return hotspot_move(hotspot_word(end - 8), end, fp);
#if UNWIND_ARM64
	/* Inside a frame of the blob's size, lr may still be right, but sp is not the caller's. */
	if (hotspot_is_return(top) && (end == sp || hotspot_stub_height(w->unwind.pc) ||
				       w->unwind.pc == hotspot_part(jvm->blob, &at->code)))
		return hotspot_leave_java(top, sp + hotspot_stub_height(w->unwind.pc), 0);
#endif
	return STOP_BAD_FRAME;
}

/*
 * A method that C1 compiled removes its frame, and jumps to this stub to throw to its caller. When
 * the stub asks the VM for the handler, it has only aligned sp, or on arm64 saved two pairs.
 */
WALK_FUNCTION int hotspot_leave_unwinder(void)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	__u64 slot = w->unwind.regs[UNWIND_SP] +
		     (UNWIND_ARM64 ? 16 : hotspot_bytes_to_pop(w->unwind.pc, 0));
	__u64 pc = hotspot_word(slot);

	if (!hotspot_is_return(pc))
		return STOP_BAD_FRAME;
	return hotspot_leave_java(pc, slot + (UNWIND_ARM64 ? 16 : 8), 0);
}

/* For any other stub that has made a call. */
WALK_FUNCTION int hotspot_leave_stub(__u64 name, __u64 fp)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	__u64 sp = w->unwind.regs[UNWIND_SP], end = sp + hotspot_frame_bytes(jvm), pc;
	__u64 fp_slot = end - 16;

	if (end == sp || !hotspot_heap_at(jvm, hotspot_word(end - 8))) {
		end = hotspot_stub_frame_end(fp);
		fp_slot = fp;
		/* Otherwise fp may be some outer frame's. */
		if (!hotspot_returns_from_blob(end - 8))
			return STOP_BAD_FRAME;
	}
	pc = hotspot_word(end - 8);
	/* Interpreted frames that replace a compiled one hold stale words at first. */
	if (hotspot_is_deoptimizer(name) && hotspot_is_interpreter(jvm, pc))
		return STOP_BAD_FRAME;
	return hotspot_move(pc, end, fp_slot);
}

UNWIND_INLINE int hotspot_step_stub(struct walk *w, __u64 name)
{
	__u64 fp = hotspot_frame_pointer();
	int stop = hotspot_add_stub();

	hotspot_begin_doubt(w);
	if (stop)
		return stop;
	if (!w->unwind.interrupted)
		return name == HOTSPOT_UNWINDER ? hotspot_leave_unwinder()
						: hotspot_leave_stub(name, fp);
	if (name == HOTSPOT_ADAPTERS || name == HOTSPOT_HANDLE_ADAPTERS)
		return hotspot_leave_adapter();
	return hotspot_is_deoptimizer(name) ? STOP_BAD_FRAME
					    : hotspot_leave_stub_by_search(name, fp);
}

/*
 * For a stub to which Java code returns. Through one that has made the call, native code entered
 * Java, and it gets no frame. From Java 21, another fetches a virtual thread's next frames from the
 * heap. Any other address only looked like a return address.
 */
UNWIND_INLINE int hotspot_step_entry(struct walk *w, const struct hotspot_walk *jvm, __u64 name)
{
	__u64 fp = hotspot_frame_pointer();

	if (!hotspot_follows_call(w->unwind.pc)) {
		if (jvm->file.version < 21 || name != HOTSPOT_ROUTINES)
			return STOP_BAD_FRAME;
		w->is_in_doubt = false;
		return STOP_FRAMES_ON_HEAP;
	}
	if (!fp || hotspot_heap_at(jvm, hotspot_word(fp + 8)))
		return STOP_BAD_FRAME;
	w->is_in_doubt = false;
	return hotspot_move(hotspot_word(fp + 8), fp + 16, fp);
}
