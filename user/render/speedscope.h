/* speedscope's JSON: https://www.speedscope.app/file-format-schema.json */
#pragma once

#include "format/output.h"
#include "profile/recording.h"

void speedscope_write(const struct recording *recording, struct output *output);
