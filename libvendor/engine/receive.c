/* Checks each arriving MAD once, and serves those that nobody asked for. */
#include <string.h>

#include "engine.h"
#include "ib/sa.h"

enum { BASE_VERSION = 1, RMPP_RETRIES = 3 };

void mad_answer(struct mad_engine *engine, const struct mad_address *to, const uint8_t *mad,
		size_t length)
{
	bool segmented = wire_get(mad, MAD_CLASS) == CLASS_SA && wire_get(mad, SA_RMPP_ACTIVE);

	if (only_reads(engine))
		return;
	if (engine->transport->send(engine->transport, to, mad, length, 0,
				    segmented ? RMPP_RETRIES : 0))
		engine->counters.send_failures++;
}

static struct mad_listener *find_listener(const struct mad_engine *engine, unsigned mad_class,
					  unsigned attribute)
{
	for (guint i = 0; i < engine->listeners->len; i++) {
		struct mad_listener *listener =
			&g_array_index(engine->listeners, struct mad_listener, i);

		if (listener->mad_class == mad_class && listener->attribute == attribute)
			return listener;
	}
	return NULL;
}

void mad_listen(struct mad_engine *engine, enum mad_class mad_class, uint16_t attribute,
		mad_listener_fn *listener, void *arg)
{
	struct mad_listener *old = find_listener(engine, mad_class, attribute);
	struct mad_listener new = { mad_class, attribute, listener, arg };

	if (old)
		g_array_remove_index(engine->listeners,
				     old - (struct mad_listener *)engine->listeners->data);
	if (listener)
		g_array_append_val(engine->listeners, new);
}

static void refuse(struct mad_engine *engine, const struct mad_message *request)
{
	uint8_t mad[MAD_SIZE];

	memcpy(mad, request->mad, MAD_SIZE);
	wire_set(mad, MAD_METHOD, METHOD_GET_RESP);
	wire_set(mad, MAD_STATUS, STATUS_BAD_ATTRIBUTE);
	if (wire_get(mad, MAD_CLASS) == CLASS_SMP_DIRECTED)
		wire_set(mad, SMP_DIRECTION, 1);
	else
		memset(mad + MAD_HEADER_SIZE, 0, MAD_SIZE - MAD_HEADER_SIZE);
	mad_answer(engine, &request->address, mad, MAD_SIZE);
}

static void serve(struct mad_engine *engine, const struct mad_message *request)
{
	unsigned mad_class = wire_get(request->mad, MAD_CLASS);
	unsigned method = wire_get(request->mad, MAD_METHOD);
	const struct mad_listener *listener =
		find_listener(engine, mad_class, wire_get(request->mad, MAD_ATTRIBUTE)) ?:
			find_listener(engine, mad_class, 0);

	if (listener)
		listener->listen(listener->arg, request);
	else if (method == METHOD_GET || method == METHOD_SET)
		refuse(engine, request);
}

static bool well_formed(const struct mad_message *message)
{
	if (message->length < MAD_HEADER_SIZE ||
	    wire_get(message->mad, MAD_BASE_VERSION) != BASE_VERSION)
		return false;
	return message->timed_out || !class_is_smp(wire_get(message->mad, MAD_CLASS)) ||
	       message->length >= SMP_DATA + SMP_DATA_SIZE;
}

void engine_receive(void *arg, const struct mad_message *arrived)
{
	struct mad_engine *engine = arg;
	struct mad_message message = *arrived;
	uint8_t padded[MAD_SIZE];

	engine->counters.received += !message.timed_out;
	if (!well_formed(&message)) {
		engine->counters.malformed++;
		return;
	}
	if (message.length < MAD_SIZE) {
		memcpy(padded, message.mad, message.length);
		memset(padded + message.length, 0, MAD_SIZE - message.length);
		message.mad = padded;
	}
	if (message.timed_out)
		engine_match(engine, &message);
	else if (!(wire_get(message.mad, MAD_METHOD) & METHOD_RESPONSE))
		serve(engine, &message);
	else if (!engine_match(engine, &message))
		engine->counters.strays++;
}
