#include "survey/inventory.h"

#include <string.h>

#include "ib/guid.h"
#include "ib/nvidia.h"

/* Once so many devices of one model were silent, and none has answered, no more are asked. */
enum { SILENCES_PER_MODEL = 8, MODEL_ANSWERS = -1 };
/* Asking twice is enough, and it keeps the pass from trying other M_Keys. */
enum { MODULE_ATTEMPTS = 2 };
/* A module's labels are in the upper half of its page 0. */
enum { MODULE_I2C_ADDRESS = 0x50, MODULE_UPPER_HALF = 128 };

static const char no_answer[] = "no answer", refused[] = "not supported",
		  other_vendor[] = "not NVIDIA's";

static void free_device(void *device)
{
	g_free(((struct device *)device)->modules);
	g_free(device);
}

struct inventory *inventory_new(void)
{
	struct inventory *inventory = g_new0(struct inventory, 1);

	inventory->devices = g_hash_table_new_full(guid_hash, g_int64_equal, NULL, free_device);
	inventory->silences = g_hash_table_new(NULL, NULL);
	return inventory;
}

void inventory_free(struct inventory *inventory)
{
	g_hash_table_unref(inventory->devices);
	g_hash_table_unref(inventory->silences);
	g_free(inventory);
}

struct pass *inventory_read(struct inventory *inventory, struct sm *sm, GPtrArray *nodes,
			    pass_visit_fn *visit, pass_done_fn *done, void *creator)
{
	struct pass *pass = pass_start(sm, nodes, visit, done, inventory);

	pass->creator = creator;
	pass->patient = pass->few_at_a_time = true;
	return pass;
}

static int silences_of(const struct inventory *inventory, const struct device *device)
{
	return GPOINTER_TO_INT(
		g_hash_table_lookup(inventory->silences, GUINT_TO_POINTER(device->device_id)));
}

static void note_outcome(struct inventory *inventory, const struct device *device,
			 enum mad_outcome outcome)
{
	int silences = silences_of(inventory, device);

	if (outcome == MAD_OK)
		silences = MODEL_ANSWERS;
	else if (outcome == MAD_SILENT && silences != MODEL_ANSWERS)
		silences++;
	g_hash_table_insert(inventory->silences, GUINT_TO_POINTER(device->device_id),
			    GINT_TO_POINTER(silences));
}

/* It has a problem already if it is not to be asked. */
static struct device *add_device(struct inventory *inventory, const struct node *node)
{
	struct device *device = g_new0(struct device, 1);

	device->guid = node->guid;
	device->port_count = node->port_count;
	device->vendor_id = wire_get(node->info, NI_VENDOR_ID);
	device->device_id = wire_get(node->info, NI_DEVICE_ID);
	if (device->vendor_id != VENDOR_NVIDIA)
		device->problem = other_vendor;
	else if (silences_of(inventory, device) >= SILENCES_PER_MODEL)
		device->problem = no_answer;
	g_hash_table_insert(inventory->devices, &device->guid, device);
	return device;
}

/* Labels are ASCII, padded with blanks or zeros. Anything else gives false and an empty one. */
static bool take_label(char label[LABEL_BYTES + 1], const uint8_t *bytes)
{
	memcpy(label, bytes, LABEL_BYTES);
	label[LABEL_BYTES] = 0;
	for (const char *at = label; *at; at++)
		if (!g_ascii_isprint(*at)) {
			*label = 0;
			return false;
		}
	g_strstrip(label);
	return true;
}

/* Older devices have a byte for each part of the version, and other data in the wide fields. */
static void got_firmware(void *pass, void *subject, enum mad_outcome outcome,
			 const struct mad_message *response)
{
	static const wire_field narrow[] = { VS_FW_MAJOR, VS_FW_MINOR, VS_FW_SUBMINOR };
	static const wire_field wide[] = { VS_FW_WIDE_MAJOR, VS_FW_WIDE_MINOR,
					   VS_FW_WIDE_SUBMINOR };
	struct device *device = subject;

	note_outcome(((struct pass *)pass)->arg, device, outcome);
	if (outcome == MAD_OK) {
		uint64_t major = wire_get(response->mad, VS_FW_WIDE_MAJOR);
		const wire_field *parts = major && major <= UINT8_MAX ? wide : narrow;

		for (size_t i = 0; i < G_N_ELEMENTS(device->firmware); i++)
			device->firmware[i] = wire_get(response->mad, parts[i]);
		take_label(device->board, response->mad + VS_FW_PSID_OFFSET);
	} else {
		device->problem = outcome == MAD_REFUSED ? refused : no_answer;
	}
	pass_release(pass);
}

/* As `vendstat -N` does. A request of a class that a manager does not expect might upset it. */
void read_firmware(struct pass *pass, struct node *node)
{
	struct device *device = add_device(pass->arg, node);
	uint8_t mad[MAD_SIZE] = { 0 };

	if (device->problem)
		return;
	wire_set(mad, MAD_BASE_VERSION, 1);
	wire_set(mad, MAD_CLASS, CLASS_NVIDIA);
	wire_set(mad, MAD_CLASS_VERSION, 1);
	wire_set(mad, MAD_METHOD, METHOD_GET);
	wire_set(mad, MAD_ATTRIBUTE, VS_GENERAL_INFO);
	device->problem = "not in service";
	for_each_port (port, node) {
		if (!port->end || !port->end->reachable || !port->end->own.in_service)
			continue;
		device->problem = port_can(port, CAP_IS_SM) ? "runs a manager" : NULL;
		if (device->problem)
			continue;

		struct mad_address to = sm_address_of(pass->sm, port->end->own.lid);

		pass_hold(pass);
		mad_request(pass->sm->mad, &to, mad, pass->sm->config->mad.timeout_ms,
			    silences_of(pass->arg, device) == MODEL_ANSWERS, got_firmware, pass,
			    device);
		return;
	}
}

/* The first byte is SFF-8024's identifier, which says where the labels are. */
static void decode_module(struct module *module, const uint8_t *upper_half)
{
	static const struct layout {
		uint8_t vendor, part, serial;
	} sff8636 = { 148, 168, 196 }, cmis = { 129, 148, 166 };
	static const struct {
		uint8_t identifier;
		const char *name;
		const struct layout *layout;
	} forms[] = { { 0x0c, "QSFP", &sff8636 },   { 0x0d, "QSFP+", &sff8636 },
		      { 0x11, "QSFP28", &sff8636 }, { 0x18, "QSFP-DD", &cmis },
		      { 0x19, "OSFP", &cmis },	    { 0x1e, "QSFP CMIS", &cmis } };

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		const struct layout *at = forms[i].layout;

		if (forms[i].identifier == *upper_half &&
		    take_label(module->vendor, upper_half + (at->vendor - MODULE_UPPER_HALF)) &&
		    take_label(module->part, upper_half + (at->part - MODULE_UPPER_HALF)) &&
		    take_label(module->serial, upper_half + (at->serial - MODULE_UPPER_HALF)) &&
		    *module->vendor)
			module->form = forms[i].name;
	}
	module->problem = module->form ? NULL : "unknown layout";
}

static const char *module_problem(const struct smp_reply *reply)
{
	if (reply->outcome != MAD_REFUSED)
		return no_answer;
	switch (reply->status >> MODULE_ERROR_SHIFT & MODULE_ERROR_MASK) {
	case MODULE_UNPLUGGED:
		return "unplugged";
	case MODULE_NO_MEMORY:
		return "has no label";
	case MODULE_BUSY:
		return "busy";
	default:
		return refused;
	}
}

static pass_reply_fn got_memory, got_impossible_port;

/* `via` is the port by which the node is reached. The request's tag is the offset. */
static void ask_module(struct pass *pass, struct port *via, unsigned number, unsigned offset,
		       pass_reply_fn *then)
{
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = ATTR_MODULE_INFO,
				       .modifier = number,
				       .attempts = MODULE_ATTEMPTS,
				       .tag = offset };

	wire_set(request.data, MODULE_I2C, MODULE_I2C_ADDRESS);
	wire_set(request.data, MODULE_ADDRESS, MODULE_UPPER_HALF + offset);
	wire_set(request.data, MODULE_SIZE, MODULE_DATA_SIZE);
	pass_send(pass, via, &request, then);
}

static struct device *device_of(const struct pass *pass, const struct node *node)
{
	return g_hash_table_lookup(((struct inventory *)pass->arg)->devices, &node->guid);
}

/* A module is slow to read, so a node gets one SMP at a time, and a sweep's can pass. */
static void ask_next_module(struct pass *pass, struct node *node, unsigned after)
{
	const struct inventory *inventory = pass->arg;
	struct device *device = device_of(pass, node);

	for (unsigned number = after + 1; number <= node->port_count && !pass->stopped; number++) {
		struct port *via = &node->ports[node->sw ? 0 : number];

		if (inventory->port && number != inventory->port)
			continue;
		device->modules[number].problem = device->problem ?: no_answer;
		if (!device->problem && port_reachable(via)) {
			ask_module(pass, via, number, 0, got_memory);
			return;
		}
	}
}

static void got_memory(struct pass *pass, struct port *port, const struct smp_request *request,
		       const struct smp_reply *reply)
{
	struct device *device = device_of(pass, port->node);
	struct module *module = &device->modules[request->modifier];
	unsigned end = request->tag + MODULE_DATA_SIZE;

	note_outcome(pass->arg, device, reply->outcome);
	if (reply->outcome == MAD_OK)
		memcpy(device->memory + request->tag, reply->data + MODULE_DATA_OFFSET,
		       MODULE_DATA_SIZE);
	else
		module->problem = module_problem(reply);
	if (reply->outcome == MAD_OK && end == MODULE_BYTES_READ)
		decode_module(module, device->memory);
	if (reply->outcome == MAD_OK && end < MODULE_BYTES_READ && port_reachable(port))
		ask_module(pass, port, request->modifier, end, got_memory);
	else
		ask_next_module(pass, port->node, request->modifier);
}

/* That the modifier is the port is inferred. A switch that ignored it would show one cable. */
static void got_impossible_port(struct pass *pass, struct port *port,
				const struct smp_request *request, const struct smp_reply *reply)
{
	struct device *device = device_of(pass, port->node);

	note_outcome(pass->arg, device, reply->outcome);
	if (reply->outcome != MAD_REFUSED)
		device->problem = reply->outcome == MAD_OK ? "ignores the port" : no_answer;
	ask_next_module(pass, port->node, 0);
}

void read_modules(struct pass *pass, struct node *node)
{
	struct device *device = add_device(pass->arg, node);

	device->modules = g_new0(struct module, node->port_count + 1);
	if (node->sw && !device->problem && port_reachable(node->ports))
		ask_module(pass, node->ports, node->port_count + 1, 0, got_impossible_port);
	else
		ask_next_module(pass, node, 0);
}

char *firmware_text(const struct device *device)
{
	return g_strdup_printf("%u.%u.%u", device->firmware[0], device->firmware[1],
			       device->firmware[2]);
}

char *device_model(const struct device *device)
{
	/* clang-format off */
	static const struct {
		uint16_t id;
		const char *name;
	} models[] = {
		{ 0x1003, "ConnectX-3" }, { 0x1007, "ConnectX-3 Pro" }, { 0x1011, "Connect-IB" },
		{ 0x1013, "ConnectX-4" }, { 0x1017, "ConnectX-5" }, { 0x1019, "ConnectX-5 Ex" },
		{ 0x101b, "ConnectX-6" }, { 0x1021, "ConnectX-7" }, { 0x1023, "ConnectX-8" },
		{ 0xa2d6, "BlueField-2" }, { 0xa2dc, "BlueField-3" }, { 0xc738, "SwitchX" },
		{ 0xcb20, "Switch-IB" }, { 0xcf08, "Switch-IB 2" }, { 0xd2f0, "Quantum" },
		{ 0xd2f2, "Quantum-2" }, { 0xd2f4, "Quantum-3" },
	};
	/* clang-format on */

	for (size_t i = 0; device->vendor_id == VENDOR_NVIDIA && i < G_N_ELEMENTS(models); i++)
		if (models[i].id == device->device_id)
			return g_strdup(models[i].name);
	return g_strdup_printf("%06x:%04x", device->vendor_id, device->device_id);
}
