/* Encodes and decodes batches: a type byte, then records, each a header, a key and a value. */
#include "ledger/batch.h"

#include "ib/wire.h"

enum {
	RECORD_KIND = WIRE_BYTES(0, 1),
	RECORD_KEY_SIZE = WIRE_BYTES(1, 2),
	RECORD_DELETED = WIRE_BITS(3, 0, 1),
	RECORD_VALUE_SIZE = WIRE_BITS(3, 1, 31),
};
enum { TYPE_SIZE = 1, RECORD_HEADER_SIZE = 7 };

GByteArray *batch_new(enum batch_type type)
{
	return g_byte_array_append(g_byte_array_new(), &(uint8_t){ type }, TYPE_SIZE);
}

void batch_append(GByteArray *batch, const struct ledger_record *record)
{
	uint8_t header[RECORD_HEADER_SIZE] = { 0 };

	wire_set(header, RECORD_KIND, record->kind);
	wire_set(header, RECORD_KEY_SIZE, record->key_size);
	wire_set(header, RECORD_DELETED, !record->value);
	wire_set(header, RECORD_VALUE_SIZE, record->value_size);
	g_byte_array_append(batch, header, sizeof(header));
	g_byte_array_append(batch, record->key, record->key_size);
	if (record->value)
		g_byte_array_append(batch, record->value, record->value_size);
}

size_t batch_record_size(const struct ledger_record *record)
{
	return RECORD_HEADER_SIZE + record->key_size + record->value_size;
}

bool batch_is_copy(GBytes *batch)
{
	return *(const uint8_t *)g_bytes_get_data(batch, NULL) == BATCH_COPY;
}

bool batch_next(GBytes *batch, size_t *offset, struct ledger_record *record)
{
	size_t size, at = TYPE_SIZE + *offset;
	const uint8_t *bytes = g_bytes_get_data(batch, &size);

	if (size < at + RECORD_HEADER_SIZE)
		return false;

	const uint8_t *header = bytes + at;

	*record = (struct ledger_record){
		.kind = wire_get(header, RECORD_KIND),
		.key = header + RECORD_HEADER_SIZE,
		.key_size = wire_get(header, RECORD_KEY_SIZE),
		.value_size = wire_get(header, RECORD_VALUE_SIZE),
	};
	if (!record->key_size || batch_record_size(record) > size - at)
		return false;
	if (!wire_get(header, RECORD_DELETED))
		record->value = header + RECORD_HEADER_SIZE + record->key_size;
	*offset += batch_record_size(record);
	return true;
}

bool batch_each(GBytes *batch, ledger_record_fn *visit, void *arg)
{
	size_t size, offset = 0;
	const uint8_t *bytes = g_bytes_get_data(batch, &size);
	struct ledger_record record;

	if (size < TYPE_SIZE || bytes[0] > BATCH_COPY)
		return false;
	while (batch_next(batch, &offset, &record))
		if (visit && ledger_kind_is_known(record.kind))
			visit(arg, &record);
	return TYPE_SIZE + offset == size;
}
