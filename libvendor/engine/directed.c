/* Builds directed SMPs, and keeps track of who was last heard at the end of a route. */
#include <string.h>

#include "engine.h"

/* Nobody can move a cable, and have its link train again, in less time than this. */
enum { RECABLING_MS = 2000 };

static uint32_t path_digest(const struct smp_route *route)
{
	uint32_t digest = 1;

	for (unsigned hops = 0; route->via && hops < SMP_MAX_HOPS; route = route->via, hops++)
		digest = (digest ^ route->exit_port) * 0x9e3779b1U + 1;
	return digest;
}

void smp_identify(const struct mad_engine *engine, struct smp_identity *identity,
		  const struct smp_route *route, uint64_t port_guid)
{
	*identity =
		(struct smp_identity){ port_guid, loop_now_ms(engine->loop), path_digest(route) };
}

static bool reads_identity(const struct transaction *transaction)
{
	return transaction->checking ||
	       (transaction->request.attribute == ATTR_NODE_INFO && !transaction->request.beyond);
}

/* A route that is new, or has been quiet for long enough, may lead to another node by now. */
void directed_choose(struct transaction *transaction, uint64_t now_us)
{
	const struct smp_request *request = &transaction->request;
	const struct smp_identity *known = request->identity;

	transaction->checking = false;
	if (!known || !request->route->via)
		return;
	transaction->path_digest = path_digest(request->route);
	transaction->sent_ms = now_us / 1000;
	transaction->checking = !reads_identity(transaction) &&
				(known->path_digest != transaction->path_digest ||
				 transaction->sent_ms - known->heard_ms > RECABLING_MS);
}

bool directed_is_current(const struct transaction *transaction, uint64_t now_us)
{
	struct transaction again = *transaction;

	directed_choose(&again, now_us);
	return again.checking == transaction->checking &&
	       again.path_digest == transaction->path_digest;
}

bool directed_heard(const struct transaction *transaction, const uint8_t *mad)
{
	struct smp_identity *known = transaction->request.identity;

	if (!known)
		return true;
	if (reads_identity(transaction) &&
	    wire_get(mad + SMP_DATA, NI_PORT_GUID) != known->port_guid) {
		known->path_digest = 0;
		return false;
	}
	known->heard_ms = transaction->sent_ms;
	known->path_digest = transaction->path_digest;
	return true;
}

bool directed_build(const struct transaction *transaction, uint8_t *mad)
{
	const struct smp_request *request = &transaction->request;
	unsigned beyond = transaction->checking ? 0 : request->beyond, hops = !!beyond;
	struct question asked = question_of(transaction);

	if (request->last_hop.via && (request->last_hop.via != request->route->via ||
				      request->last_hop.exit_port != request->route->exit_port))
		return false;
	for (const struct smp_route *hop = request->route; hop->via; hop = hop->via)
		if (++hops > SMP_MAX_HOPS)
			return false;
	mad_begin(mad, CLASS_SMP_DIRECTED, asked.method, asked.attribute, asked.modifier);
	wire_set(mad, SMP_HOP_COUNT, hops);
	if (!transaction->checking || !request->m_key_is_private)
		wire_set(mad, SMP_M_KEY, request->m_key);
	wire_set(mad, SMP_DR_SLID, LID_PERMISSIVE);
	wire_set(mad, SMP_DR_DLID, LID_PERMISSIVE);
	if (!transaction->checking)
		memcpy(mad + SMP_DATA, request->data, SMP_DATA_SIZE);
	if (beyond)
		mad[SMP_INITIAL_PATH + hops--] = beyond;
	for (const struct smp_route *hop = request->route; hop->via; hop = hop->via)
		mad[SMP_INITIAL_PATH + hops--] = hop->exit_port;
	return true;
}
