/*
 * The memory of fuzz_dotnet.c, to be cut out with `objcopy -O binary`: a method of .NET 8 with a
 * handler, which has called itself. With ARM64 it is for that machine.
 */
#define AT(label) (label - memory)

	.data
memory:	.quad MODE, AT(map), AT(call), 0, AT(call)
	/* Every level leads to itself, and then serves as the fragment. */
map:	.quad AT(map), 0, 1 << 16, AT(section)
section: .quad 0, 0, 2, 0, 0, AT(heap)
heap:	.quad 0, 0, 0, 0, 0, AT(nibbles)
nibbles: .long 0, 1 << 28, 0, 0
chunk:	.quad AT(chunk), 0, 0
method:	.short 1, 0, 0, 0
	.org 0xf8
	.quad AT(header)
#ifdef ARM64
code:	.long 0, 0x94000000
call:	.long 0, 0
handler: .long 0, 0
header:	.quad AT(bounds), 0, 0, AT(method)
	.long 2, AT(code), AT(codes), AT(handler), AT(codes)
codes:	.long 4 | 1 << 22 | 1 << 27, 2, 0xe4e4e481
#else
code:	push %rbp
	call code
call:	pop %rbp
	ret
handler: ret
	.balign 8
header:	.quad AT(bounds), 0, 0, AT(method)
	.long 2, AT(code), AT(handler), AT(codes), AT(handler), AT(header), AT(codes)
codes:	.byte 1, 1, 1, 0, 1, 0x50
#endif
bounds:	.byte 0, 0x04, 0x02, 0x03, 0x72, 0
