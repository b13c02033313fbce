/*
 * How many SMPs a second the port and the fabric can pass, with no manager in the way.
 *
 *	ibsim-run smp_rate [--engine] [COUNT [WINDOW]]
 *
 * It reads NodeInfo from the node at the far end of the port's cable. By default one thread does so
 * on bare libibumad; --engine goes through the loop, the transport and the MAD engine instead.
 */
#include <infiniband/umad.h>
#include <stdio.h>
#include <string.h>

#include "host.h"
#include "mad_engine.h"

enum { TIMEOUT_MS = 1000 };

struct load {
	unsigned count, window, sent, answered;
	struct loop *loop;
	struct mad_engine *engine;
	struct smp_request request;
};

/* These give the microseconds that the load took, or 0 if the port cannot be opened. */
static int64_t run_bare(struct load *load)
{
	g_autofree void *out = g_malloc0(sizeof(ib_user_mad_t) + MAD_SIZE);
	g_autofree void *in = g_malloc0(sizeof(ib_user_mad_t) + MAD_SIZE);
	int port_id = umad_open_port(NULL, 0);
	int agent = port_id < 0 ? -1 : umad_register(port_id, CLASS_SMP_DIRECTED, 1, 0, NULL);
	umad_port_t port;

	if (agent < 0 || umad_get_port(NULL, 0, &port) < 0)
		return 0;
	uint8_t *mad =
		memcpy(umad_get_mad(out), (uint8_t[]){ 1, CLASS_SMP_DIRECTED, 1, METHOD_GET }, 4);

	wire_set(mad, MAD_ATTRIBUTE, ATTR_NODE_INFO);
	wire_set(mad, SMP_HOP_COUNT, 1);
	wire_set(mad, SMP_DR_SLID, LID_PERMISSIVE);
	wire_set(mad, SMP_DR_DLID, LID_PERMISSIVE);
	mad[SMP_INITIAL_PATH + 1] = port.portnum ?: 1;
	umad_release_port(&port);
	umad_set_addr(out, LID_PERMISSIVE, 0, 0, 0);

	int64_t began_us = g_get_monotonic_time();

	while (load->answered < load->count) {
		int length = MAD_SIZE;

		while (load->sent < MIN(load->count, load->answered + load->window)) {
			wire_set(mad, MAD_TID, ++load->sent);
			umad_send(port_id, agent, out, MAD_SIZE, TIMEOUT_MS, 0);
		}
		if (umad_recv(port_id, in, &length, 2 * TIMEOUT_MS) < 0 || umad_status(in))
			break;
		load->answered++;
	}
	return g_get_monotonic_time() - began_us;
}

static void send_next(struct load *load)
{
	if (load->sent++ < load->count)
		smp_submit(load->engine, &load->request);
}

static void ended(const struct smp_request *request, const struct smp_reply *reply)
{
	struct load *load = request->owner;

	if (reply->outcome != MAD_OK || ++load->answered == load->count)
		loop_stop(load->loop);
	else
		send_next(load);
}

static int64_t run_engine(struct load *load)
{
	struct transport *port = umad_transport_open(load->loop, &(struct port_filter){ 0 }, NULL);
	struct smp_queue queue = { 0 };
	struct smp_route own = { 0 };

	if (!port)
		return 0;
	load->engine =
		mad_engine_new(load->loop, port,
			       &(struct mad_limits){ load->window, load->window, TIMEOUT_MS, 0 });
	load->request = (struct smp_request){ &queue,	    &own,	    port->port_number ?: 1,
					      METHOD_GET,   ATTR_NODE_INFO, .done = ended,
					      .owner = load };

	int64_t began_us = g_get_monotonic_time();

	for (unsigned i = 0; i < 2 * load->window; i++)
		send_next(load);
	loop_run(load->loop);

	int64_t took_us = g_get_monotonic_time() - began_us;

	mad_engine_free(load->engine);
	umad_transport_close(port);
	return took_us;
}

static bool parse(const char *text, unsigned most, unsigned *value)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 1, most, &number, NULL))
		return false;
	*value = number;
	return true;
}

int main(int argc, char **argv)
{
	bool with_engine = argc > 1 && !strcmp(argv[1], "--engine");
	struct load load = { .count = 200000, .window = 16 };

	argc -= with_engine;
	argv += with_engine;
	if (argc > 3 || (argc > 1 && !parse(argv[1], INT32_MAX, &load.count)) ||
	    (argc > 2 && !parse(argv[2], 64, &load.window))) {
		fputs("usage: smp_rate [--engine] [COUNT [WINDOW, up to 64]]\n", stderr);
		return 2;
	}
	load.loop = loop_new();

	int64_t took_us = with_engine ? run_engine(&load) : run_bare(&load);

	loop_free(load.loop);
	if (load.answered < load.count) {
		fprintf(stderr, "smp_rate: %s\n",
			took_us ? "an SMP went unanswered" :
				  "cannot open a port; run it under ibsim-run");
		return 1;
	}
	printf("{\"smps\": %u, \"window\": %u, \"seconds\": %.3f, \"smps_per_s\": %.0f}\n",
	       load.count, load.window, (double)took_us / 1e6, load.count * 1e6 / (double)took_us);
	return 0;
}
