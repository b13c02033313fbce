/*
 * A umad descriptor's reader.
 *
 * libibumad's own poll is the only portable way to wait for a descriptor, so each has a thread,
 * which fills a backlog that the loop empties a slice at a time.
 *
 * Passing a MAD through the thread costs two wake-ups, which is more than answering it does. So
 * while MADs keep coming, the thread lends the descriptor to the loop, and gets it back at the
 * first pause. QP0 is lent while replies are due. QP1 is lent while requests follow each other
 * closely and the loop has nothing else to wait for; but a flood goes back to the thread, which
 * stamps requests as they arrive, so that the SA can tell that it is behind.
 */
#include "reader.h"

#include <errno.h>
#include <infiniband/umad.h>
#include <string.h>

#include "loop_internal.h"

enum {
	STOP_CHECK_MS = 100,
	STREAM_GAP_US = 200,	  /* requests closer than this are a stream */
	TURN_US = 500,		  /* a stream is read so long in one turn of the loop */
	SLICE = 64,		  /* MADs delivered before the rest of the loop has a turn */
	BACKLOG_BYTES = 32 << 20, /* about 90,000 requests: two from each port of a full subnet */
	MESSAGE_BYTES = 1 << 20,  /* a longer RMPP message is discarded */
};

/*
 * How long the loop waits for the next MAD, and so how long it can be deaf to all else. A wait that
 * ends before the kernel's next tick has the timer hardware set twice, so a long run waits longer.
 */
enum { LINGER_MS = 1, LONG_RUN_LINGER_MS = 5, LONG_RUN_MADS = 256 };

struct arrival {
	struct mad_message message;
	GList link;
	uint8_t mad[];
};

struct reader {
	struct loop *loop;
	struct reader_sink sink;
	int port_id;
	const struct reader *smp_reader; /* NULL if this is it */
	GThread *thread;

	/* Used by whoever has the descriptor. */
	void *buffer;
	int room;

	/* Used only on the loop. */
	uv_async_t bell;
	uv_idle_t borrower;
	unsigned replies_due;
	uint64_t run_mads; /* read since the descriptor was lent */
	uint64_t delivered_us;
	unsigned closing_handles;

	/* Shared, under the lock. */
	uv_mutex_t lock;
	uv_cond_t returned;
	GQueue ahead, backlog; /* replies and other managers' MADs go ahead of SA requests */
	size_t backlog_bytes;
	bool lends, lent, stopping;
	int error;
};

static bool serves_qp0(const struct reader *reader)
{
	return !reader->smp_reader;
}

static struct mad_address address_of(const ib_mad_addr_t *from)
{
	struct mad_address address = {
		.qpn = be32toh(from->qpn),
		.qkey = from->qpn ? GSI_QKEY : 0,
		.lid = be16toh(from->lid),
		.pkey_index = from->pkey_index,
		.sl = from->sl,
		.path_bits = from->path_bits,
		.has_grh = from->grh_present,
	};

	if (address.has_grh) {
		address.gid_index = from->gid_index;
		address.hop_limit = from->hop_limit;
		address.traffic_class = from->traffic_class;
		address.flow_label = be32toh(from->flow_label);
		memcpy(address.gid, from->gid, GID_SIZE);
	}
	return address;
}

static void resize_buffer(struct reader *reader, int room)
{
	reader->room = room;
	reader->buffer = g_realloc(reader->buffer, umad_size() + room);
}

/* As umad_recv(). A long message blocks the descriptor until it has been read whole. */
static int receive_whole(struct reader *reader, int *length)
{
	for (;;) {
		*length = reader->room;

		int result = umad_recv(reader->port_id, reader->buffer, length, 0);

		if (result == -ENOSPC)
			resize_buffer(reader, *length);
		else if (result >= 0 && *length > MESSAGE_BYTES)
			resize_buffer(reader, MAD_SIZE);
		else
			return result;
	}
}

/* 0, -EAGAIN if nothing is waiting, or the device's failure. The MAD stays in the buffer. */
static int read_one(struct reader *reader, struct mad_message *message)
{
	int length, result = receive_whole(reader, &length);

	if (result < 0)
		return result == -EINTR ? -EAGAIN : result;
	*message = (struct mad_message){
		.address = address_of(umad_get_mad_addr(reader->buffer)),
		.mad = umad_get_mad(reader->buffer),
		.length = length,
		.received_us = loop_now_us(reader->loop),
		.timed_out = umad_status(reader->buffer),
	};
	return 0;
}

static bool is_sa_request(const struct mad_message *message)
{
	return message->length < MAD_HEADER_SIZE ||
	       (wire_get(message->mad, MAD_CLASS) == CLASS_SA &&
		!(wire_get(message->mad, MAD_METHOD) & METHOD_RESPONSE) && !message->timed_out);
}

static struct arrival *take_oldest(struct reader *reader, GQueue *first, GQueue *second)
{
	GList *link = g_queue_pop_head_link(first) ?: g_queue_pop_head_link(second);
	struct arrival *arrival = link ? link->data : NULL;

	if (arrival)
		reader->backlog_bytes -= sizeof(*arrival) + arrival->message.length;
	return arrival;
}

/* In a flood the oldest requests are shed: their senders are the likeliest to have given up. */
static void keep(struct reader *reader, const struct mad_message *message)
{
	struct arrival *arrival = g_malloc(sizeof(*arrival) + message->length);

	*arrival = (struct arrival){ .message = *message, .link.data = arrival };
	arrival->message.mad = memcpy(arrival->mad, message->mad, message->length);
	uv_mutex_lock(&reader->lock);
	reader->backlog_bytes += sizeof(*arrival) + message->length;
	g_queue_push_tail_link(is_sa_request(message) ? &reader->backlog : &reader->ahead,
			       &arrival->link);
	while (reader->backlog_bytes > BACKLOG_BYTES)
		g_free(take_oldest(reader, &reader->backlog, &reader->ahead));
	uv_mutex_unlock(&reader->lock);
}

static int keep_waiting_mads(struct reader *reader)
{
	struct mad_message message;
	int result = 0;

	for (unsigned i = 0; i < SLICE && !(result = read_one(reader, &message)); i++)
		keep(reader, &message);
	return result == -EAGAIN ? 0 : result;
}

/* Waits until the descriptor is the thread's; false when the thread is to end. */
static bool thread_has_turn(struct reader *reader)
{
	uv_mutex_lock(&reader->lock);
	while (reader->lent && !reader->stopping)
		uv_cond_wait(&reader->returned, &reader->lock);
	bool go_on = !reader->stopping && !reader->error;

	uv_mutex_unlock(&reader->lock);
	return go_on;
}

static void *run_thread(void *arg)
{
	struct reader *reader = arg;

	while (thread_has_turn(reader)) {
		if (umad_poll(reader->port_id, STOP_CHECK_MS) == -ETIMEDOUT)
			continue;
		int error = keep_waiting_mads(reader);

		uv_mutex_lock(&reader->lock);
		reader->lent = reader->lends && !error;
		reader->error = error;
		uv_mutex_unlock(&reader->lock);
		uv_async_send(&reader->bell);
	}
	return NULL;
}

static void deliver(struct reader *reader, const struct mad_message *message)
{
	struct transport *transport = reader->sink.transport;

	reader->replies_due -= reader->replies_due > 0;
	if (transport->receive)
		transport->receive(transport->receiver, message);
}

static void give_back(struct reader *reader)
{
	uv_idle_stop(&reader->borrower);
	reader->replies_due = reader->run_mads = 0;
	uv_mutex_lock(&reader->lock);
	reader->lent = false;
	reader->lends = serves_qp0(reader);
	uv_cond_signal(&reader->returned);
	uv_mutex_unlock(&reader->lock);
}

/* Requests may be waiting for what an SMP or a worker is to bring, so those come first. */
static bool is_worth_waiting_for(const struct reader *reader)
{
	if (serves_qp0(reader))
		return reader->replies_due;
	return !reader->smp_reader->replies_due && !loop_has_jobs(reader->loop);
}

/* False if the run has ended. */
static bool await_next(const struct reader *reader)
{
	int linger_ms = reader->run_mads < LONG_RUN_MADS ? LINGER_MS : LONG_RUN_LINGER_MS;

	return loop_has_due_timers(reader->loop) ||
	       (is_worth_waiting_for(reader) && !umad_poll(reader->port_id, linger_ms));
}

/* False if the descriptor is to go back. A failure is left for the thread to find again. */
static bool read_slice(struct reader *reader)
{
	struct mad_message message;
	unsigned count = 0;
	int result = 0;

	if (!await_next(reader))
		return false;
	for (; count < SLICE && !(result = read_one(reader, &message)); count++)
		deliver(reader, &message);
	reader->run_mads += count;

	bool flooded = count == SLICE && !serves_qp0(reader);

	return !flooded && (!result || result == -EAGAIN);
}

/* Once in each turn of the loop. A turn costs more than a request, so several share one. */
static void read_borrowed(uv_idle_t *idle)
{
	struct reader *reader = idle->data;
	uint64_t end_us = loop_now_us(reader->loop) + (serves_qp0(reader) ? 0 : TURN_US);

	while (read_slice(reader))
		if (loop_has_due_timers(reader->loop) || loop_now_us(reader->loop) >= end_us)
			return;
	give_back(reader);
}

static void deliver_backlog(uv_async_t *bell)
{
	struct reader *reader = bell->data;
	struct arrival *slice[SLICE];
	unsigned count = 0;

	uv_mutex_lock(&reader->lock);
	while (count < SLICE &&
	       (slice[count] = take_oldest(reader, &reader->ahead, &reader->backlog)))
		count++;
	bool more = reader->backlog_bytes, lent = reader->lent;
	int error = reader->error;
	uint64_t now_us = loop_now_us(reader->loop);

	if (!serves_qp0(reader))
		reader->lends = !more && now_us - reader->delivered_us < STREAM_GAP_US &&
				is_worth_waiting_for(reader);
	reader->delivered_us = now_us;
	uv_mutex_unlock(&reader->lock);
	for (unsigned i = 0; i < count; i++) {
		deliver(reader, &slice[i]->message);
		g_free(slice[i]);
	}
	if (more)
		uv_async_send(bell);
	else if (error)
		reader->sink.failed(reader->sink.transport, -error);
	else if (lent)
		uv_idle_start(&reader->borrower, read_borrowed);
}

void reader_expect(struct reader *reader)
{
	reader->replies_due++;
}

struct reader *reader_start(struct loop *loop, int port_id, const struct reader *smp_reader,
			    struct reader_sink sink)
{
	struct reader *reader = g_new(struct reader, 1);

	*reader = (struct reader){
		.loop = loop,
		.sink = sink,
		.port_id = port_id,
		.smp_reader = smp_reader,
		.lends = !smp_reader,
		.buffer = g_malloc0(umad_size() + MAD_SIZE),
		.room = MAD_SIZE,
	};
	uv_mutex_init(&reader->lock);
	uv_cond_init(&reader->returned);
	uv_async_init(loop_uv(loop), &reader->bell, deliver_backlog);
	uv_idle_init(loop_uv(loop), &reader->borrower);
	reader->bell.data = reader->borrower.data = reader;
	reader->thread = g_thread_new("umad reader", run_thread, reader);
	return reader;
}

void reader_stop(struct reader *reader)
{
	uv_mutex_lock(&reader->lock);
	reader->stopping = true;
	uv_cond_signal(&reader->returned);
	uv_mutex_unlock(&reader->lock);
}

static void handle_closed(uv_handle_t *handle)
{
	struct reader *reader = handle->data;

	if (!--reader->closing_handles)
		g_free(reader);
}

void reader_free(struct reader *reader)
{
	g_thread_join(reader->thread);
	while (reader->backlog_bytes)
		g_free(take_oldest(reader, &reader->ahead, &reader->backlog));
	g_free(reader->buffer);
	uv_mutex_destroy(&reader->lock);
	uv_cond_destroy(&reader->returned);
	reader->closing_handles = 2;
	uv_close((uv_handle_t *)&reader->borrower, handle_closed);
	uv_close((uv_handle_t *)&reader->bell, handle_closed);
}
