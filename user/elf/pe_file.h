/*
 * A .NET assembly, which is a PE file, and which nobody vouches for. Most of a large one is never
 * needed, so its parts are read when they are first asked for.
 */
#pragma once

#include "base/cursor.h"

#define PE_MAX_BYTES (256 << 20)
#define PE_MAX_SECTIONS 96
#define PE_CHUNK_BYTES (64 << 10)

/* .NET marks precompiled code for Linux by changing bits of the machine's number. */
#define PE_LINUX_X86_64 (0x8664 ^ 0x7b79)
#define PE_LINUX_ARM64 (0xaa64 ^ 0x7b79)

struct pe_section {
	uint32_t rva; /* its address, from where the file is loaded */
	uint32_t file_off;
	uint32_t size;
	bool is_code;
};

struct pe_range {
	uint32_t rva, size;
};

struct pe_file {
	int fd;
	size_t size;
	uint8_t *bytes; /* room for all of the file */
	bool has_chunk[PE_MAX_BYTES / PE_CHUNK_BYTES];
	int read_error; /* of the last read that failed; or 0 */
	uint16_t machine;
	VEC(struct pe_section) sections;
	struct pe_range debug_directory, metadata, precompiled_header;
};

/*
 * *pe begins zeroed, and is freed by the caller in any case. fd must outlive it. -ENOEXEC if the
 * file is no assembly, or is larger than the limit.
 */
int pe_file_open(int fd, struct pe_file *pe);
void pe_file_free(struct pe_file *pe);

/* The file's size unless all of the range is in one section. */
uint64_t pe_file_off(const struct pe_file *pe, struct pe_range range);

/* These give failed cursors if the file lacks the bytes. They are valid as long as pe is. */
struct cursor pe_read(struct pe_file *pe, uint64_t file_off, uint64_t size);
struct cursor pe_read_range(struct pe_file *pe, struct pe_range range);

/* Replaces *bytes, for what is needed only once. Stops at the end of the file. */
void pe_copy(struct pe_file *pe, uint64_t file_off, uint64_t max_size, byte_vec *bytes);

static inline struct pe_range pe_take_range(struct cursor *c)
{
	uint32_t rva = cursor_u32(c);

	return (struct pe_range){ rva, cursor_u32(c) };
}
