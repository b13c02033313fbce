/*
 * Puts the master's batches together again and applies them.
 *
 * A large one is applied in slices, so that polls are answered meanwhile. Pieces are not: the
 * master repeats the last one after each heartbeat, until the reply can confirm the batch.
 */
#include <string.h>

#include "ha/stream.h"
#include "ledger/batch.h"
#include "ledger/update.h"

enum { SLICE_RECORDS = 4096 };

static void set_state(struct receiver *receiver, enum receiver_state state)
{
	receiver->state = state;
	if (state == RECEIVER_APPLYING)
		timer_start(receiver->slicer, 0);
	else if (state == RECEIVER_COLLECTING)
		g_clear_pointer(&receiver->update, update_finish);
}

void receiver_reset(struct receiver *receiver, uint64_t ticket)
{
	set_state(receiver, RECEIVER_COLLECTING);
	timer_free(receiver->slicer);
	g_free(receiver->bytes);
	*receiver = (struct receiver){ .ticket = ticket };
}

static void apply_slice(void *arg)
{
	struct receiver *receiver = arg;

	set_state(receiver, update_step(receiver->update, SLICE_RECORDS) ? RECEIVER_APPLIED :
									   RECEIVER_APPLYING);
}

static bool begin_applying(struct receiver *receiver, struct sm *sm)
{
	g_autoptr(GBytes) batch =
		g_bytes_new_take(g_steal_pointer(&receiver->bytes), receiver->size);

	if (!receiver->batches && !batch_is_copy(batch))
		return false;
	receiver->update = update_new(sm->ledger, batch);
	receiver->slicer = receiver->slicer ?: timer_new(sm->loop, apply_slice, receiver);
	if (receiver->update)
		apply_slice(receiver);
	return receiver->update;
}

static bool add_piece(struct receiver *receiver, struct sm *sm, const uint8_t *mad)
{
	uint32_t size = wire_get(mad, PIECE_BATCH_SIZE), piece = wire_get(mad, MAD_MODIFIER);

	if (size > MAX_BATCH_BYTES || piece >= pieces_in(size) ||
	    (receiver->bytes && size != receiver->size))
		return false;
	if (!receiver->bytes) {
		receiver->size = size;
		receiver->pieces_missing = pieces_in(size);
		receiver->bytes = g_malloc0(size + pieces_in(size));
	}

	size_t offset = (size_t)piece * PIECE_DATA_SIZE;
	uint8_t *arrived = receiver->bytes + size + piece;

	if (*arrived)
		return true;
	*arrived = true;
	memcpy(receiver->bytes + offset, mad + PIECE_DATA, MIN(size - offset, PIECE_DATA_SIZE));
	return --receiver->pieces_missing || begin_applying(receiver, sm);
}

static bool take_piece(struct receiver *receiver, struct sm *sm, const uint8_t *mad)
{
	uint64_t stream = wire_get(mad, PIECE_STREAM);
	uint32_t batch = wire_get(mad, PIECE_BATCH);

	if (stream != receiver->stream && !batch) {
		receiver_reset(receiver, receiver->ticket);
		receiver->stream = stream;
	}
	if (stream != receiver->stream || batch > receiver->batches)
		return false;
	if (batch < receiver->batches || receiver->state == RECEIVER_APPLIED)
		return true; /* our reply was lost, or held back */
	return add_piece(receiver, sm, mad);
}

static unsigned check(const struct receiver *receiver, uint16_t master_lid,
		      const struct mad_message *request)
{
	const uint8_t *mad = request->mad;

	if (wire_get(mad, MAD_CLASS_VERSION) != STREAM_VERSION)
		return STATUS_BAD_VERSION;
	if (wire_get(mad, MAD_METHOD) != METHOD_SET)
		return STATUS_BAD_METHOD;
	if (!receiver->ticket || wire_get(mad, PIECE_TICKET) != receiver->ticket ||
	    request->address.lid != master_lid)
		return STATUS_BAD_VALUE;
	return 0;
}

bool receiver_take(struct receiver *receiver, struct sm *sm, uint16_t master_lid,
		   const struct mad_message *request)
{
	unsigned status = check(receiver, master_lid, request);
	uint8_t reply[MAD_SIZE] = { 0 };

	if (!status && receiver->state != RECEIVER_APPLYING &&
	    !take_piece(receiver, sm, request->mad))
		status = STATUS_BAD_VALUE;
	if (!status && receiver->state == RECEIVER_APPLYING)
		return false;

	bool completed = !status && receiver->state == RECEIVER_APPLIED;

	if (completed) {
		set_state(receiver, RECEIVER_COLLECTING);
		receiver->batches++;
	}
	memcpy(reply, request->mad, MAD_HEADER_SIZE);
	wire_set(reply, MAD_METHOD, METHOD_GET_RESP);
	wire_set(reply, MAD_STATUS, status);
	wire_set(reply, PIECE_BATCH, status ? 0 : receiver->batches);
	mad_answer(sm->mad, &request->address, reply, MAD_SIZE);
	return completed;
}
