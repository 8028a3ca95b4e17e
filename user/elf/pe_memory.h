/*
 * Lets the decoders in include/, which read a process's memory, read a struct pe_file instead.
 * Their addresses are then offsets in the file.
 */
#pragma once

#include "elf/pe_file.h"
#include "unwind_state.h"

static inline int unwind_read(const void *pe, __u64 file_off, void *to, __u32 size)
{
	const uint8_t *bytes = pe_read((struct pe_file *)pe, file_off, size).data;

	if (bytes)
		memcpy(to, bytes, size);
	return !bytes;
}
