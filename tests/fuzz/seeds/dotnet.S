/*
 * A whole .NET assembly, to be cut out with `objcopy -O binary`: metadata, precompiled code, and an
 * embedded PDB. Addresses are the same as offsets in the file. With ARM64 the code is for that.
 */
#define AT(label) (label - file)
#define RANGE(label) .long AT(label), label##_end - label
#define STRING(label) (label - strings)
#define BLOB(label) (label - blobs)
#define STREAM(root, label, name) .long label - root, label##_end - label; .asciz name; .balign 4
#define ROOT(nr_streams) .ascii "BSJB"; .long 0, 0, 4, 0; .short 0, nr_streams
#ifdef ARM64
#define MACHINE 0xaa64
#define FUNCTION(start, end, info) .long AT(start), AT(info)
#else
#define MACHINE 0x8664
#define FUNCTION(start, end, info) .long AT(start), AT(end), AT(info)
#endif

	.data
file:	.ascii "MZ"
	.org 0x3c
	.long AT(pe)
pe:	.ascii "PE\0\0"
	.short MACHINE ^ 0x7b79, 1, 0, 0, 0, 0, 0, 0, sections - optional, 0
optional:
	.short 0x20b
	.org optional + 112 + 6 * 8
	RANGE(debug)
	.org optional + 112 + 14 * 8
	RANGE(cli)
sections:
	.ascii ".text\0\0\0"
	.long end - text, AT(text), end - text, AT(text), 0, 0, 0, 0x60000020

	.org 0x180
text:
#ifdef ARM64
lambda:	.skip 14 * 4
handler:
	.skip 8 * 4
instance:
	.skip 4
framed:	.long 14 | 2 << 22 | 1 << 27 /* two epilogues, of which the second begins by setting sp */
	.long 4 | 1 << 22, 9
	.byte 0xe1, 0xe3, 0x83, 0xe4 /* mov fp, sp; another; stp fp, lr, [sp, -32]! */
in_handler:
	.long 8 | 1 << 21 | 2 << 27 /* it ends in an epilogue */
	.byte 0xe6, 0xca, 0x02, 0x03 /* stp fp, lr, [sp, 32]; stp x27, x28, [sp, 16]; sub sp, sp, 48 */
	.long 0xe4e4e4e4
frameless:
	.long 1 | 1 << 27, 0xe4e4e4e4
#else
lambda:	push %rbp
	push %rbx
	sub $8, %rsp
	nop
	add $8, %rsp
	pop %rbx
	pop %rbp
	ret
handler:
	ret
instance:
	ret
code_end:
	.balign 4
framed:	.byte 1, 6, 3, 0, 6, 0x02, 2, 0x30, 1, 0x50
in_handler:
frameless:
	.byte 1, 0, 0, 0
#endif

	.balign 4
cli:	.long 72, 0
	RANGE(metadata)
	.org cli + 64
	RANGE(header)
cli_end:

header:	.long 0x525452, 9, 0, 4
	.long 102; RANGE(functions)
	.long 103; RANGE(methods)
	.long 105; RANGE(bounds)
	.long 109; RANGE(instances)
header_end:
functions:
	FUNCTION(lambda, handler, framed)
	FUNCTION(handler, instance, in_handler)
	FUNCTION(instance, code_end, frameless)
functions_end:
methods: /* the second method has the first function */
	.byte 16, 1, 8, 0
methods_end:
bounds: /* its code is IL 0 up to the nop, and then IL 4 */
	.byte 8, 1, 0, 0, 0x04, 0x02, 0x03, 0x76, 0
bounds_end:
instances: /* Shelf<__Canon>.Pick<int> has the third function */
	.byte 0, 2, 4, 0, 2, 0x44, 0x15, 0x12, 4, 1, 0x3e, 1, 1, 0x08, 8
instances_end:

	.balign 4
metadata:
	ROOT(2)
	STREAM(metadata, tables, "#~")
	STREAM(metadata, strings, "#Strings")
tables:	.quad 0, 1 << 0x02 | 1 << 0x06 | 1 << 0x29 | 1 << 0x2a, 0
	.long 2, 3, 1, 2
	.short 0, 0, STRING(shelf), STRING(shop), 0, 1, 1
	.short 0, 0, STRING(machine), 0, 0, 1, 3
	.short 0, 0, 0, 0, STRING(pick), 0, 1
	.short 0, 0, 0, 0, STRING(in_pick), 0, 1
	.short 0, 0, 0, 0, STRING(move_next), 0, 1
	.short 2, 1
	.short 0, 0, 1 << 1, STRING(t)
	.short 0, 0, 1 << 1 | 1, STRING(u)
tables_end:
strings: .byte 0
shop:	.asciz "Shop"
shelf:	.asciz "Shelf`1"
machine: .asciz "<<Total>g__Add|1_0>d"
pick:	.asciz "Pick"
in_pick: .asciz "<Pick>b__0_1"
move_next: .asciz "MoveNext"
t:	.asciz "T"
u:	.asciz "U"
strings_end:
metadata_end:

debug:	.long 0, 7, 0, 2, named_end - named, AT(named), AT(named)
	.long 0, 0, 0, 17, embedded_end - embedded, AT(embedded), AT(embedded)
debug_end:
named:	.ascii "RSDS0123456789abcdef\0\0\0\0C:\\src\\Shop.pdb\0"
named_end:
	.balign 4
	.skip 3 /* so that the PDB is aligned */
embedded:
	.ascii "MPDB"
	.long pdb_end - pdb
	.byte 1 /* deflate's last block, which is not compressed */
	.short pdb_end - pdb, 0xffff - (pdb_end - pdb)
pdb:	ROOT(3)
	STREAM(pdb, id, "#Pdb")
	STREAM(pdb, pdb_tables, "#~")
	STREAM(pdb, blobs, "#Blob")
id:	.ascii "0123456789abcdef"
	.long 7
id_end:
pdb_tables:
	.quad 0, 1 << 0x30 | 1 << 0x31, 0
	.long 1, 3
	.short BLOB(path), 0, 0, 0
	.short 0, 0, 1, BLOB(points), 0, 0
pdb_tables_end:
blobs:	.byte 0
path:	.byte 3, 0x5c, BLOB(directory), BLOB(source)
directory: .ascii "\3src"
source:	.ascii "\7Shop.cs"
points: /* IL 0 is line 10, IL 2 is hidden, and IL 4 is line 8 */
	.byte 14, 0, 0, 0, 1, 10, 1, 2, 0, 0, 2, 0, 1, 0x7d, 0
blobs_end:
pdb_end:
embedded_end:
end:
