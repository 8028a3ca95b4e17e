#include "push/protocol.h"

const struct protocol_names protocols[NR_PROTOCOLS] = {
	[PROTOCOL_PYROSCOPE] = {
		/* A unary call of the Connect protocol. */
		.endpoint = { "--push", "/push.v1.PusherService/Push",
			      "Content-Type: application/proto\r\nConnect-Protocol-Version: 1\r\n" },
		.example_url = "http://pyroscope:4040",
		.wanted_url = "the address of a Pyroscope server, with no path such as /ingest",
		.credentials = "the credentials and --push-tenant",
		.bookmark_file = ".stackfold-pushed",
		.metrics_prefix = "stackfold_push",
	},
	[PROTOCOL_OTLP] = {
		.endpoint = { "--otlp", "/v1development/profiles",
			      "Content-Type: application/x-protobuf\r\nContent-Encoding: gzip\r\n" },
		.example_url = "http://collector:4318",
		.wanted_url = "the address of an OTLP/HTTP receiver with a pipeline for profiles, with no path such as /v1/traces",
		.credentials = "the credentials, such as those in --otlp-headers-file",
		.bookmark_file = ".stackfold-pushed-otlp",
		.metrics_prefix = "stackfold_otlp",
	},
};
