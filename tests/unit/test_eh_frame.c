#include "fixture.h"

/* Byte 6 is no instruction of x86-64, so only the tables can give these functions a rule. */
#define PAIR                                                                \
	WITH_CFI("one", ".byte 6; .cfi_def_cfa_offset 32; in_one: .byte 6") \
	WITH_CFI("two", ".byte 6; .cfi_def_cfa_offset 48; in_two: .byte 6")

TEST(cfi_follows_a_prologue_and_an_early_return)
{
	fixture_build("",
		      WITH_CFI("f",
			       "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp,-16\n"
			       "pushed: mov %rsp,%rbp; .cfi_def_cfa_register rbp\n"
			       "push %rbx; .cfi_offset rbx,-24\n"
			       "body: .fill 300,1,0x90; .cfi_remember_state\n"
			       "leave; .cfi_def_cfa rsp,8; .cfi_restore rbp; .cfi_restore rbx\n"
			       "left: ret; .cfi_restore_state\n"
			       "again: ud2"),
		      "after: .byte 6");
	assert_rule("f", "sp+8");
	assert_rule("pushed", "sp+16 fp@-16");
	assert_rule("body", "fp+16 fp@-16 bx@-24");
	assert_rule("left", "sp+8");
	assert_rule("again", "fp+16 fp@-16 bx@-24");
	assert_rule("after", "none");
}

TEST(cfi_tells_where_the_return_address_is)
{
	fixture_build("", WITH_CFI("root", ".cfi_undefined rip; nop"),
		      WITH_CFI("vfork", ".cfi_def_cfa_offset 0; .cfi_register rip,rdi; nop"),
		      WITH_CFI("moved", ".cfi_offset rip,-32; .cfi_register rbp,r9; nop"));
	assert_rule("root", "end");
	assert_rule("vfork", "sp+0 ra=di");
	assert_rule("moved", "sp+8 ra@-32 fp=r9");
}

TEST(cfi_expressions_of_compilers_and_linkers_are_understood)
{
	fixture_build(
		"", WITH_CFI("realigned", ".cfi_escape 0x0f,3,0x76,0x78,6, 0x10,6,2,0x76,0; nop"),
		WITH_CFI("openssl", ".cfi_escape 0x0f,5,0x77,16,6,0x23,8; nop"),
		WITH_CFI(
			"plt",
			".cfi_escape 0x0f,11,0x77,8,0x80,0,0x3f,0x1a,0x3b,0x2a,0x33,0x24,0x22; nop"),
		WITH_CFI("restorer", ".cfi_signal_frame; .cfi_escape 0x0f,4,0x77,0xa0,1,6\n"
				     ".cfi_escape 0x10,16,3,0x77,0xa8,1; nop"));
	assert_rule("realigned", "*fp-8 fp@fp+0");
	assert_rule("openssl", "*sp+16,8");
	assert_rule("plt", "plt sp+8,11");
	assert_rule("restorer", "signal sp+160");
}

TEST(cfi_expressions_of_libraries_and_runtimes_are_understood)
{
	fixture_build(
		"",
		WITH_CFI("openssl",
			 ".cfi_escape 0x0f,10,0x77,8,0x79,0,0x38,0x1e,0x22,6,0x23,8; nop"),
		WITH_CFI("respelt",
			 ".cfi_escape 0x0f,11,0x38,0x79,1,0x33,0x24,0x77,0,0x22,6,0x22,0x96; nop"),
		WITH_CFI("ocaml", ".cfi_escape 0x0f,8,0x77,56,6,0x23,0,6,0x23,8; nop"),
		WITH_CFI("gcrypt", ".cfi_escape 0x0f,5,0x77,0,6,0x23,8, 0x10,6,2,0x77,8\n"
				   ".cfi_escape 0x10,3,2,0x77,16; nop"),
		WITH_CFI("ghc",
			 ".cfi_def_cfa_offset 0; .cfi_offset rip,40; .cfi_offset rbp,8\n"
			 ".cfi_escape 0x16,7,2,0x77,48; nop; .cfi_def_cfa_offset 8; shifted: nop"),
		WITH_CFI("longjmp",
			 ".cfi_def_cfa rdi,0; .cfi_register rsp,r8; .cfi_register rip,rdx\n"
			 ".cfi_register rbp,r9; .cfi_offset rbx,0; nop"),
		WITH_CFI("from_cfa",
			 ".cfi_escape 0x10,6,3,0x09,0xf0,0x22, 0x10,3,3,0x08,24,0x1c; nop"));
	assert_rule("openssl", "indexed r9+8,8");
	assert_rule("respelt", "indexed r9+8,8");
	assert_rule("ocaml", "**sp+56,8");
	assert_rule("gcrypt", "*sp+0,8 fp@sp+8 bx@sp+16");
	assert_rule("ghc", "sp+48 fp@-40");
	assert_rule("shifted", "sp+48 ra@+0 fp@-32");
	assert_rule("longjmp", "r8+0 ra=dx fp=r9 bx lost");
	assert_rule("from_cfa", "sp+8 fp@-16 bx@-24");
}

TEST(cfi_of_sve_frames_takes_the_length_of_a_vector)
{
	fixture_build(
		FOR_ARM64,
		WITH_CFI("gcc", ".cfi_escape 0x0f,10,0x8f,0,0x92,46,0,0x40,0x1e,0x23,32,0x22\n"
				".cfi_escape 0x10,29,2,0x8f,0, 0x10,30,2,0x8f,8; bl gcc"),
		WITH_CFI("clang",
			 ".cfi_escape 0x0f,12,0x8f,0,0x11,16,0x22,0x11,8,0x92,46,0,0x1e,0x22\n"
			 ".cfi_offset x30,-8; bl clang"));
	assert_rule("gcc", "sp+64 ra@-56 fp@-64");
	assert_rule("clang", "sp+32");
}

TEST(cfi_of_a_large_arm64_frame_counts_its_slots_from_the_bottom)
{
	fixture_build(FOR_ARM64,
		      WITH_CFI("near", ".cfi_def_cfa_offset 32768; .cfi_offset x29,-32768\n"
				       ".cfi_offset x30,-32760; bl near"),
		      WITH_CFI("far", ".cfi_def_cfa_offset 40000; .cfi_offset x29,-40000\n"
				      ".cfi_offset x30,-39992; bl far"),
		      WITH_CFI("middle", ".cfi_def_cfa_offset 80000; .cfi_offset x29,-40000\n"
					 ".cfi_offset x30,-39992; bl middle"));
	assert_rule("near", "sp+32768 ra@-32760 fp@-32768");
	assert_rule("far", "sp+40000 ra@sp+8 fp@sp+0");
	assert_rule("middle", "unsupported");
}

TEST(cfi_that_cannot_be_expressed_is_told_from_none)
{
	static const char *const labels[] = { "product",   "huge",     "three_loads",
					      "underflow", "overflow", "cut",
					      "saved_sp",  "restored", "beyond" };

	fixture_build(
		"-Wl,--traditional-format",
		WITH_CFI("product", ".cfi_escape 0x0f,4,0x77,8,0x32,0x1e; nop"),
		WITH_CFI("huge", ".cfi_def_cfa_offset 0x100000008; nop"),
		WITH_CFI("three_loads", ".cfi_escape 0x0f,5,0x77,8,6,6,6; nop"),
		WITH_CFI("underflow", ".cfi_escape 0x0f,3,0x77,8,0x22; nop"),
		WITH_CFI("overflow", ".cfi_escape 0x0f,10,48,48,48,48,48,48,48,48,0x77,8; nop"),
		WITH_CFI("cut", ".cfi_escape 0x0f,1,0x77; nop"),
		WITH_CFI("saved_sp", ".cfi_offset rsp,-16; nop"),
		WITH_CFI("unbalanced", "nop; .cfi_escape 0x0b; restored: nop"),
		WITH_CFI("unknown", "nop; .cfi_escape 0x3f; beyond: nop"));
	assert_rule("unbalanced", "sp+8");
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		assert_rule(labels[i], "unsupported");
}

TEST(cfi_of_32_bits_has_its_registers_translated)
{
	fixture_build("-m32", WITH_CFI("f", "push %ebp; .cfi_def_cfa_offset 8; .cfi_offset ebp,-8\n"
					    "mov %esp,%ebp; .cfi_def_cfa_register ebp; body: nop"));
	assert_rule("f", "sp+4");
	assert_rule("body", "fp+8 fp@-8");
}

TEST(debug_frame_serves_where_there_is_no_eh_frame)
{
	fixture_build("-gz", ".cfi_sections .debug_frame\n" PAIR);
	assert_rule("in_one", "sp+32");
	assert_rule("in_two", "sp+48");
}

TEST(eh_frame_is_found_without_section_headers)
{
	static const char *const flags[] = { "-Wl,--eh-frame-hdr", "-Wl,--no-eh-frame-hdr" };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		fixture_build(flags[i], PAIR);
		fixture_drop_sections("bare");
		fixture_load("bare");
		assert_rule("in_two", "sp+48");
	}
}

TEST(truncated_entry_is_rejected_and_earlier_ones_kept)
{
	const struct elf_file *elf = fixture_build("", PAIR)->elf;
	const struct elf_section *section = elf_find_section(elf, ".eh_frame");
	uint64_t size_at = (section - elf->sections.items) * sizeof(Elf64_Shdr) +
			   offsetof(Elf64_Shdr, sh_size);
	Elf64_Ehdr header;

	assert_int_equal(pread(elf->fd, &header, sizeof(header), 0), sizeof(header));
	for (uint64_t whole = section->size, size = whole - 1; size; size--) {
		const char *damage;

		fixture_patch("fixture", header.e_shoff + size_at, &size, sizeof(size));
		damage = binary_damage(fixture_load("fixture"));
		assert_rule("in_two", "none");
		if (size > whole - 16) {
			assert_string_equal(damage, "its .eh_frame is damaged");
			assert_rule("in_one", "sp+32");
		}
	}
}

TEST(cie_of_an_unknown_version_gives_no_rules)
{
	const struct elf_file *elf = fixture_build("", PAIR)->elf;

	fixture_patch("fixture", elf_find_section(elf, ".eh_frame")->file_off + 8, BYTES("\x09"));
	assert_non_null(binary_damage(fixture_load("fixture")));
	assert_rule("in_one", "none");
}

TEST(large_section_is_read_in_windows_with_its_cies_far_behind)
{
	struct binary *binary = fixture_build(
		"", ".rept 15000; .cfi_startproc; .byte 6; .cfi_endproc; .endr",
		WITH_CFI("longer_than_a_window",
			 ".rept 60000; .byte 6; .cfi_def_cfa_offset 16\n"
			 ".byte 6; .cfi_def_cfa_offset 24; .endr; at_its_end: .byte 6"),
		PAIR);

	assert_null(binary_damage(binary));
	assert_true(binary->code.pieces.count >= 15003);
	assert_rule("at_its_end", "sp+24");
	assert_rule("in_one", "sp+32");
	assert_rule("in_two", "sp+48");
}
