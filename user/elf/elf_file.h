/*
 * An ELF file that nobody vouches for. Its contents are read with pread(), never mapped,
 * so it may be truncated or rewritten at any time.
 */
#pragma once

#include <elf.h>

#include "base/cursor.h"

#define ELF_MAX_SECTIONS 65536
#define ELF_MAX_SEGMENTS 256
#define ELF_WARNING_BYTES 160
#define ELF_MAX_TABLE_BYTES (256 << 20) /* of one table of symbols, strings or rules */

struct elf_segment {
	uint64_t vaddr;
	uint64_t file_off;
	uint64_t size; /* in the file */
	uint32_t type;
	uint32_t flags;
	uint64_t memory_size;
	uint64_t alignment;
};

struct elf_section {
	const char *name;
	uint64_t vaddr;
	uint64_t file_off;
	uint64_t size;
	uint64_t flags;
	uint64_t entry_size;
	uint32_t type;
	uint32_t link;
};

struct elf_file {
	int fd;
	uint64_t size;
	uint64_t entry;
	unsigned int word_size;
	bool is_arm64; /* or else x86 */
	VEC(struct elf_segment) segments;
	VEC(struct elf_section) sections;
	byte_vec section_names;
	byte_vec dynamic;
	int read_error;	    /* of the last read that the file system failed; or 0 */
	const char *damage; /* the first fault that any reader met, as a static phrase; or NULL */
	char warning[ELF_WARNING_BYTES]; /* why a sound file will lack some names; or empty */
	byte_vec missing_supplement;	 /* the ID of a dwz file that was looked for in vain */
};

/*
 * Opens a file that a process has mapped as code. Takes fd, even on failure. -EBADMSG if its header
 * is damaged, and -ENOTSUP if it is for neither x86 nor arm64.
 *
 * -ENOEXEC if it is to be treated as generated code: it is not ELF, or is a relocatable object.
 * Those have no segments or addresses, and only runtimes that compile ahead of time map them.
 */
int elf_file_open(int fd, struct elf_file **ret);

/* The same for a file of debug information, which may be a relocatable object. */
int elf_file_open_debug(int fd, struct elf_file **ret);

void elf_file_free(struct elf_file *elf);
DEFINE_CLEANUP(struct elf_file *, elf_file_free)

/* Sets elf->damage, unless it is set. Returns -EBADMSG. */
int elf_note_damage(struct elf_file *elf, const char *what);

/* Sets elf->warning, unless it is set. */
void elf_warn(struct elf_file *elf, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* NULL if absent, or if it has no bytes in this file. */
const struct elf_section *elf_find_section(const struct elf_file *elf, const char *name);
const struct elf_segment *elf_find_segment(const struct elf_file *elf, uint32_t type);

/* The loadable segment with these flags that holds vaddr, or NULL. */
const struct elf_segment *elf_segment_at(const struct elf_file *elf, uint64_t vaddr,
					 uint32_t flags);

/* The value of a tag of the dynamic section, or 0. */
uint64_t elf_dynamic(const struct elf_file *elf, int64_t tag);

/* These replace *bytes. Failure leaves it empty, and is noted as damage. */
int elf_read(struct elf_file *elf, uint64_t file_off, uint64_t size, byte_vec *bytes);
/* Stops at the end of the segment. */
int elf_read_vaddr(struct elf_file *elf, uint64_t vaddr, uint64_t max_size, byte_vec *bytes);

/* The GNU build ID; empty if there is none. The caller frees it. */
byte_vec elf_build_id(struct elf_file *elf);

/* In hexadecimal. Both give an empty text for an ID that does not fit in `size` bytes. */
void elf_build_id_text(struct elf_file *elf, char *text, size_t size);
void elf_id_text(const byte_vec *id, char *text, size_t size);
