/*
 * What the flame graph's page needs beside the tree: each frame's language, file and library, and
 * the noise of a difference.
 */
#pragma once

#include "format/output.h"
#include "profile/recording.h"
#include "render/flame_tree.h"

void html_details_write(const struct recording *recording, const struct flame_tree *tree,
			struct output *output);
