/* Lists the host's ports, chooses one, and says what to do when there is none to be had. */
#include "port_choice.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "ib/smp.h"

static void list_device(const char *name, GArray *ports)
{
	umad_ca_t device;

	if (umad_get_ca(name, &device) < 0)
		return;
	for (int number = 0; number <= device.numports; number++) {
		const umad_port_t *found = device.ports[number];

		if (!found)
			continue;
		struct local_port port = {
			.number = number,
			.guid = be64toh(found->port_guid),
			.ethernet = !strcmp(found->link_layer, "Ethernet"),
			.linked = found->state >= PORT_INIT || device.node_type == NODE_SWITCH,
			.sm_disabled = be32toh(found->capmask) & CAP_SM_DISABLED,
		};

		g_strlcpy(port.device, name, sizeof(port.device));
		g_array_append_val(ports, port);
	}
	umad_release_ca(&device);
}

static int port_order(const void *left, const void *right)
{
	const struct local_port *a = left, *b = right;

	return strverscmp(a->device, b->device) ?: (int)a->number - (int)b->number;
}

GArray *local_ports_list(void)
{
	GArray *ports = g_array_new(false, false, sizeof(struct local_port));
	struct umad_device_node *devices = umad_get_ca_device_list();

	for (const struct umad_device_node *device = devices; device; device = device->next)
		list_device(device->ca_name, ports);
	umad_free_ca_device_list(devices);
	g_array_sort(ports, port_order);
	return ports;
}

static const struct local_port *port_at(const GArray *ports, guint i)
{
	return &g_array_index(ports, struct local_port, i);
}

/*
 * The half of a split device that has, or lacks, QP0; the port itself if there is none. The half
 * with QP0 has a port for each plane, and the first with a link is taken.
 */
static const struct local_port *half(const GArray *ports, const struct local_port *port,
				     bool sm_disabled)
{
	const struct local_port *found = NULL;

	for (guint i = 0; i < ports->len && port->sm_disabled != sm_disabled; i++) {
		const struct local_port *other = port_at(ports, i);

		if (other->guid == port->guid && !other->ethernet &&
		    other->sm_disabled == sm_disabled && (!found || other->linked > found->linked))
			found = other;
	}
	return found ?: port;
}

static bool passes_filter(const struct local_port *port, const struct port_filter *filter)
{
	return (!filter->guid || port->guid == filter->guid) &&
	       (!filter->device || !strcmp(port->device, filter->device)) &&
	       (!filter->number || port->number == filter->number);
}

enum fitness { FIT_ABSENT, FIT_ETHERNET, FIT_NO_QP0, FIT_DOWN, FIT_LINKED };

static enum fitness fitness(const GArray *ports, const struct local_port *port)
{
	if (port->ethernet)
		return FIT_ETHERNET;
	if (half(ports, port, false)->sm_disabled)
		return FIT_NO_QP0;
	return port->linked ? FIT_LINKED : FIT_DOWN;
}

static void describe_filter(GString *text, const struct port_filter *filter)
{
	g_string_append(text, "this host has no port");
	if (filter->number)
		g_string_append_printf(text, " %u", filter->number);
	if (filter->device) {
		g_autofree char *device = g_strescape(filter->device, NULL);

		g_string_append_printf(text, " on a device named '%s'", device);
	}
	if (filter->guid)
		g_string_append_printf(text, " with GUID 0x%016" PRIx64, filter->guid);
}

static unsigned describe_usable(GString *text, const GArray *ports)
{
	unsigned count = 0;

	for (guint i = 0; i < ports->len; i++) {
		const struct local_port *port = port_at(ports, i);

		if (fitness(ports, port) >= FIT_DOWN && !port->sm_disabled)
			g_string_append_printf(text, "%s %s port %u (0x%016" PRIx64 ", %s)",
					       count++ ? "," : "; choose from", port->device,
					       port->number, port->guid,
					       port->linked ? "link up" : "no link");
	}
	return count;
}

static bool only_ethernet(const GArray *ports)
{
	for (guint i = 0; i < ports->len; i++)
		if (!port_at(ports, i)->ethernet)
			return false;
	return true;
}

static void explain_no_choice(const GArray *ports, const struct port_filter *filter,
			      const struct local_port *nearest, GError **error)
{
	if (!ports->len) {
		g_set_error(
			error, PORT_ERROR, PORT_ERROR_NO_ADAPTER,
			"no InfiniBand adapter found in " SYS_INFINIBAND
			"; load its driver (modprobe mlx5_ib for ConnectX), or see scripts/try for a simulated fabric");
		return;
	}
	if (only_ethernet(ports)) {
		g_set_error(
			error, PORT_ERROR, PORT_ERROR_ONLY_ETHERNET,
			"this host has only Ethernet (RoCE) ports, and RoCE needs no subnet manager; if %s is meant to run InfiniBand, change its link type (mlxconfig's LINK_TYPE_P1=IB on ConnectX)",
			port_at(ports, 0)->device);
		return;
	}
	g_autoptr(GString) text = g_string_new(NULL);

	if (!nearest)
		describe_filter(text, filter);
	else if (nearest->ethernet)
		g_string_printf(text,
				"%s port %u runs Ethernet (RoCE), which needs no subnet manager",
				nearest->device, nearest->number);
	else
		g_string_printf(
			text,
			"%s port %u cannot run a subnet manager: it is a virtual function, or a multi-plane adapter such as ConnectX-8 that first needs 'rdma dev add smi0 type SMI parent %s'",
			nearest->device, nearest->number, nearest->device);
	if (!describe_usable(text, ports))
		g_string_append(text, "; no other port of this host can run one");
	g_set_error_literal(error, PORT_ERROR, PORT_ERROR_NO_SUCH_PORT, text->str);
}

bool port_choose(const GArray *ports, const struct port_filter *filter, struct port_choice *choice,
		 GError **error)
{
	const struct local_port *best = NULL;
	enum fitness best_fitness = FIT_ABSENT;

	for (guint i = 0; i < ports->len; i++) {
		const struct local_port *port = port_at(ports, i);

		if (passes_filter(port, filter) && fitness(ports, port) > best_fitness) {
			best = port;
			best_fitness = fitness(ports, port);
		}
	}
	if (!best || best_fitness < FIT_DOWN) {
		explain_no_choice(ports, filter, best, error);
		return false;
	}
	choice->smi = *half(ports, best, false);
	choice->gsi = *half(ports, best, true);
	return true;
}

enum port_presence port_find(const struct port_filter *filter)
{
	g_autoptr(GArray) ports = local_ports_list();
	struct port_choice choice;

	if (!port_choose(ports, filter, &choice, NULL))
		return PORT_ABSENT;
	return choice.smi.linked ? PORT_LINKED : PORT_UNLINKED;
}

static const struct {
	int causes[2];
	enum port_error code;
	const char *text;
} remedies[] = {
	{ { ENOENT, ENXIO },
	  PORT_ERROR_NO_UMAD,
	  "it has no device in /dev/infiniband; run 'modprobe ib_umad' (a container needs the umad and issm devices passed in)" },
	{ { EACCES, EPERM },
	  PORT_ERROR_PERMISSION,
	  "permission denied; run as root, or give this user read and write access to /dev/infiniband/umad* and issm*" },
	{ { EAGAIN, EBUSY },
	  PORT_ERROR_BUSY,
	  "another subnet manager holds it; stop that one ('fuser -v /dev/infiniband/issm*' names it), or choose another port with -g" },
};

bool port_explain(const struct local_port *port, int cause, GError **error)
{
	enum port_error code = PORT_ERROR_SYSTEM;
	const char *text = g_strerror(cause);

	for (size_t i = 0; i < G_N_ELEMENTS(remedies); i++)
		if (cause == remedies[i].causes[0] || cause == remedies[i].causes[1]) {
			code = remedies[i].code;
			text = remedies[i].text;
		}
	g_set_error(error, PORT_ERROR, code, "cannot use %s port %u: %s", port->device,
		    port->number, text);
	return false;
}
