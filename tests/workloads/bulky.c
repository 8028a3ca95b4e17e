/* A library with a megabyte of unwind rows, in which a caller works or waits for ever. */
#include <unistd.h>

__asm__(".text; .cfi_startproc\n"
	".rept 125000; push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8; .endr\n"
	"ret; .cfi_endproc");

void work(int waits);

void work(int waits)
{
	for (volatile unsigned long count = 0;; count++)
		if (waits)
			sleep(1000);
}
