/* From a context of Perl to the names of its sub. */
#pragma once

#include "interpreter_names.h"

#define PERL_CHUNK_BYTES 64
#define PERL_MAX_PATH_CHUNKS 16
#define PERL_LEAST_PAGE_BYTES 4096
#define PERL_FILE_GLOB_PREFIX 2 /* "_<" */

/* Declares the walk `iw`, Perl's state `pl`, and `at`, the offsets of this version. */
#define PERL_BEGIN(on_failure)                                    \
	struct interpreter_walk *iw = walk_current_interpreter(); \
	const struct perl_layout *at __attribute__((unused));     \
	struct perl_state *pl __attribute__((unused));            \
	if (!iw)                                                  \
		return on_failure;                                \
	pl = &iw->perl;                                           \
	at = &iw->file.perl.layout

/* 0 unless the value has that type, and those flags. */
WALK_FUNCTION __u64 perl_body(__u64 value, __u32 type, __u32 flags)
{
	struct perl_head head;

	if (!value)
		return 0;
	walk_read(value, &head, sizeof(head));
	return (head.flags & (0xff | flags)) == (type | flags) ? head.body : 0;
}

/* A chunk ends where the next page begins, which may not be mapped. */
UNWIND_INLINE __u64 perl_chunk_bytes(__u64 address)
{
	__u64 left = PERL_LEAST_PAGE_BYTES - address % PERL_LEAST_PAGE_BYTES;

	walk_pin(left);
	return left < PERL_CHUNK_BYTES ? left : PERL_CHUNK_BYTES;
}

/* Reads pl->chunk, and returns the address of its first NUL, or 0. */
WALK_FUNCTION __u64 perl_find_nul(__u64 address)
{
	PERL_BEGIN(0);
	const __u64 ones = 0x0101010101010101;

	__builtin_memset(pl->chunk, 0xff, sizeof(pl->chunk));
	walk_read(address, pl->chunk, perl_chunk_bytes(address));
	for (__u64 i = 0; i < PERL_CHUNK_BYTES / 8; i++) {
		__u64 zeros = (pl->chunk[i] - ones) & ~pl->chunk[i] & ones << 7;

		/* This counts the bytes below the first zero. BPF has no instruction for that. */
		if (zeros)
			return address + 8 * i +
			       ((((zeros - 1) & ~zeros) >> 7 & ones) * ones >> 56);
	}
	return 0;
}

/* As interpreter_read_name(), from a path that ends with a NUL. */
WALK_FUNCTION __u64 perl_read_path(__u64 path)
{
	PERL_BEGIN(0);
	__u64 next = path, end = perl_find_nul(path);

	if (end)
		return end == path ? 0
				   : interpreter_take_name(iw, NAME_FILE, path, end - path,
							   pl->chunk, PERL_CHUNK_BYTES / 8);
	for (int i = 1; i < PERL_MAX_PATH_CHUNKS && !end; i++)
		end = perl_find_nul(next += perl_chunk_bytes(next));
	return end ? interpreter_read_name(NAME_FILE, path, end - path) : 0;
}

/* Likewise from a shared key, which must not be empty. */
UNWIND_INLINE __u64 perl_read_key(struct interpreter_walk *iw, __u32 part, __u64 key)
{
	__u64 hash = interpreter_read_counted_name(part, key, 8 * PERL_KEY_SIZE);

	_Static_assert(PERL_KEY_BYTES == sizeof(key), "the text follows the word with its size");
	return iw->code.perl.names.parts[part].size ? hash : 0;
}

/* Leaves a package's name in the record, empty if it has none. Returns a hash. */
UNWIND_INLINE __u64 perl_read_package(struct interpreter_walk *iw, __u64 package)
{
	__u64 body, key, hash = interpreter_recall_names(iw, package);

	if (hash)
		return hash;
	body = perl_body(package, PERL_HASH, PERL_HASH_HAS_NAME);
	if (body) {
		key = walk_read_word(body + PERL_PACKAGE_NAME);
		if ((__u32)walk_read_word(body + PERL_PACKAGE_NR_NAMES))
			key = walk_read_word(key);
		hash = perl_read_key(iw, NAME_SCOPE, key);
	}
	if (!hash)
		iw->code.perl.names.parts[NAME_SCOPE].size = 0;
	return interpreter_keep_names(iw, package, hash | 1);
}

/* These two fill the record's names, and return their hash, or 0. This one is for pl->sub. */
UNWIND_INLINE __u64 perl_read_sub(struct interpreter_walk *iw)
{
	const struct perl_state *pl = &iw->perl;
	__u64 key = pl->context.sub + NAME_FUNCTION, hash = interpreter_recall_names(iw, key),
	      path_hash;
	struct {
		__u64 name, package;
	} glob = { pl->sub.glob, pl->sub.package };

	_Static_assert(PERL_GLOB_PACKAGE == PERL_GLOB_NAME + sizeof(glob.name), "one read");
	if (hash)
		return hash;
	if (!(pl->sub.flags & PERL_SUB_HAS_NO_GLOB))
		walk_read(perl_body(pl->sub.glob, PERL_GLOB, 0) + PERL_GLOB_NAME, &glob,
			  sizeof(glob));
	hash = perl_read_key(iw, NAME_FUNCTION, glob.name);
	path_hash = perl_read_path(pl->sub.file);
	if (!hash || !path_hash)
		return 0;
	hash = hash_add(hash, perl_read_package(
				      iw, pl->sub.flags & PERL_SUB_IS_LEXICAL ? 0 : glob.package));
	return interpreter_keep_names(iw, key, hash_add(hash, path_hash) | 1);
}

/* Code outside any sub is known by the file of its statement. Without threads, that is a glob. */
UNWIND_INLINE __u64 perl_read_top_level(struct interpreter_walk *iw)
{
	const struct perl_layout *at = &iw->file.perl.layout;
	__u64 file = walk_read_word(iw->perl.statement + at->statement_file), key, size;

	iw->code.perl.names.parts[NAME_SCOPE].size = 0;
	iw->code.perl.names.parts[NAME_FUNCTION].size = 0;
	if (at->is_threaded)
		return perl_read_path(file);
	key = walk_read_word(perl_body(file, PERL_GLOB, 0) + PERL_GLOB_NAME);
	size = (__u32)walk_read_word(key + PERL_KEY_SIZE);
	if (size <= PERL_FILE_GLOB_PREFIX)
		return 0;
	return interpreter_read_name(NAME_FILE, key + PERL_KEY_BYTES + PERL_FILE_GLOB_PREFIX,
				     size - PERL_FILE_GLOB_PREFIX);
}

/* Adds a frame that runs pl->statement. `kind` is enum perl_code_kind. Returns enum
 * interpreter_step. */
WALK_FUNCTION int perl_add_frame(__u64 kind)
{
	PERL_BEGIN(STEP_STOP);
	__u64 hash = kind == PERL_IS_SUB ? perl_read_sub(iw) : perl_read_top_level(iw);
	struct walk *w = walk_current();
	__u32 line = 0;
	int step;

	pl->is_unreadable = !hash;
	if (!w || !hash)
		return STEP_STOP;
	if (walk_wants_lines() && !pl->line_is_in_doubt)
		line = walk_read_word(pl->statement + at->statement_line);
	iw->code.perl.kind = kind;
	step = interpreter_add_function(w, iw, hash_add(hash, kind), sizeof(struct perl_code),
					line);
	pl->line_is_in_doubt &= step == STEP_AGAIN;
	return step;
}
