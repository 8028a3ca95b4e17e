#include "top/keys.h"

#include "base/memory.h"

static enum key key_of_sequence(unsigned int number, uint8_t final)
{
	static const enum key by_letter[] = {
		['A'] = KEY_UP,	   ['B'] = KEY_DOWN, ['C'] = KEY_RIGHT,
		['D'] = KEY_LEFT,  ['F'] = KEY_END,  ['H'] = KEY_HOME,
		['M'] = KEY_ENTER, ['P'] = KEY_F1,   ['Z'] = KEY_TAB,
	};
	static const enum key by_number[] = {
		[1] = KEY_HOME, [4] = KEY_END, [5] = KEY_PAGE_UP, [6] = KEY_PAGE_DOWN,
		[7] = KEY_HOME, [8] = KEY_END, [11] = KEY_F1,
	};

	if (final == '~')
		return number < ARRAY_SIZE(by_number) ? by_number[number] : KEY_NONE;
	return final < ARRAY_SIZE(by_letter) ? by_letter[final] : KEY_NONE;
}

size_t key_decode(const uint8_t *bytes, size_t size, bool is_all, enum key *ret)
{
	unsigned int number = 0;
	size_t at = 2;

	*ret = *bytes == '\r' ? KEY_ENTER : *bytes == '\b' ? KEY_BACKSPACE : *bytes;
	if (*bytes != KEY_ESCAPE)
		return 1;
	if (size == 1)
		return is_all;
	if (bytes[1] != '[' && bytes[1] != 'O')
		return 1;

	*ret = KEY_NONE;
	for (; at < size && bytes[at] >= '0' && bytes[at] <= '9'; at++)
		number = MIN(number * 10 + bytes[at] - '0', 1000U);
	/* Further parameters tell of Shift and the like. */
	while (at < size && bytes[at] >= ' ' && bytes[at] < '@')
		at++;
	/* Linux's console sends F1 to F5 as ESC [ [ A to E. */
	if (at == 2 && at < size && bytes[at] == '[' && ++at < size) {
		*ret = bytes[at] == 'A' ? KEY_F1 : KEY_NONE;
		return at + 1;
	}
	if (at == size)
		return is_all ? size : 0;
	*ret = key_of_sequence(number, bytes[at]);
	return at + 1;
}
