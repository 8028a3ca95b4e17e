/*
 * odd_frames MODE: spins in main;caller;MODE, whose frame is laid out as in some real library.
 * The caller is found by its frame pointer, which each mode overwrites or leaves as it is.
 */
#include <alloca.h>
#include <string.h>

#include "assembly.h"
#include "workload.h"

/* A loop that may end, so that the code after it counts. */
#ifdef __aarch64__
#define SPIN "1: cbnz x0, 1b;"

/* gcc's frame for SVE's vectors: CFA = sp + 16 * VG + 32, and the record is at sp. */
FUNCTION(scalable,
	 ".arch armv8-a+sve; addvl sp, sp, #-2; sub sp, sp, #32; stp x29, x30, [sp];"
	 ".cfi_escape 0x0f,10,0x8f,0,0x92,46,0,0x40,0x1e,0x23,32,0x22;"
	 ".cfi_escape 0x10,29,2,0x8f,0, 0x10,30,2,0x8f,8; mov x29, #0; mov x30, #0;" SPIN);

/* OCaml's fibers: CFA = **sp + 16 */
FUNCTION(two_loads, "stp x29, x30, [sp, #-16]!; .cfi_offset x29, -16; .cfi_offset x30, -8;"
		    "mov x1, sp; sub x2, sp, #8; stp x2, x1, [sp, #-16]!;"
		    ".cfi_escape 0x0f,6,0x8f,0,6,6,0x23,16; mov x29, #0; mov x30, #0;" SPIN);

FUNCTION(inner, SPIN);
FUNCTION(kept_register,
	 "stp x21, x30, [sp, #-16]!; mov x21, sp; .cfi_def_cfa x21, 16;"
	 ".cfi_offset x21, -16; .cfi_offset x30, -8; sub sp, sp, #64; bl inner; nop");

/* gcc's frame of 64 KB, whose record is at the bottom; and the same with alloca(). */
#define LARGE_FRAME                                                          \
	"sub sp, sp, #65536; .cfi_def_cfa_offset 65536; stp x29, x30, [sp];" \
	".cfi_offset x29, -65536; .cfi_offset x30, -65528; mov x30, #0;"
FUNCTION(large, LARGE_FRAME "mov x29, #0;" SPIN);
FUNCTION(large_and_variable,
	 LARGE_FRAME "mov x29, sp; .cfi_def_cfa_register x29; sub sp, sp, #64;" SPIN);

#define MODES(X)         \
	X(scalable)      \
	X(two_loads)     \
	X(kept_register) \
	X(large)         \
	X(large_and_variable)
#else
#define SPIN "1: test %rdi, %rdi; jnz 1b;"
#define SAVE_FP "push %rbp; .cfi_offset rbp, -16; xor %ebp, %ebp;"

/* OpenSSL's Montgomery multiplication: CFA = *(sp + 8 + r9 * 8) + 16 */
FUNCTION(indexed, SAVE_FP "mov %rsp, %rax; sub $64, %rsp; mov $5, %r9d; mov %rax, 8(%rsp,%r9,8);"
			  ".cfi_escape 0x0f,10,0x77,8,0x79,0,0x38,0x1e,0x22,6,0x23,16;" SPIN);

/* OCaml's fibers: CFA = **sp + 16 */
FUNCTION(two_loads, SAVE_FP "push %rsp; push %rsp; .cfi_escape 0x0f,6,0x77,0,6,6,0x23,16;" SPIN);

/* libgcrypt, twice: rbp is at sp + 8 in an aligned frame, or in r11. */
FUNCTION(saved_at_sp, "mov %rsp, %rax; and $-64, %rsp; push %rbp; push %rax; xor %ebp, %ebp;"
		      ".cfi_escape 0x0f,5,0x77,0,6,0x23,8, 0x10,6,2,0x77,8;" SPIN);
FUNCTION(saved_in_register, "mov %rbp, %r11; .cfi_register rbp, r11; xor %ebp, %ebp;" SPIN);

/* GHC's StgRun: the CFA is sp, and the caller's sp is sp + 48. */
FUNCTION(other_sp, "sub $40, %rsp; .cfi_def_cfa_offset 0; .cfi_offset rip, 40;"
		   ".cfi_escape 0x16,7,2,0x77,48;" SPIN);

FUNCTION(inner, SPIN "ret");
FUNCTION(kept_register, "push %r13; .cfi_offset r13, -16; mov %rsp, %r13; .cfi_def_cfa r13, 16;"
			"and $-64, %rsp; call inner; nop");

/* With no rules: BLAKE3, the two forms of FFmpeg's x86inc, and libjpeg-turbo. */
BARE_FUNCTION(late_frame,
	      "push %r15; push %rbp; mov %rsp, %rbp; sub $72, %rsp; and $-64, %rsp;" SPIN
	      "mov %rbp, %rsp; pop %rbp; pop %r15; ret");
BARE_FUNCTION(aligned_by_register, "push %r14; mov %rsp, %r14; and $-32, %rsp; sub $64, %rsp;"
				   "call inner; mov %r14, %rsp; pop %r14; ret");
BARE_FUNCTION(aligned_by_slot, "mov %rsp, %rax; and $-32, %rsp; sub $64, %rsp; mov %rax, 32(%rsp);"
			       "xor %eax, %eax;" SPIN "mov 32(%rsp), %rsp; ret");
BARE_FUNCTION(aligned_under_fp, "push %rbp; mov %rsp, %rax; sub $4, %rsp; and $-32, %rsp;"
				"mov %rax, (%rsp); mov %rsp, %rbp; lea -64(%rbp), %rsp;"
				"xor %eax, %eax;" SPIN "mov %rbp, %rsp; pop %rsp; pop %rbp; ret");

/* CFA = sp + 8 + (sp ^ sp) */
FUNCTION(unsupported, ".cfi_escape 0x0f,8,0x77,8,0x77,0,0x77,0,0x27,0x22;" SPIN);

#define MODES(X)               \
	X(indexed)             \
	X(two_loads)           \
	X(saved_at_sp)         \
	X(saved_in_register)   \
	X(other_sp)            \
	X(kept_register)       \
	X(late_frame)          \
	X(aligned_by_register) \
	X(aligned_by_slot)     \
	X(aligned_under_fp)    \
	X(unsupported)
#endif

#define DECLARE(mode) void mode(void *not_null);
MODES(DECLARE)

static FRAME void caller(void (*function)(void *), size_t bytes)
{
	function(alloca(bytes));
}

int main(int argc, char **argv)
{
	check(argc == 2);
#define TRY(mode)                        \
	if (strcmp(argv[1], #mode) == 0) \
		caller(mode, strlen(argv[1]));
	MODES(TRY)
	return EXIT_FAILURE;
}
