/* A profile as a request of the OpenTelemetry protocol. otlp.proto says of which version. */
#pragma once

#include "profile/recording.h"

#define OTLP_ID_BYTES 16

struct otlp_attribute {
	char *name;
	char *value;
};

/* What a profile is of, and what tells it from all others. */
struct otlp_origin {
	const struct otlp_attribute *attributes; /* of the resource; UTF-8, each name once */
	size_t nr_attributes;
	uint8_t id[OTLP_ID_BYTES];
};

/*
 * Compressed with gzip. A stack's only root frame, if any, is its process. If the profile has
 * times, each sample takes 8 bytes before compression, so the caller must bound them. It frees the
 * result.
 */
byte_vec otlp_request(const struct recording *recording, const struct otlp_origin *origin);
