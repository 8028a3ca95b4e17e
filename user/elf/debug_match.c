#include "elf/debug_match.h"

#include <zlib.h>

#include "base/hash.h"
#include "base/map.h"
#include "elf/elf_symbols.h"
#include "elf/section.h"

#define MAX_CHECKSUMMED_BYTES (512 << 20) /* in one search */
#define STEP_BYTES (64 << 10)		  /* which stays in the CPU's cache */
#define MAX_COMPARED_NAME_BYTES 256

enum comparison {
	UNKNOWN,
	EQUAL,
	DIFFERENT
};

static enum comparison compare_build_ids(const struct debug_identity *identity,
					 struct elf_file *candidate)
{
	scoped(vec_free) byte_vec id = elf_build_id(candidate);

	if (!id.count || !identity->build_id.count)
		return UNKNOWN;
	if (id.count != identity->build_id.count)
		return DIFFERENT;
	return memcmp(id.items, identity->build_id.items, id.count) ? DIFFERENT : EQUAL;
}

static enum comparison compare_crc(struct debug_identity *identity, struct elf_file *candidate)
{
	scoped(vec_free) byte_vec piece = { 0 };
	uint32_t crc = 0;

	if (!identity->has_crc ||
	    candidate->size > MAX_CHECKSUMMED_BYTES - identity->checksummed_bytes)
		return UNKNOWN;
	identity->checksummed_bytes += candidate->size;
	for (uint64_t at = 0; at < candidate->size; at += STEP_BYTES) {
		if (elf_read(candidate, at, MIN(candidate->size - at, STEP_BYTES), &piece))
			return DIFFERENT;
		crc = crc32(crc, piece.items, piece.count);
	}
	return crc == identity->crc ? EQUAL : DIFFERENT;
}

/* Unlike elf_find_section(), also finds one whose bytes were left out, as in a debug file. */
static const struct elf_section *find_header(const struct elf_file *elf, const char *name)
{
	vec_for_each(section, &elf->sections)
		if (strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

/* Only those are compared that tools such as patchelf leave where they are. */
static bool sections_differ(const struct elf_file *program, const struct elf_file *candidate)
{
	static const char *const names[] = { ".text", ".plt", ".rodata", ".eh_frame" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct elf_section *ours = find_header(program, names[i]);
		const struct elf_section *theirs = find_header(candidate, names[i]);

		if (ours && theirs && (ours->vaddr != theirs->vaddr || ours->size != theirs->size))
			return true;
	}
	return program->word_size != candidate->word_size ||
	       program->is_arm64 != candidate->is_arm64;
}

/* Only an unstripped copy has code to compare. */
static enum comparison compare_code(struct elf_file *program, struct elf_file *candidate)
{
	const struct elf_section *ours = elf_find_section(program, ".text");
	const struct elf_section *theirs = elf_find_section(candidate, ".text");
	scoped(vec_free) byte_vec our_piece = { 0 }, their_piece = { 0 };

	if (!ours || !theirs)
		return UNKNOWN;
	for (uint64_t at = 0; at < MIN(ours->size, ELF_MAX_TABLE_BYTES); at += STEP_BYTES) {
		uint64_t size = MIN(ours->size - at, STEP_BYTES);

		if (elf_read(program, ours->file_off + at, size, &our_piece) ||
		    elf_read(candidate, theirs->file_off + at, size, &their_piece))
			return UNKNOWN;
		if (memcmp(our_piece.items, their_piece.items, size) != 0)
			return DIFFERENT;
	}
	return EQUAL;
}

/* Of the address and the name, less any version, which only .symtab spells out. */
static uint64_t hash_symbol(const struct symbols *symbols, const struct symbol *symbol)
{
	const char *name = symbols_text(symbols, symbol->name);
	size_t length = strnlen(name, MAX_COMPARED_NAME_BYTES);
	const char *version = memchr(name, '@', length);

	return hash_with_key(symbol->vaddr, name, version ? (size_t)(version - name) : length);
}

/* True if both files name some function, and have no name for it in common. */
static bool symbols_differ(struct elf_file *program, struct elf_file *candidate)
{
	struct function {
		uint64_t vaddr;
		enum comparison names;
	};
	scoped(map_free) struct map functions = MAP_OF(struct function, vaddr);
	scoped(map_free) struct map hashes = { .key_size = sizeof(uint64_t),
					       .entry_size = sizeof(uint64_t) };
	scoped(symbols_free) struct symbols symbols = { 0 };

	elf_symbols_add(&symbols, program);
	vec_for_each(symbol, &symbols.list) {
		if (!symbol->is_function)
			continue;
		map_insert(&functions, &symbol->vaddr, NULL);
		map_insert(&hashes, &(uint64_t){ hash_symbol(&symbols, symbol) }, NULL);
	}
	symbols_free(&symbols);
	if (functions.count)
		elf_symbols_add(&symbols, candidate);
	vec_for_each(symbol, &symbols.list) {
		struct function *function = map_find(&functions, &symbol->vaddr);

		if (function && symbol->is_function && function->names != EQUAL)
			function->names =
				map_find(&hashes, &(uint64_t){ hash_symbol(&symbols, symbol) })
					? EQUAL
					: DIFFERENT;
	}
	map_for_each(const struct function, function, &functions)
		if (function->names == DIFFERENT)
			return !candidate->damage && !program->damage;
	return false;
}

enum debug_match debug_match(struct debug_identity *identity, struct elf_file *candidate)
{
	enum comparison ids = compare_build_ids(identity, candidate), crc, code;

	if (ids == DIFFERENT)
		return MATCH_OTHER_BUILD_ID;
	crc = compare_crc(identity, candidate);
	if (ids == UNKNOWN && crc != EQUAL)
		return crc == UNKNOWN ? MATCH_NOTHING_IN_COMMON : MATCH_OTHER_CRC;
	/* Even with the right CRC: a tool that moves code may keep the link. */
	if (sections_differ(identity->program, candidate))
		return MATCH_OTHER_SECTIONS;
	if (crc == EQUAL)
		return MATCH_EXACT;
	code = compare_code(identity->program, candidate);
	if (code == DIFFERENT)
		return MATCH_OTHER_CODE;
	/* The link's CRC is not that of an unstripped copy. */
	if (code != EQUAL && crc == DIFFERENT)
		return MATCH_OTHER_CRC;
	if (symbols_differ(identity->program, candidate))
		return MATCH_OTHER_SYMBOLS;
	return MATCH_PLAUSIBLE;
}

const char *debug_match_describe(enum debug_match match)
{
	static const char *const phrases[] = {
		[MATCH_NOTHING_IN_COMMON] = "neither a build ID nor a CRC can be compared",
		[MATCH_OTHER_BUILD_ID] = "its build ID differs",
		[MATCH_OTHER_CRC] = "its CRC differs",
		[MATCH_OTHER_SECTIONS] = "its sections differ",
		[MATCH_OTHER_SYMBOLS] = "its symbols differ",
		[MATCH_OTHER_CODE] = "its code differs",
	};

	return match < ARRAY_SIZE(phrases) ? phrases[match] : "";
}
