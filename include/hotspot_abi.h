/* The types of HotSpot's walker (hotspot_walk.h), and what it exchanges with user/runtime/. */
#pragma once

#include "walk_hash.h"

#define HOTSPOT_TEXT_BYTES 256 /* of the name of a class, a method or a source file */
#define HOTSPOT_LINES_BYTES 4096
#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_MAX_INLINED 64 /* methods in one compiled frame */
#define HOTSPOT_MAX_ENTRIES 64
#define HOTSPOT_NO_BYTECODE 0xffffffffU

/* Entries of the JVM's tables of fields and of types, as words. See hotspot_hash_entry(). */
#define HOTSPOT_ENTRY_WORDS 6

/*
 * Where a part of a blob of code begins: at a pointer, plus a 32-bit offset. Both are fields of the
 * blob, and 0 is none. With no pointer, the offset counts from the blob.
 */
struct hotspot_part {
	__u32 pointer, offset;
};

/* The offsets of fields and the sizes of types in one libjvm.so, and its variables' addresses. */
struct hotspot_layout {
	__u32 version_vaddr, interpreter_vaddr;
	__u32 heaps_vaddr, only_heap_vaddr; /* the second is for Java 8 */
	__u32 array_length, array_data;
	__u32 queue_start, queue_size;
	__u32 heap_memory, heap_map, heap_shift, space_start, space_end;
	__u32 block_bytes, block_is_used;
	__u32 blob_name, blob_frame_words, blob_frame_complete;
	__u32 blob_method, blob_compile_id, blob_osr_entry, blob_original_pc;
	struct hotspot_part code, stubs, deopt_handler, deopt_handle_handler;
	struct hotspot_part pcs, pcs_end, scopes, metadata;
	__u32 pc_bytes, pc_offset, pc_scope;
	__u32 method_const, method_entry;
	__u32 const_bytes, const_words, const_pool, const_flags, const_code_size, const_name;
	__u32 pool_bytes, pool_class;
	__u32 pool_file, class_file; /* one or the other */
	__u32 class_name;
	__u32 symbol_size, symbol_text;
};

struct hotspot_file {
	struct hotspot_layout layout;
	__u32 version;		  /* of Java */
	__u32 raw_version;	  /* what is at version_vaddr */
	__u32 exact_scopes_vaddr; /* of the flag DebugNonSafepoints; 0 if it was not found */
	__u32 nr_entries;
	/* The layout came from one process. Each other must have the same in these entries. */
	__u32 entry_vaddrs[HOTSPOT_MAX_ENTRIES];
	__u64 entries_hash;
};

/* A method, or a stub, which has only a name. Each of its four parts is padded to whole words. */
struct hotspot_code {
	__u16 class_size, name_size, file_size, lines_size;
	__u64 version;
	__u8 parts[3 * (HOTSPOT_TEXT_BYTES + 8) + HOTSPOT_LINES_BYTES + 8];
};

struct hotspot_heap {
	__u64 start, end;
	__u64 map;   /* a byte for each segment */
	__u64 shift; /* from segments to bytes */
};

/* A method of a compiled frame. */
struct hotspot_scope {
	__u32 method; /* an index in the blob's metadata, from 1 */
	__u32 bytecode;
};

/* The two lists hold the scopes of the points after and before the pc, innermost first. */
struct hotspot_scopes {
	struct hotspot_scope lists[2][HOTSPOT_MAX_INLINED];
	__u32 counts[2];
	__u32 offsets[2]; /* at which each list goes on in the blob's scopes; 0 at its end */
	__u64 start;	  /* of the blob's scopes */
	__u64 nr_read;	  /* of the following */
	__u8 bytes[16];
};

/* What is known of the JVM that this CPU has walked last. Addresses are the target's. */
struct hotspot_walk {
	__u64 process; /* 0 unless all of the next five members hold */
	struct hotspot_file file;
	__u64 load_bias;
	__u64 interpreter_start, interpreter_size_at;
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];

	__u64 interpreter_size; /* read at each sample, as it shrinks while the JVM starts */

	/* Of the current frame: */
	__u64 blob;
	__u64 compilation; /* a hash that no other compiled method has, in any process or epoch */
	__u64 function_id; /* of the method that was read last */
	__u64 java_caller; /* the pc to which the last Java frame returned */
	__u64 parts_size;  /* of the record so far */
	__u64 unread;	   /* the last address that might hold something, and could not be read */
	struct hotspot_scopes scopes;
};

/* This walker adds nothing after the native walk. */
struct hotspot_state {
	__u64 unused;
};

/*
 * An entry has two names, two words that do not matter here, an offset or a size, and one more
 * pointer. With load_bias taken off the pointers, it is the same in every process.
 */
UNWIND_INLINE __u64 hotspot_hash_entry(__u64 hash, const __u64 entry[HOTSPOT_ENTRY_WORDS],
				       __u64 load_bias)
{
	hash = hash_add(hash, entry[0] - load_bias);
	hash = hash_add(hash, entry[1] ? entry[1] - load_bias : 0);
	return hash_add(hash_add(hash, entry[4]), entry[5] ? entry[5] - load_bias : 0);
}

/*
 * Adds one byte of a number in HotSpot's UNSIGNED5 to *value, and returns whether more follow. From
 * Java 20 no byte is zero.
 */
UNWIND_INLINE int hotspot_add_digit(__u32 *value, __u32 byte, __u32 nth, __u64 version)
{
	*value += (byte - (version >= 20)) << 6 * nth;
	return byte >= 192 && nth < 4;
}
