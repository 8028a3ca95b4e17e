/*
 * How a character from a target is shown on a terminal. No locale is read, as a host may have none.
 */
#pragma once

#include <stdint.h>

/*
 * The cells that it takes: 0, 1 or 2. It is -1 for one that must not reach a terminal, as it could
 * move the cursor, reorder the line or hide in it; and for a code of -1.
 */
int glyph_width(int32_t code);
