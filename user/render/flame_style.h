/*
 * The kinds that flame graphs tell apart, and their colours. web/flame/palette.js mixes the same.
 */
#pragma once

#include "profile/profile.h"

/* In the order of KINDS in web/flame/profile.js. */
enum flame_kind {
	FLAME_NATIVE,
	FLAME_INLINED,
	FLAME_KERNEL,
	FLAME_JIT,
	FLAME_PYTHON,
	FLAME_GROUP,
	FLAME_UNKNOWN,
	FLAME_MORE_LANGUAGES, /* those after Python, of which a page is told */
	NR_FLAME_KINDS = FLAME_MORE_LANGUAGES + NR_LANGUAGES - LANGUAGE_PYTHON - 1
};

/* Colours are 0xRRGGBB, of the light theme. */
struct flame_palette {
	uint32_t kinds[NR_FLAME_KINDS][2];
	uint32_t same, grew, shrank;
};

enum flame_kind flame_kind_of(const struct profile *profile, uint32_t frame);
const char *flame_kind_label(enum flame_kind kind);

/* web/theme.css has the colours ID-a and ID-b. */
const char *flame_kind_id(enum flame_kind kind);

struct flame_palette flame_palette_new(void);

/* It depends on nothing else, so that a frame looks the same in every picture. */
uint32_t flame_colour(const struct flame_palette *palette, enum flame_kind kind, const char *name);
uint32_t flame_change_colour(const struct flame_palette *palette, double after, double before);
