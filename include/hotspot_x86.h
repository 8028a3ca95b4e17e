/*
 * What the instructions around a pc say of a frame in HotSpot's x86-64 code. Instructions are
 * compared as little-endian numbers, so their first byte is the last two digits.
 */
#pragma once

#include "hotspot_process.h"

/* The interpreter's registers, and where its frame has the second. */
#define HOTSPOT_THREAD 15
#define HOTSPOT_BYTECODE 13
#define HOTSPOT_METHOD UNWIND_BX /* only as a method is entered */
#define HOTSPOT_SLOT_BYTECODE(version) ((version) == 8 ? -7 : -8)

#define HOTSPOT_MAX_PROLOGUE 128
#define HOTSPOT_MAX_POPS 64 /* instructions, enough to restore every register */

#define X86_PUSH_RBP 0x55
#define X86_POP_RBP 0x5d
#define X86_POP_TO_MEMORY 0x8f48
#define X86_RET 0xc3
#define X86_CALL 0xe8
#define X86_LEAVE_POP_R13 0x5d41c9
#define X86_MOV_RSP_RBP 0xec8b48
#define X86_SUB_RSP_8 0xec8348 /* and 8 bits */
#define X86_SUB_RSP_32 0xec8148
#define X86_ADD_RSP_8 0xc48348
#define X86_ADD_RSP_32 0xc48148
#define X86_MOV_TO_REGISTER 0x8b48
#define X86_AT_RSP 0x2404 /* the operand; by its mode, an offset of 0, 1 or 4 bytes follows */
#define X86_VZEROUPPER 0x77f8c5
#define X86_MOVABS_R10 0xba49
#define X86_CALL_R10 0xd2ff41

/* The caller's sp, as an interpreted method or an adapter is entered. */
UNWIND_INLINE __u64 hotspot_sender_sp(const struct walk *w, const struct hotspot_walk *jvm)
{
	return w->unwind.regs[13];
}

/* The return address, if nothing has been pushed since the call. */
UNWIND_INLINE __u64 hotspot_fresh_return(const struct walk *w)
{
	return hotspot_word(w->unwind.regs[UNWIND_SP]);
}

/* Compiled code calls with sp aligned. */
UNWIND_INLINE bool hotspot_may_have_no_frame(const struct walk *w)
{
	return w->unwind.regs[UNWIND_SP] % 16;
}

UNWIND_INLINE bool hotspot_is_sub_rsp(__u64 code)
{
	return (code & 0xffffff) == X86_SUB_RSP_8 || (code & 0xffffff) == X86_SUB_RSP_32;
}

/*
 * For a pc in the prologue that begins at `entry`. After checks that leave the stack alone, it is
 * one of these, and then perhaps a barrier:
 *
 *   push %rbp;  [mov %rsp,%rbp;]  sub $n,%rsp          sub $n,%rsp;  mov %rbp,m(%rsp)
 */
WALK_FUNCTION __u64 hotspot_prologue_shape(__u64 pc, __u64 entry, __u64 frame_bytes)
{
	__u64 next = hotspot_read(pc, 4), before = hotspot_read(pc - 4, 4);

	if (next == 0x246c8948 || next == 0x24ac8948) /* mov %rbp,m(%rsp) */
		return HOTSPOT_PARTIAL(frame_bytes);
	if ((next & 0xffffff) == X86_MOV_RSP_RBP && before >> 24 == X86_PUSH_RBP)
		return HOTSPOT_FRAME_ONLY_FP;
	if (hotspot_is_sub_rsp(next) && pc != entry &&
	    (before >> 24 == X86_PUSH_RBP || before >> 8 == X86_MOV_RSP_RBP))
		return HOTSPOT_FRAME_ONLY_FP;
	for (__u64 back = 4; back < HOTSPOT_MAX_PROLOGUE && pc - back >= entry; back++)
		if (hotspot_is_sub_rsp(hotspot_read(pc - back, 3)))
			return HOTSPOT_FRAME_WHOLE;
	return HOTSPOT_FRAME_NONE;
}

/* Whether `add $(frame_bytes - 16),%rsp` ends at pc. */
UNWIND_INLINE bool hotspot_follows_frame_pop(__u64 pc, __u64 frame_bytes)
{
	__u64 before = hotspot_word(pc - 8), size = frame_bytes - 16;

	return before >> 32 == (size << 24 | X86_ADD_RSP_8) ||
	       before >> 8 == (size << 24 | X86_ADD_RSP_32);
}

/* Whether the code polls for a safepoint and returns, in one of the ways that versions have. */
UNWIND_INLINE bool hotspot_is_returning(__u64 pc)
{
	__u64 code = hotspot_word(pc);

	if ((code & 0xffff) == X86_MOVABS_R10) {
		code = hotspot_word(pc + 10);
		/* The slow path of a poll at a return: mov %r10,m(%r15); jmp */
		if ((code & 0xff00000000ffffff) == 0xe90000000097894d)
			return true;
	} else if ((code & 0xffffff) == 0x978b4d || (code & 0xffffff) == 0xa73b49) {
		code = hotspot_word(pc + 7); /* mov m(%r15),%r10 or cmp m(%r15),%rsp */
	} else if ((code & 0xffffff) == 0x578b4d || (code & 0xffffff) == 0x673b49) {
		code = hotspot_word(pc + 4); /* the same, with 8 bits */
	}
	return (__u8)code == X86_RET || (__u32)code == 0xc3028541 || /* test %eax,(%r10) */
	       (code & 0xff00000000ffff) == 0xc3000000000585 ||	     /* test %eax,m(%rip) */
	       (code & 0xff00000000ffff) == 0xc300000000870f;	     /* ja */
}

/* For a pc after the prologue. An epilogue is `add $n,%rsp; pop %rbp`, or a native method's
 * `leave`. */
WALK_FUNCTION __u64 hotspot_body_shape(__u64 pc, __u64 frame_bytes)
{
	if (hotspot_is_returning(pc) || (hotspot_read(pc - 1, 1) == X86_POP_RBP &&
					 hotspot_follows_frame_pop(pc - 1, frame_bytes)))
		return HOTSPOT_FRAME_NONE;
	if (hotspot_read(pc, 1) == X86_POP_RBP && hotspot_follows_frame_pop(pc, frame_bytes))
		return HOTSPOT_FRAME_ONLY_FP;
	return HOTSPOT_FRAME_WHOLE;
}

/* The length of an instruction that loads a register from m(%rsp), or from rax. Otherwise 0. */
WALK_FUNCTION __u64 hotspot_decode_restore(__u64 code)
{
	/* Vector and mask registers have VEX or EVEX prefixes. */
	__u8 first = code, prefix = first == 0xc5 ? 2 : first == 0xc4 ? 3 : first == 0x62 ? 4 : 1;
	__u8 opcode = code >> 8 * prefix;
	__u64 operands = code >> 8 * (prefix + 1), mode = operands >> 6 & 3;

	if (prefix == 1 ? (code & 0xfffb) != X86_MOV_TO_REGISTER
			: opcode != 0x10 && opcode != 0x6f && opcode != 0x7e && opcode != 0x90)
		return 0;
	if (mode == 3)
		return prefix == 1 && !(operands & 7) ? 3 : 0;
	return (operands & 0xff07) == X86_AT_RSP ? prefix + 3 + mode * mode : 0;
}

/*
 * If an instruction only restores a register or frees stack: how much it frees, times 256, plus its
 * length. Otherwise 0.
 */
WALK_FUNCTION __u64 hotspot_decode_pop(__u64 pc, __u64 frame_bytes)
{
	__u64 code = hotspot_word(pc), length = 0, size = 0;

	if ((code & 0xf8) == 0x58)
		return 8 << 8 | 1;
	if ((code & 0xf8ff) == 0x5841)
		return 8 << 8 | 2;
	if ((code & 0xffffff) == X86_VZEROUPPER)
		return 3;
	if ((code & 0x80ffffff) == X86_ADD_RSP_8) {
		length = 4;
		size = code >> 24 & 0xff;
	} else if ((code & 0xffff0000ffffff) == X86_ADD_RSP_32) {
		length = 7;
		size = code >> 24 & 0xffff;
	} else {
		return hotspot_decode_restore(code);
	}
	if (size == frame_bytes - 16 && (__u8)(code >> 8 * length) == X86_POP_RBP)
		return 0; /* the epilogue */
	return size << 8 | length;
}

/* What the code at pc is about to pop. Collectors' barriers save registers below the frame. */
WALK_FUNCTION __u64 hotspot_bytes_to_pop(__u64 pc, __u64 frame_bytes)
{
	__u64 bytes = 0;

	for (int i = 0; i < HOTSPOT_MAX_POPS; i++) {
		__u64 pop = hotspot_decode_pop(pc, frame_bytes);

		if (!pop)
			break;
		pc += (__u8)pop;
		bytes += pop >> 8;
	}
	return bytes;
}

/* Where the call that ends at pc goes, or 0 if the instructions do not tell. */
WALK_FUNCTION __u64 hotspot_call_target(__u64 pc)
{
	__u64 code = hotspot_word(pc - 8);

	if (code >> 40 == X86_CALL_R10 && hotspot_read(pc - 13, 2) == X86_MOVABS_R10)
		return hotspot_word(pc - 11);
	return (__u8)(code >> 24) == X86_CALL ? pc + (__s32)(code >> 32) : 0;
}
