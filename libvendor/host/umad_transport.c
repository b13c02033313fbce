/* A real port: its umad descriptors, their agents, and the issm device. */

/* Plain open(), as libibumad itself calls it, so that what redirects its devices sees ours too. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "port_choice.h"
#include "reader.h"

/* A descriptor each, so that no flood of SA requests stands before an SMP. */
enum { QP0, QP1, QP_COUNT };

/* Closing a descriptor cancels what it has not sent yet, such as the last words to a standby. */
enum { CLOSE_GRACE_US = 20000 };

#define METHOD(name) (1L << METHOD_##name)
#define SMP_METHODS (METHOD(GET) | METHOD(SET) | METHOD(TRAP) | METHOD(TRAP_REPRESS))

static const struct umad_agent {
	uint8_t mad_class, version, rmpp_version, qp;
	long methods; /* those that arrive unasked */
} agents[] = {
	{ CLASS_SMP_DIRECTED, 1, 0, QP0, SMP_METHODS },
	{ CLASS_SMP_LID, 1, 0, QP0, SMP_METHODS },
	{ CLASS_SA, 2, 1, QP1,
	  METHOD(GET) | METHOD(SET) | METHOD(GET_TABLE) | METHOD(GET_MULTI) | METHOD(DELETE) },
	{ CLASS_PERFORMANCE, 1, 0, QP1, 0 },
	{ CLASS_CONGESTION, 2, 0, QP1, 0 },
	{ CLASS_NVIDIA, 1, 0, QP1, 0 },
	{ CLASS_REPLICATION, 1, 0, QP1, METHOD(GET) | METHOD(SET) },
};

struct umad_transport {
	struct transport transport;
	char *name;
	int port_ids[QP_COUNT];
	struct reader *readers[QP_COUNT];
	int agent_ids[G_N_ELEMENTS(agents)];
	struct local_port smi;
	bool as_client;
	int issm; /* -1 for a client */
	void (*failed)(void *arg, int error);
	void *failed_arg;
};

static void set_address(ib_mad_addr_t *address, const struct mad_address *to, unsigned qp)
{
	*address = (ib_mad_addr_t){
		.lid = htobe16(to->lid),
		.sl = to->sl,
		.path_bits = to->path_bits,
		.grh_present = to->has_grh,
		.gid_index = to->gid_index,
		.hop_limit = to->hop_limit,
		.traffic_class = to->traffic_class,
		.flow_label = htobe32(to->flow_label),
		.pkey_index = to->pkey_index,
	};
	memcpy(address->gid, to->gid, GID_SIZE);
	if (qp == QP1) {
		address->qpn = htobe32(to->qpn ?: QP1);
		address->qkey = htobe32(to->qkey ?: GSI_QKEY);
	}
}

static int send_mad(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, unsigned timeout_ms, unsigned retries)
{
	struct umad_transport *port = (struct umad_transport *)transport;
	size_t i = 0;

	while (i < G_N_ELEMENTS(agents) && agents[i].mad_class != wire_get(mad, MAD_CLASS))
		i++;
	if (i == G_N_ELEMENTS(agents))
		return -EINVAL;

	unsigned qp = agents[i].qp;
	_Alignas(ib_user_mad_t) uint8_t single[sizeof(ib_user_mad_t) + MAD_SIZE];
	g_autofree void *table =
		length > MAD_SIZE ? g_malloc(sizeof(ib_user_mad_t) + length) : NULL;
	ib_user_mad_t *umad = table ?: single;

	*umad = (ib_user_mad_t){ 0 };
	set_address(&umad->addr, to, qp);
	memcpy(umad_get_mad(umad), mad, length);
	int result = umad_send(port->port_ids[qp], port->agent_ids[i], umad, (int)length,
			       (int)timeout_ms, (int)retries);

	if (!result && timeout_ms)
		reader_expect(port->readers[qp]);
	return result;
}

static void reader_failed(struct transport *transport, int error)
{
	struct umad_transport *port = (struct umad_transport *)transport;
	void (*failed)(void *arg, int error) = port->failed;

	port->failed = NULL;
	if (failed)
		failed(port->failed_arg, error);
}

static bool open_qp(struct umad_transport *port, unsigned qp, const struct local_port *device,
		    GError **error)
{
	int port_id = umad_open_port(device->device, (int)device->number);

	/* Only -EIO means that open() was tried; the rest, that sysfs knows no umad device. */
	if (port_id < 0)
		return port_explain(device, port_id == -EIO ? errno : ENOENT, error);
	port->port_ids[qp] = port_id;
	for (size_t i = 0; i < G_N_ELEMENTS(agents); i++) {
		const struct umad_agent *agent = &agents[i];
		long methods[16 / sizeof(long)] = { port->as_client ? 0 : agent->methods };

		if (agent->qp != qp)
			continue;
		port->agent_ids[i] =
			umad_register(port_id, agent->mad_class, agent->version,
				      agent->rmpp_version, methods[0] ? methods : NULL);
		/* The kernel says EINVAL when a method already has an owner. */
		if (port->agent_ids[i] < 0)
			return port_explain(device, errno == EINVAL ? EBUSY : errno, error);
	}
	return true;
}

/* Last of all, since it tells the fabric that there is a manager to talk to. */
static bool open_issm(struct umad_transport *port, const struct local_port *device, GError **error)
{
	char path[PATH_MAX];

	if (port->as_client)
		return true;
	if (umad_get_issm_path(device->device, (int)device->number, path, sizeof(path)) < 0)
		return port_explain(device, ENOENT, error);
	port->issm = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return port->issm >= 0 || port_explain(device, errno, error);
}

static void reclaim(struct transport *transport)
{
	struct umad_transport *port = (struct umad_transport *)transport;

	close(port->issm);
	port->issm = -1;
	if (!open_issm(port, &port->smi, NULL))
		reader_failed(transport, EBUSY);
}

/* Asked first, because umad_open_port() would print a complaint of its own. */
static bool has_umad(const struct local_port *device, GError **error)
{
	char path[PATH_MAX];

	return umad_get_issm_path(device->device, (int)device->number, path, sizeof(path)) >= 0 ||
	       port_explain(device, ENOENT, error);
}

static void free_port(struct umad_transport *port)
{
	for (unsigned qp = 0; qp < QP_COUNT; qp++)
		if (port->port_ids[qp] >= 0)
			umad_close_port(port->port_ids[qp]);
	g_free(port->name);
	g_free(port);
}

struct transport *umad_transport_open(struct loop *loop, const struct port_filter *filter,
				      GError **error)
{
	g_autoptr(GArray) ports = local_ports_list();
	struct port_choice choice;

	if (!port_choose(ports, filter, &choice, error) || !has_umad(&choice.smi, error))
		return NULL;

	struct umad_transport *port = g_new(struct umad_transport, 1);

	*port = (struct umad_transport){
		.transport = { .port_guid = choice.smi.guid,
			       .port_number = choice.smi.number,
			       .send = send_mad,
			       .reclaim = reclaim },
		.name = g_strdup_printf("%s port %u", choice.gsi.device, choice.gsi.number),
		.smi = choice.smi,
		.port_ids = { -1, -1 },
		.as_client = filter->as_client,
		.issm = -1,
	};
	if (!open_qp(port, QP0, &choice.smi, error) || !open_qp(port, QP1, &choice.gsi, error) ||
	    !open_issm(port, &choice.smi, error)) {
		free_port(port);
		return NULL;
	}
	for (unsigned qp = 0; qp < QP_COUNT; qp++)
		port->readers[qp] = reader_start(
			loop, port->port_ids[qp], qp == QP0 ? NULL : port->readers[QP0],
			(struct reader_sink){ &port->transport, reader_failed });
	return &port->transport;
}

const char *umad_transport_name(const struct transport *transport)
{
	return ((const struct umad_transport *)transport)->name;
}

bool umad_transport_linked(const struct transport *transport)
{
	const struct local_port *smi = &((const struct umad_transport *)transport)->smi;

	return port_find(&(struct port_filter){ smi->guid, smi->device, smi->number }) ==
	       PORT_LINKED;
}

void umad_transport_on_failure(struct transport *transport, void (*failed)(void *arg, int error),
			       void *arg)
{
	struct umad_transport *port = (struct umad_transport *)transport;

	port->failed = failed;
	port->failed_arg = arg;
}

void umad_transport_close(struct transport *transport)
{
	struct umad_transport *port = (struct umad_transport *)transport;

	if (port->issm >= 0)
		close(port->issm);
	for (unsigned qp = 0; qp < QP_COUNT; qp++)
		reader_stop(port->readers[qp]);
	g_usleep(CLOSE_GRACE_US);
	for (unsigned qp = 0; qp < QP_COUNT; qp++)
		reader_free(port->readers[qp]);
	free_port(port);
}
