/* The code symbols of one file, gathered from every source, in no order. */
#pragma once

#include "elf/elf_file.h"

#define SYMBOLS_MAX (8 << 20)
#define SYMBOLS_MAX_NAME_BYTES 16384 /* a longer name may be cut */
#define SYMBOLS_NO_NAME (1U << 31)

/* Among names for the same code, the lowest rank is shown. */
enum symbol_rank {
	RANK_GO,
	RANK_EXPORTED,
	RANK_LOCAL,
	RANK_STUB
};

struct symbol {
	uint64_t vaddr;
	uint64_t size; /* if !is_sized, the most that it may reach */
	uint32_t name;
	uint8_t rank;
	bool is_sized : 1;
	bool is_function : 1; /* it is called, unlike a mere label */
	bool is_ifunc : 1;    /* the code here only chooses which function the name stands for */
	bool is_weak : 1;
	uint16_t name_length; /* set by symbols_add() */
};

/* A table of strings that lies in a file as it does in memory. */
struct name_source {
	struct elf_file *elf;
	uint64_t file_off;
	uint32_t first_name;
	uint32_t size;
};

struct symbols {
	VEC(struct symbol) list;
	char_vec names;
	struct name_source left_in_file; /* and so cut out of `names` */
};

void symbols_free(struct symbols *symbols);

/* Adds a table of strings, and returns the value of symbol.name for its first byte; or
 * SYMBOLS_NO_NAME, if there are too many. */
uint32_t symbols_add_names(struct symbols *symbols, const void *names, size_t size);

/* The same, but may take the memory and leave *names empty. */
uint32_t symbols_take_names(struct symbols *symbols, byte_vec *names);

void symbols_add(struct symbols *symbols, struct symbol symbol);

/*
 * Frees one table of strings, whose names are then read as they are asked for: they are most of
 * what a large program's symbols take. Call it at most once. The file must outlive the symbols.
 */
void symbols_leave_names(struct symbols *symbols, struct name_source source);

/* For a value of symbol.name that is not left in a file. */
const char *symbols_text(const struct symbols *symbols, uint32_t name);

/* May lie in *buffer, which the caller frees. Empty if it cannot be read, as its file then notes.
 */
const char *symbols_name(const struct symbols *symbols, const struct symbol *symbol,
			 byte_vec *buffer);

/* This reads no name of another length. */
bool symbols_is_named(const struct symbols *symbols, const struct symbol *symbol, const char *name);

/* Whether it is called. The cold part of a function is entered with its frame already there. */
bool symbols_is_start(const struct symbols *symbols, const struct symbol *symbol);
