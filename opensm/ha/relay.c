/*
 * Questions and answers travel alike: as a message that is cut into pieces, each a Set that bears
 * the standby's ticket. Messages take turns, so a long answer holds no other up.
 */
#include "ha/relay.h"

#include <string.h>

#include "ha/internal.h"

enum { ATTR_QUESTION = 0x11, ATTR_ANSWER = 0x12 };
/* The other fields are those of a piece of a batch. */
enum { PIECE_MESSAGE = PIECE_STREAM, PIECE_MESSAGE_SIZE = PIECE_BATCH_SIZE };

/* With replication's 12, this window fills the 16 that the MAD engine gives the class. */
enum { WINDOW = 4, PIECE_TIMEOUT_MS = 100, PIECE_RETRIES = 20 };
/* Ages are counted in ticks, so that time for which we were frozen does not count. */
enum { TICK_MS = 100, ANSWER_PATIENCE_TICKS = 300, ARRIVAL_MEMORY_TICKS = 50 };
enum { ARRIVALS_MAX = 1 << 16 };

struct relay {
	struct ha *ha;
	struct timer *ticker;
	relay_question_fn *listener;
	void *listener_arg;

	GQueue questions;     /* ours, until they are answered */
	GQueue departures;    /* the next to send a piece is the first that has one left */
	GHashTable *arrivals; /* by ID */
	size_t arriving_bytes;
	unsigned in_flight;
};

struct question {
	uint64_t id, ticket;
	unsigned ticks;
	relay_answer_fn *then;
	void *arg;
};

/* A message on its way out. */
struct departure {
	struct relay_origin to;
	uint16_t attribute;
	GBytes *bytes;
	uint32_t pieces_left, in_flight;
};

/* A message on its way in. It is remembered once whole, so that a repeated piece does nothing. */
struct arrival {
	struct relay *relay;
	struct relay_origin from;
	uint8_t *bytes; /* then a flag for each piece; NULL once it is whole */
	uint32_t size, pieces_missing;
	unsigned idle_ticks;
};

static GList *find_question(const struct relay *relay, uint64_t id)
{
	GList *at = relay->questions.head;

	while (at && ((struct question *)at->data)->id != id)
		at = at->next;
	return at;
}

static void end_question(struct relay *relay, uint64_t id, enum relay_outcome outcome,
			 GBytes *answer)
{
	GList *link = find_question(relay, id);

	if (!link)
		return;

	g_autofree struct question *question = link->data;

	g_queue_delete_link(&relay->questions, link);
	question->then(question->arg, outcome, answer);
}

static void free_departure(void *arg)
{
	struct departure *departure = arg;

	g_bytes_unref(departure->bytes);
	g_free(departure);
}

static void pump(struct relay *relay);

static enum relay_outcome failure_of(enum mad_outcome outcome, const struct mad_message *response)
{
	if (outcome != MAD_REFUSED)
		return RELAY_LOST;
	return wire_get(response->mad, MAD_STATUS) == STATUS_BAD_VALUE ? RELAY_NOT_TAKEN :
									 RELAY_UNSUPPORTED;
}

static void piece_ended(void *owner, void *subject, enum mad_outcome outcome,
			const struct mad_message *response)
{
	struct relay *relay = owner;
	struct departure *departure = subject;

	if (outcome != MAD_OK) {
		departure->pieces_left = 0;
		if (departure->attribute == ATTR_QUESTION)
			end_question(relay, departure->to.id, failure_of(outcome, response), NULL);
	}
	relay->in_flight--;
	if (!--departure->in_flight && !departure->pieces_left) {
		g_queue_remove(&relay->departures, departure);
		free_departure(departure);
	}
	pump(relay);
}

static void send_piece(struct relay *relay, struct departure *departure)
{
	struct sm *sm = relay->ha->sm;
	struct mad_address to = sm_address_of(sm, departure->to.lid);
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(departure->bytes, &size);
	uint32_t piece = pieces_in(size) - departure->pieces_left--;
	size_t offset = (size_t)piece * PIECE_DATA_SIZE;
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_REPLICATION, METHOD_SET, departure->attribute, piece);
	wire_set(mad, MAD_CLASS_VERSION, STREAM_VERSION);
	wire_set(mad, PIECE_TICKET, departure->to.ticket);
	wire_set(mad, PIECE_MESSAGE, departure->to.id);
	wire_set(mad, PIECE_MESSAGE_SIZE, size);
	memcpy(mad + PIECE_DATA, bytes + offset, MIN(size - offset, PIECE_DATA_SIZE));
	departure->in_flight++;
	relay->in_flight++;
	mad_request(sm->mad, &to, mad, PIECE_TIMEOUT_MS, PIECE_RETRIES, piece_ended, relay,
		    departure);
}

static void pump(struct relay *relay)
{
	for (GList *at = relay->departures.head; at && relay->in_flight < WINDOW;) {
		if (!((struct departure *)at->data)->pieces_left) {
			at = at->next;
			continue;
		}
		send_piece(relay, at->data);
		g_queue_unlink(&relay->departures, at);
		g_queue_push_tail_link(&relay->departures, at);
		at = relay->departures.head;
	}
}

static void send_message(struct relay *relay, uint16_t attribute, const struct relay_origin *to,
			 GBytes *bytes)
{
	struct departure *departure = g_new(struct departure, 1);

	*departure = (struct departure){ *to, attribute, g_bytes_ref(bytes),
					 pieces_in(g_bytes_get_size(bytes)) };
	g_queue_push_tail(&relay->departures, departure);
	pump(relay);
}

static void keep_ticking(struct relay *relay)
{
	if (!timer_running(relay->ticker))
		timer_start(relay->ticker, TICK_MS);
}

void relay_ask(struct relay *relay, GBytes *bytes, relay_answer_fn *then, void *arg)
{
	const struct ha *ha = relay->ha;
	const struct peer *master = ha->standby.master;

	if (!master || !master->info.is_ibsmd) {
		then(arg, master ? RELAY_UNSUPPORTED : RELAY_NOT_TAKEN, NULL);
		return;
	}

	struct relay_origin to = { ha->replica.receiver.ticket, loop_random(ha->sm->loop),
				   master->info.lid };
	struct question *question = g_new(struct question, 1);

	*question = (struct question){ to.id, to.ticket, 0, then, arg };
	g_queue_push_tail(&relay->questions, question);
	keep_ticking(relay);
	send_message(relay, ATTR_QUESTION, &to, bytes);
}

void relay_cancel(struct relay *relay, void *arg)
{
	for (GList *at = relay->questions.head, *next; at; at = next) {
		next = at->next;
		if (((struct question *)at->data)->arg != arg)
			continue;
		g_free(at->data);
		g_queue_delete_link(&relay->questions, at);
	}
}

void relay_answer(struct relay *relay, const struct relay_origin *origin, GBytes *answer)
{
	send_message(relay, ATTR_ANSWER, origin, answer);
}

void relay_listen(struct relay *relay, relay_question_fn *listener, void *arg)
{
	relay->listener = listener;
	relay->listener_arg = arg;
}

static GBytes *take_bytes(struct arrival *arrival)
{
	arrival->relay->arriving_bytes -= arrival->size;
	return g_bytes_new_take(g_steal_pointer(&arrival->bytes), arrival->size);
}

static void free_arrival(void *arg)
{
	struct arrival *arrival = arg;

	if (arrival->bytes)
		g_bytes_unref(take_bytes(arrival));
	g_free(arrival);
}

static bool may_ask(const struct relay *relay, const struct relay_origin *from, uint32_t size)
{
	if (size > RELAY_QUESTION_BYTES_MAX || !relay->ha->sm->serving ||
	    ha_standing(relay->ha) != LEDGER_MASTER)
		return false;
	for_each_peer (peer, relay->ha)
		if (peer->trust == MANAGER_TRUSTED &&
		    sender_serves(peer->sender, from->lid, from->ticket))
			return true;
	return false;
}

static bool may_answer(const struct relay *relay, const struct relay_origin *from)
{
	const GList *link = find_question(relay, from->id);

	return link && ((struct question *)link->data)->ticket == from->ticket;
}

/* NULL if there is no room. */
static struct arrival *begin_arrival(struct relay *relay, const struct relay_origin *from,
				     uint32_t size)
{
	if (relay->arriving_bytes + size > RELAY_ANSWER_BYTES_MAX ||
	    g_hash_table_size(relay->arrivals) >= ARRIVALS_MAX)
		return NULL;

	struct arrival *arrival = g_new(struct arrival, 1);

	*arrival = (struct arrival){ relay, *from, g_malloc0((size_t)size + pieces_in(size)), size,
				     pieces_in(size) };
	relay->arriving_bytes += size;
	g_hash_table_insert(relay->arrivals, &arrival->from.id, arrival);
	keep_ticking(relay);
	return arrival;
}

/* Gives the reply's status, and in `whole` the message if this piece completes it. */
static unsigned add_piece(struct relay *relay, const struct relay_origin *from, const uint8_t *mad,
			  GBytes **whole)
{
	bool asks = wire_get(mad, MAD_ATTRIBUTE) == ATTR_QUESTION;
	uint32_t size = wire_get(mad, PIECE_MESSAGE_SIZE), piece = wire_get(mad, MAD_MODIFIER);
	struct arrival *arrival = g_hash_table_lookup(relay->arrivals, &from->id);

	if (wire_get(mad, MAD_CLASS_VERSION) != STREAM_VERSION)
		return STATUS_BAD_VERSION;
	if (wire_get(mad, MAD_METHOD) != METHOD_SET)
		return STATUS_BAD_METHOD;
	if (piece >= pieces_in(size) ||
	    (arrival && (arrival->size != size || arrival->from.ticket != from->ticket)))
		return STATUS_BAD_VALUE;
	if (arrival && !arrival->bytes)
		return 0;
	if (asks && !relay->listener)
		return STATUS_BAD_ATTRIBUTE;
	if (!(asks ? may_ask(relay, from, size) : may_answer(relay, from)) ||
	    (!arrival && !(arrival = begin_arrival(relay, from, size))))
		return STATUS_BAD_VALUE;

	size_t offset = (size_t)piece * PIECE_DATA_SIZE;
	uint8_t *arrived = arrival->bytes + size + piece;

	memcpy(arrival->bytes + offset, mad + PIECE_DATA, MIN(size - offset, PIECE_DATA_SIZE));
	arrival->pieces_missing -= !*arrived;
	arrival->idle_ticks = 0;
	*arrived = true;
	if (!arrival->pieces_missing)
		*whole = take_bytes(arrival);
	return 0;
}

static void take_piece(void *arg, const struct mad_message *request)
{
	struct relay *relay = arg;
	const uint8_t *mad = request->mad;
	struct relay_origin from = { wire_get(mad, PIECE_TICKET), wire_get(mad, PIECE_MESSAGE),
				     request->address.lid };
	g_autoptr(GBytes) whole = NULL;
	uint8_t reply[MAD_SIZE] = { 0 };

	memcpy(reply, mad, MAD_HEADER_SIZE);
	wire_set(reply, MAD_METHOD, METHOD_GET_RESP);
	wire_set(reply, MAD_STATUS, add_piece(relay, &from, mad, &whole));
	mad_answer(relay->ha->sm->mad, &request->address, reply, MAD_SIZE);
	if (whole && wire_get(mad, MAD_ATTRIBUTE) == ATTR_QUESTION)
		relay->listener(relay->listener_arg, &from, whole);
	else if (whole)
		end_question(relay, from.id, RELAY_ANSWERED, whole);
}

static gboolean is_forgotten(void *id, void *arrival, void *unused)
{
	return ++((struct arrival *)arrival)->idle_ticks > ARRIVAL_MEMORY_TICKS;
}

/* A standby takes a new ticket for each master, and the oldest questions come first. */
static void tick(void *arg)
{
	struct relay *relay = arg;
	const struct question *oldest;

	g_hash_table_foreach_remove(relay->arrivals, is_forgotten, NULL);
	for (GList *at = relay->questions.head; at; at = at->next)
		((struct question *)at->data)->ticks++;
	while ((oldest = g_queue_peek_head(&relay->questions)) &&
	       (oldest->ticks > ANSWER_PATIENCE_TICKS ||
		oldest->ticket != relay->ha->replica.receiver.ticket))
		end_question(relay, oldest->id, RELAY_LOST, NULL);
	if (relay->questions.length || g_hash_table_size(relay->arrivals))
		keep_ticking(relay);
}

static void listen_for_pieces(struct relay *relay, mad_listener_fn *listener)
{
	mad_listen(relay->ha->sm->mad, CLASS_REPLICATION, ATTR_QUESTION, listener, relay);
	mad_listen(relay->ha->sm->mad, CLASS_REPLICATION, ATTR_ANSWER, listener, relay);
}

struct relay *relay_new(struct ha *ha)
{
	struct relay *relay = g_new0(struct relay, 1);

	relay->ha = ha;
	relay->ticker = timer_new(ha->sm->loop, tick, relay);
	relay->arrivals = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_arrival);
	listen_for_pieces(relay, take_piece);
	return relay;
}

void relay_free(struct relay *relay)
{
	listen_for_pieces(relay, NULL);
	g_queue_clear_full(&relay->questions, g_free);
	g_queue_clear_full(&relay->departures, free_departure);
	g_hash_table_unref(relay->arrivals);
	timer_free(relay->ticker);
	g_free(relay);
}

struct relay *ha_relay(const struct ha *ha)
{
	return ha->relay;
}
