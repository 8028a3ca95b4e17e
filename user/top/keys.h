/*
 * From the bytes that a terminal sends to keys. All terminals of today send those of the VT220 or
 * xterm.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEY_CONTROL(letter) ((letter)&0x1f)

/* Any other key is its byte, so a character beyond ASCII comes as several. */
enum key {
	KEY_NONE, /* a sequence that means nothing here */
	KEY_TAB = '\t',
	KEY_ENTER = '\n',
	KEY_ESCAPE = 0x1b,
	KEY_BACKSPACE = 0x7f,
	KEY_UP = 0x100,
	KEY_DOWN,
	KEY_RIGHT,
	KEY_LEFT,
	KEY_HOME,
	KEY_END,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_F1,
};

/*
 * Returns how many bytes the first key takes, of at least one. That is 0 if they may be the
 * beginning of a sequence, unless no more are coming.
 */
size_t key_decode(const uint8_t *bytes, size_t size, bool is_all, enum key *ret);
