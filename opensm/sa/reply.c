/* Replies. The acknowledgement of a change waits until the change is stored and replicated. */
#include <stdio.h>

#include "sa/private.h"

enum { ACKS_PER_PORT = 4096 };

struct acks {
	struct sa *sa;
	GQueue waiting; /* of struct sa_packet, with the reply in place of the request */
	uint16_t by_lid[LID_UNICAST_MAX + 1];
};

void reply_header(const struct request *request, enum sa_status status, uint8_t *mad)
{
	const uint8_t *asked = request->packet->mad;

	memcpy(mad, asked, MAD_HEADER_SIZE);
	memset(mad + MAD_HEADER_SIZE, 0, SA_HEADER_SIZE - MAD_HEADER_SIZE);
	wire_set(mad, MAD_METHOD,
		 request->method == METHOD_SET ? METHOD_GET_RESP :
						 request->method | METHOD_RESPONSE);
	wire_set(mad, MAD_STATUS, status);
	wire_set(mad, SA_MASK, wire_get(asked, SA_MASK));
	if (status == SA_OK)
		wire_set(mad, SA_STRIDE, request->type->size / 8);
}

void reply_status(const struct request *request, unsigned status)
{
	uint8_t mad[MAD_SIZE] = {};

	if (status != SA_NO_RECORDS) {
		request->sa->counters.refusals++;
		if (request->counters)
			request->counters->refusals++;
	}
	reply_header(request, status, mad);
	mad_answer(request->sm->mad, &request->packet->from, mad, sizeof(mad));
}

enum sa_status refuse(const struct request *request, enum sa_status status, const char *what,
		      const char *format, ...)
{
	const struct port *port = request->requester->port;
	g_autofree char *why = format_arguments(format);

	emit(request->sm->events, &sa_refused, port, "%s refused: %s %s", what,
	     endpoint_label(request->requester).text, why);
	return status;
}

struct acks *acks_new(struct sa *sa)
{
	struct acks *acks = g_new0(struct acks, 1);

	acks->sa = sa;
	return acks;
}

/* The ledger calls back once per wait and in order, so each call is for the oldest reply. */
static void deliver(void *arg, bool safe)
{
	struct acks *acks = arg;
	struct sa_packet *reply = g_queue_pop_head(&acks->waiting);
	struct sm *sm = acks->sa->sm;

	acks->by_lid[reply->requester_lid]--;
	if (safe && sm->serving)
		mad_answer(sm->mad, &reply->from, reply->mad, MAD_SIZE);
	g_free(reply);
}

void acks_free(struct acks *acks)
{
	ledger_cancel_waits(acks->sa->sm->ledger, acks);
	g_queue_clear_full(&acks->waiting, g_free);
	g_free(acks);
}

bool acks_have_room(const struct acks *acks, unsigned lid)
{
	return acks->by_lid[lid] < places_per_port(acks->waiting.length, ACKS_PER_PORT);
}

void reply_when_safe(const struct request *request, const uint8_t *record)
{
	struct acks *acks = request->sa->acks;
	struct sa_packet *reply = g_memdup2(request->packet, sizeof(*reply));

	reply_header(request, SA_OK, reply->mad);
	memcpy(reply->mad + SA_HEADER_SIZE, record, SA_DATA_SIZE);
	g_queue_push_tail(&acks->waiting, reply);
	acks->by_lid[reply->requester_lid]++;
	ledger_when_safe(request->sm->ledger, deliver, acks);
}
