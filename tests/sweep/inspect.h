/*
 * The commands of build/tests/inspect. Each takes an open file, whose path is arguments[-1]. A
 * check prints its counts as lines of "NAME NUMBER" and examples of its faults to stderr, and
 * leaves the verdict to its caller.
 */
#pragma once

#include "symbols/binary.h"

/* INTERPRETED RAW: the files that readelf --debug-dump=frames-interp and =frames write. */
void check_rules(struct elf_file *elf, char **arguments);

/* "symbols" or "stripped": what x86_flow_add() is told. Or "parts", for code_parts_derive(). */
void check_flow(struct elf_file *elf, char **arguments);

/* LISTING: the file that objdump --disassemble --insn-width=15 writes. */
void check_lengths(struct elf_file *elf, char **arguments);

/*
 * "mangled" or "demangled". Reads a hexadecimal address from each line of stdin, and prints a
 * line with the name, file and line of each of its frames, innermost first, between tabs.
 */
void print_names(struct elf_file *elf, char **arguments);

/* Ends the program. */
void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* Prints only the first $EXAMPLES, or ten. */
void show_example(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* arm64-rules and arm64-flow: as rules and flow, for an arm64 file on any machine. */
void check_arm64_rules(struct elf_file *elf, char **arguments);
void check_arm64_flow(struct elf_file *elf, char **arguments);
