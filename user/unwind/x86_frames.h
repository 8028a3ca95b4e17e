/* Unwind rules for x86-64 code that keeps a frame pointer, and whose functions are not known. */
#pragma once

#include "unwind/code_map.h"

/*
 * Adds what it can prove of the range, which begins at an instruction and which the map does not
 * cover yet. False, with nothing added, unless most of its calls are made from such frames.
 */
bool x86_frames_add(struct code_map *map, struct code_range range);
