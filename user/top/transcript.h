/*
 * The newest of what was written to a pipe, which is kept from the screen and printed later. It
 * holds no pointer, so processes can share it, and a signal handler may call these. A zeroed one is
 * empty.
 */
#pragma once

#include "base/memory.h"

#define TRANSCRIPT_BYTES (256 << 10)

struct transcript {
	size_t length;
	size_t printed;
	uint64_t nr_lines; /* ever */
	bool has_dropped;  /* some that were not printed */
	char text[TRANSCRIPT_BYTES];
};

/* Reads what is there, from a pipe that does not block. False once it has no writer left. */
bool transcript_read(struct transcript *transcript, int fd);

/* Writes what has not been printed yet. */
void transcript_print(struct transcript *transcript, int fd);

/* The line at *offset, which moves on to the next; or NULL. The caller frees it. */
char *transcript_next_line(const struct transcript *transcript, size_t *offset);

/* The offset of the last line. */
size_t transcript_last_line(const struct transcript *transcript);
