#include "format/pprof/file.h"

#include <errno.h>

#include "base/log.h"
#include "pprof.pb-c.h"

#define MAX_MESSAGE_BYTES (1 << 20)
#define MAX_ENTRIES (1U << 24)
#define SNIFFED_FIELDS 64

struct field {
	uint64_t number;
	bool is_sized;
	uint64_t value;
	struct cursor bytes; /* of the value, whatever its type */
};

/* Its number is 0 if it is no field at all. One that is cut short fails the cursor. */
static struct field next_field(struct cursor *c)
{
	uint64_t tag = cursor_uleb(c);
	struct field field = { .number = tag >> 3 };
	struct cursor start = *c;

	switch (tag & 7) {
	case PROTOBUF_C_WIRE_TYPE_VARINT:
		field.value = cursor_uleb(c);
		field.bytes = cursor_slice(&start, c->at - start.at);
		break;
	case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
		field.is_sized = true;
		field.bytes = cursor_slice(c, cursor_uleb(c));
		break;
	case PROTOBUF_C_WIRE_TYPE_64BIT:
	case PROTOBUF_C_WIRE_TYPE_32BIT:
		cursor_take(c, (tag & 7) == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4);
		break;
	default:
		field.number = 0;
	}
	return field;
}

bool pprof_is_in(const struct input *input)
{
	struct cursor c = cursor_new(input->data.items, input->data.count);
	bool has_control = false;

	/* Text that begins with a blank line begins with a good tag too. */
	for (size_t i = 0; i < MIN(c.size, 256); i++)
		has_control |= c.data[i] < '\t' || c.data[i] == 0x10 || c.data[i] == 0x12;
	if (!has_control || input->encoding != INPUT_BYTES)
		return false;
	for (int i = 0; i < SNIFFED_FIELDS && cursor_left(&c); i++) {
		struct field field = next_field(&c);

		if (!field.number || field.number >= NR_FIELDS ||
		    (field.number <= FIELD_STRING && !field.is_sized))
			return i > 2 && field.number >= NR_FIELDS;
		if (cursor_failed(&c))
			return i > 0;
	}
	return true;
}

int pprof_file_refuse(const struct pprof_file *file, const char *problem)
{
	return log_failure(-EBADMSG,
			   "%s is a damaged pprof file: %s; copy it again, or write it anew",
			   file->name, problem);
}

int pprof_file_check_entries(const struct pprof_file *file, size_t count)
{
	return count <= MAX_ENTRIES
		       ? 0
		       : log_failure(
				 -EFBIG,
				 "%s is over the limit of %u strings, functions, locations or lines; give a part of it",
				 file->name, MAX_ENTRIES);
}

int pprof_file_index(struct pprof_file *file, struct cursor bytes)
{
	int err = 0;

	file->bytes = bytes;
	for (struct cursor c = file->bytes; !err && cursor_left(&c);) {
		struct field field = next_field(&c);

		if (cursor_failed(&c))
			return pprof_file_refuse(file, "it is cut short");
		if (!field.number || (field.number <= FIELD_STRING && !field.is_sized))
			return pprof_file_refuse(file, "a field has the wrong type");
		if (field.number == FIELD_STRING)
			vec_push(&file->strings, { field.bytes.data - c.data, field.bytes.size });
		else if (field.number < NR_FIELDS)
			file->numbers[field.number] = field.value;
		err = pprof_file_check_entries(file, file->strings.count);
	}
	return err ?: !file->strings.count ? pprof_file_refuse(file, "it has no strings") : 0;
}

int pprof_file_visit(const struct pprof_file *file, enum pprof_field number, pprof_visitor *visit,
		     void *context)
{
	static const ProtobufCMessageDescriptor *const types[NR_FIELDS] = {
		[FIELD_SAMPLE_TYPE] = &pprof__value_type__descriptor,
		[FIELD_SAMPLE] = &pprof__sample__descriptor,
		[FIELD_MAPPING] = &pprof__mapping__descriptor,
		[FIELD_LOCATION] = &pprof__location__descriptor,
		[FIELD_FUNCTION] = &pprof__function__descriptor,
		[FIELD_PERIOD_TYPE] = &pprof__value_type__descriptor,
	};
	int err = 0;

	for (struct cursor c = file->bytes; !err && cursor_left(&c);) {
		struct field field = next_field(&c);
		ProtobufCMessage *message;

		if (field.number != number || !field.is_sized)
			continue;
		if (field.bytes.size > MAX_MESSAGE_BYTES)
			return pprof_file_refuse(file, "one record is over the limit of 1 MiB");
		message = protobuf_c_message_unpack(types[number], NULL, field.bytes.size,
						    field.bytes.data);
		if (!message)
			return pprof_file_refuse(file, "a record is malformed");
		err = visit(context, message);
		protobuf_c_message_free_unpacked(message, NULL);
	}
	return err;
}

bool pprof_file_has_string(const struct pprof_file *file, int64_t index)
{
	return (uint64_t)index < file->strings.count;
}

const char *pprof_file_text(const struct pprof_file *file, int64_t index, struct pprof_text *text)
{
	struct pprof_string string = pprof_file_has_string(file, index)
					     ? file->strings.items[index]
					     : (struct pprof_string){ 0 };
	size_t size = MIN(string.size, sizeof(text->chars) - 1);

	memcpy(text->chars, file->bytes.data + string.at, size);
	text->chars[size] = '\0';
	return text->chars;
}

struct cursor pprof_file_comment(const struct pprof_file *file, const char *prefix)
{
	size_t size = strlen(prefix);

	for (struct cursor c = file->bytes; cursor_left(&c);) {
		struct field field = next_field(&c);

		while (field.number == FIELD_COMMENT && cursor_left(&field.bytes)) {
			uint64_t index = cursor_uleb(&field.bytes);
			struct pprof_string string =
				file->strings.items[index < file->strings.count ? index : 0];

			if (string.size > size && memcmp(c.data + string.at, prefix, size) == 0)
				return cursor_new(c.data + string.at + size, string.size - size);
		}
	}
	return cursor_new(NULL, 0);
}
