/* The types of .NET's walker (dotnet_walk.h), and what it exchanges with user space. */
#pragma once

#include "unwind_rule.h"

#define DOTNET_NAME_BYTES 128 /* of a method that was made at run time */

/*
 * The frame of a method that the JIT has compiled has the code ID of its assembly's file. In place
 * of an offset it has a position: see dotnet_position().
 */
#define DOTNET_IS_POSITION (1ULL << 62)
#define DOTNET_NO_IL 0xffffffU /* as an offset in a method's IL */
#define DOTNET_MAX_ROW 0xffffffU
#define DOTNET_CHECKED_COUNT 0x7ffU
#define DOTNET_AGE_SHIFT 59
#define DOTNET_MAX_AGE 7

/*
 * `row` is the method's in the assembly's metadata. `nr_methods` is how many rows the runtime has
 * loaded: if the file has another number, it was written over, and its names are not this code's.
 */
UNWIND_INLINE __u64 dotnet_position(__u64 nr_methods, __u64 row, __u64 il_offset)
{
	return DOTNET_IS_POSITION | (nr_methods & DOTNET_CHECKED_COUNT) << 48 |
	       (row & DOTNET_MAX_ROW) << 24 | (il_offset < DOTNET_NO_IL ? il_offset : DOTNET_NO_IL);
}

/*
 * A row names compiled code only in the file as it was loaded, and the runtime keeps no copy or
 * checksum of that. So times must tell. A file that has changed since the process began is trusted
 * only if that change was its making: it came within a second of the file's birth, and the file is
 * younger than the process. BPF cannot see a birth, so a position says how old the process was at
 * the change, and the name table how old the file was.
 *
 * The process's age counts from its second thread, which the runtime starts before it loads the
 * program's assemblies.
 *
 * Both are in steps that double, from 16 ms. A process's age is rounded
 * down and a file's up. In a position, 0 says that there has been no change.
 */
UNWIND_INLINE __u64 dotnet_age_ms(__u64 age)
{
	return 8ULL << age;
}

/* To be added to a position. */
UNWIND_INLINE __u64 dotnet_process_age(__u64 changed_after_ms)
{
	__u64 age = changed_after_ms != 0;

	while (age < DOTNET_MAX_AGE && dotnet_age_ms(age + 1) <= changed_after_ms)
		age++;
	return age << DOTNET_AGE_SHIFT;
}

UNWIND_INLINE __u64 dotnet_age_of(__u64 position)
{
	return position >> DOTNET_AGE_SHIFT & DOTNET_MAX_AGE;
}

UNWIND_INLINE __u32 dotnet_row_of(__u64 position)
{
	return position >> 24 & DOTNET_MAX_ROW;
}

/* The offsets that are the same in every version, under the names of the runtime's description. */
enum {
	DOTNET_FRAGMENT_NEXT = 0, /* RangeSectionFragment */
	DOTNET_FRAGMENT_BEGIN = 8,
	DOTNET_FRAGMENT_END = 16,
	DOTNET_FRAGMENT_SECTION = 24,
	DOTNET_SECTION_FLAGS = 16, /* RangeSection */
	DOTNET_SECTION_HEAP = 40,
	DOTNET_HEAP_BASE = 32, /* CodeHeapListNode */
	DOTNET_HEAP_MAP = 40,
	DOTNET_HEADER_DEBUG_INFO = 0, /* RealCodeHeader */
	DOTNET_HEADER_METHOD = 24,
	DOTNET_HEADER_NR_FUNCTIONS = 32,
	DOTNET_HEADER_FUNCTIONS = 36,
	DOTNET_METHOD_ROW_END = 0, /* MethodDesc */
	DOTNET_METHOD_CHUNK_INDEX = 2,
	DOTNET_METHOD_FLAGS = 6,
	DOTNET_CHUNK_TYPE = 0, /* MethodDescChunk */
	DOTNET_CHUNK_ROW_START = 18,
	DOTNET_CHUNK_BYTES = 24,
	DOTNET_TYPE_MODULE = 24, /* MethodTable */
	DOTNET_ROW_END_BITS = 12,
	DOTNET_LAST_STUB_KIND = 15, /* a header up to this says that the code is no method's */
};

/* The offsets that differ. */
struct dotnet_layout {
	__u16 module_image;	 /* a pointer into the assembly's mapped file */
	__u16 module_nr_methods; /* one more than there are */
	__u16 dynamic_name;
	__u16 patchpoint_bytes; /* without the word for each local variable */
	__u16 patchpoint_nr_locals;
	__u16 has_packed_bounds; /* see dotnet_bounds.h */
	__u16 padding[2];
};

struct dotnet_file {
	struct dotnet_layout layout;
	__u64 globals_vaddr; /* of g_dacTable, whose first word leads to the map of all code */
};

/* A method that was made at run time, and so is in no assembly. A stub has an empty name. */
struct dotnet_code {
	__u64 name[DOTNET_NAME_BYTES / 8];
};

/* A method's main body, or one of its exception handlers. */
struct dotnet_function {
	__u32 start, end, unwind_info;
};

/* On arm64, its length is in the first word of the unwind information. */
#define DOTNET_ARM64_NR_INSTRUCTIONS(word) ((word)&0x3ffffU)

struct dotnet_arm64_function {
	__u32 start, unwind_info;
};

/* See dotnet_x86.h. */
struct dotnet_prologue {
	__u64 at, end;	 /* of the codes that are left */
	__u32 nr_run;	 /* bytes of the function */
	__u32 height;	 /* of the return address above sp */
	__s32 fp_height; /* of the saved rbp likewise, or -1 */
	__u16 code;	 /* the last that was read */
	__u16 uses_fp;
};

/* See dotnet_arm64.h. */
struct dotnet_arm64_frame {
	__u64 epilogues, codes, end; /* where the lists lie */
	__u32 nr_instructions, nr_epilogues;

	/* Of the list of codes that is being read: */
	__u64 at;
	__u32 nr_skipped, nr_read;
	__s32 height, record; /* of the CFA and the frame record, above sp or fp */
	__u32 nr_next_pairs;
	__u8 has_record, uses_fp;

	__u8 ends_in_epilogue; /* which is not listed, and has the prologue's codes */
	__u8 padding;
};

/* See dotnet_bounds.h. */
struct dotnet_bounds {
	__u64 at; /* an address, in bits */
	__u32 nr_left;
	__u32 native_bits, il_bits;	/* 0 unless the entries are packed */
	__u32 native_offset, il_offset; /* of the last entry that was read */
	__u32 padding;
};

/* The flags of a frame's shape. */
#define DOTNET_SHAPE_USES_FP (1ULL << 48) /* as sp may move in its body */
#define DOTNET_SHAPE_IS_HANDLER (1ULL << 49)
#define DOTNET_SHAPE_IS_GUESS (1ULL << 50) /* of the caller's sp */

/* All that a walk needs of an address in a compiled method. It is cached as these words. */
struct dotnet_site {
	__u64 shape; /* see dotnet_shape() and dotnet_arm64_shape() */
	__u64 position;
	__u64 image; /* an address in the assembly's file; 0 if there is no assembly */
};

/* What is known of the runtime that this CPU has walked last. Addresses are the target's. */
struct dotnet_walk {
	__u64 process; /* for which the next two members hold */
	struct dotnet_layout layout;
	__u64 code_map;
	__u64 last_image;     /* of the last method that was recorded */
	__u64 handler_return; /* the pc to which the last exception handler returned */

	/* Of the current frame: */
	struct dotnet_site site;
	__u64 start, header, method;
	__u64 is_in_method; /* and so in no stub, whose caller would be guessed */
	union {
		struct dotnet_prologue prologue;
		struct dotnet_arm64_frame arm64;
	};
	struct dotnet_bounds bounds;
};

/* This walker adds nothing after the native walk. */
struct dotnet_state {
	__u64 unused;
};
