/* What the instructions around a pc say of a frame in HotSpot's arm64 code. */
#pragma once

#include "hotspot_process.h"

/* The interpreter's registers, and where its frame has the second. */
#define HOTSPOT_THREAD UNWIND_R14 /* x28 */
#define HOTSPOT_BYTECODE 22
#define HOTSPOT_METHOD 12
#define HOTSPOT_EXPRESSIONS 20 /* the caller's sp as a method is left */
#define HOTSPOT_SLOT_BYTECODE(version) (-9)

#define HOTSPOT_MAX_PROLOGUE 16 /* instructions, from the first that moves sp */
#define HOTSPOT_MAX_FRAME_BUILDING 96
#define HOTSPOT_MAX_EPILOGUE 7 /* after fp is restored */

#define ARM64_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define ARM64_POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define ARM64_SAVE_RECORD 0xa9007bfd /* stp x29, x30, [sp, #n] */
#define ARM64_LOAD_RECORD 0xa9407bfd /* ldp x29, x30, [sp, #n] */
#define ARM64_RECORD_MASK 0xffc07fff
#define ARM64_ADD_SP 0x910003ff /* add sp, sp, #n */
#define ARM64_SUB_SP 0xd10003ff
#define ARM64_SET_FP 0x910003fd
#define ARM64_SP_MASK 0xffc003ff
#define ARM64_RET 0xd65f03c0
#define ARM64_BLR_X8 0xd63f0100
#define ARM64_RET_UNLESS_X8 0xd65f03c0b5000048 /* cbnz x8, 1f; ret; 1: */

UNWIND_INLINE __u32 hotspot_instruction(__u64 pc)
{
	return hotspot_read(pc, sizeof(__u32));
}

/* The constant of an instruction that adds to sp or subtracts from it. 0 for any other. */
UNWIND_INLINE __u64 hotspot_sp_change(__u32 code, __u32 wanted)
{
	return (code & ARM64_SP_MASK) == wanted ? code >> 10 & 0xfff : 0;
}

/* b, br and ret: what follows is not reached from here. */
UNWIND_INLINE bool hotspot_is_jump(__u32 code)
{
	return code >> 26 == 5 || (code & 0xffbffc1f) == 0xd61f0000;
}

UNWIND_INLINE bool hotspot_is_adrp(__u32 code)
{
	return (code & 0x9f000000) == 0x90000000;
}

/* The caller's sp, as an interpreted method or an adapter is entered. */
UNWIND_INLINE __u64 hotspot_sender_sp(const struct walk *w, const struct hotspot_walk *jvm)
{
	return w->unwind.regs[jvm->file.version >= 21 ? 19 : 13];
}

/* The return address, if no other call has been made since. */
UNWIND_INLINE __u64 hotspot_fresh_return(const struct walk *w)
{
	return w->unwind.regs[UNWIND_LR % UNWIND_NR_REGS];
}

UNWIND_INLINE bool hotspot_may_have_no_frame(const struct walk *w)
{
	return true;
}

/*
 * For a pc in the prologue that begins at `entry`. After checks that leave the stack alone, it is
 * one of these:
 *
 *   sub sp, sp, #n;  stp x29, x30, [sp, #m]       stp x29, x30, [sp, #-16]!;  ...;  sub sp, sp, n
 */
WALK_FUNCTION __u64 hotspot_prologue_shape(__u64 pc, __u64 entry, __u64 frame_bytes)
{
	for (__u64 back = 4; back <= 4 * HOTSPOT_MAX_PROLOGUE && pc - back >= entry; back += 4) {
		__u32 code = hotspot_instruction(pc - back);

		if (code == ARM64_PUSH_RECORD)
			return HOTSPOT_FRAME_ONLY_FP;
		if (hotspot_sp_change(code, ARM64_SUB_SP) == frame_bytes)
			return HOTSPOT_PARTIAL(frame_bytes);
		/* The second is any other subtraction whose result is sp. */
		if ((code & ARM64_RECORD_MASK) == ARM64_SAVE_RECORD ||
		    (code & 0xff00001f) == 0xd100001f || (code & 0xffe0001f) == 0xcb20001f)
			return HOTSPOT_FRAME_WHOLE;
	}
	return HOTSPOT_FRAME_NONE;
}

/* Returns whether the code just before pc has restored the caller's fp and return address. */
WALK_FUNCTION int hotspot_has_left_frame(__u64 pc)
{
	for (__u64 back = 4; back <= 4 * HOTSPOT_MAX_EPILOGUE; back += 4) {
		__u32 code = hotspot_instruction(pc - back);

		if (code == ARM64_POP_RECORD || (code & ARM64_RECORD_MASK) == ARM64_LOAD_RECORD)
			return true;
		if (hotspot_is_jump(code))
			break;
	}
	return false;
}

/*
 * Whether pc is in the last instructions of a native method's wrapper: ldr x8; cbnz x8; ret; and a
 * jump to throw, which is adrp; add; br if it is far. From Java 25 the jump of a poll lies between
 * those and the leaving of its frame.
 */
WALK_FUNCTION int hotspot_is_ending_wrapper(__u64 pc)
{
	for (__u64 back = 0; back < 24; back += 4)
		if (hotspot_word(pc + 4 - back) == ARM64_RET_UNLESS_X8)
			return back < 16 || hotspot_is_adrp(hotspot_instruction(pc + 12 - back));
	return false;
}

/* Returns whether the interpreter's code from `entry` up to pc has `add x29, sp, #n`. */
WALK_FUNCTION int hotspot_has_set_fp(__u64 pc, __u64 entry)
{
	for (__u64 i = 0; i < HOTSPOT_MAX_FRAME_BUILDING; i++) {
		if (entry + 4 * i >= pc)
			return false;
		if ((hotspot_instruction(entry + 4 * i) & ARM64_SP_MASK) == ARM64_SET_FP)
			break;
	}
	return true;
}

/* For a pc after the prologue. */
UNWIND_INLINE __u64 hotspot_body_shape(__u64 pc, __u64 frame_bytes)
{
	__u32 code = hotspot_instruction(pc);

	if (code == ARM64_POP_RECORD)
		return HOTSPOT_FRAME_ONLY_FP;
	if (hotspot_has_left_frame(pc))
		return HOTSPOT_PARTIAL(hotspot_sp_change(code, ARM64_ADD_SP));
	if (hotspot_is_ending_wrapper(pc))
		return HOTSPOT_FRAME_NONE;
	/* The slow path of a poll at a return begins with adr x8, and stores that in the thread. */
	if ((code & 0x9f00001f) == 0x10000008 &&
	    (hotspot_instruction(pc + 4) & 0xffc003ff) == 0xf9000388 &&
	    hotspot_is_jump(hotspot_instruction(pc + 8)))
		return HOTSPOT_FRAME_NONE;
	return HOTSPOT_FRAME_WHOLE;
}

/* Compiled code pushes two words around a call of the VM, and pops them just after it. */
UNWIND_INLINE __u64 hotspot_bytes_to_pop(__u64 pc, __u64 frame_bytes)
{
	if (hotspot_instruction(pc) == ARM64_BLR_X8)
		pc += 4;
	if (hotspot_instruction(pc + 4) == ARM64_POP_RECORD) /* the epilogue */
		return 0;
	return hotspot_sp_change(hotspot_instruction(pc), ARM64_ADD_SP);
}

/* How far a stub whose fp is still the caller's has moved sp. */
UNWIND_INLINE __u64 hotspot_stub_height(__u64 pc)
{
	return hotspot_instruction(pc - 4) == ARM64_PUSH_RECORD ? 16 : 0;
}

/* Where the call that ends at pc goes, or 0 if the instructions do not tell. */
WALK_FUNCTION __u64 hotspot_call_target(__u64 pc)
{
	__u64 call = hotspot_instruction(pc - 4), target, first, second, third;

	if (call >> 26 == 0x25) { /* bl, perhaps to ldr x8, 8; br x8 and an address */
		target = pc - 4 + ((__s64)(call << 38) >> 36);
		return hotspot_word(target) == 0xd61f010058000048 ? hotspot_word(target + 8)
								  : target;
	}
	if ((call & 0xfffffc1f) != 0xd63f0000) /* blr */
		return 0;
	first = hotspot_instruction(pc - 16);
	second = hotspot_instruction(pc - 12);
	third = hotspot_instruction(pc - 8);
	if (hotspot_is_adrp(second)) { /* adrp; add */
		__u64 pages = (second >> 5 & 0x7ffff) << 2 | (second >> 29 & 3);

		return ((pc - 12) & -4096ULL) + ((__s64)(pages << 43) >> 31) +
		       (third >> 10 & 0xfff);
	}
	if (first >> 21 != 0x694) /* movz; movk; movk */
		return 0;
	return (first >> 5 & 0xffff) | (second >> 5 & 0xffff) << 16 | (third >> 5 & 0xffff) << 32;
}
